"""Random numbers that depend only on a request's key, a position and a token, and so not on the batch."""

import hashlib
import secrets

import numpy as np
from numpy.typing import NDArray

from heedful.blocks.layout import Integers
from heedful.inference.request import Request

_GOLDEN, _FIRST, _SECOND = np.array([0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB], np.uint64)


def random_key(request: Request) -> int:
    """The input is part of the key, or one seed would favour the same words after every prompt."""
    if request.seed is None:
        return secrets.randbits(62)
    inputs = np.array([*request.prompt, *(request.source or ())], "<i8")
    digest = hashlib.blake2b(f"{request.seed} ".encode() + inputs.tobytes(), digest_size=8).digest()
    return int.from_bytes(digest) >> 2


def gumbel(keys: Integers, positions: Integers, tokens: Integers) -> NDArray[np.float64]:
    """Noise for `[rows, count]` tokens. The highest of log-probability plus noise is a draw from the distribution."""
    bits = (tokens + (keys + (positions << 24))[:, None]).view(np.uint64) * _GOLDEN  # SplitMix64, at that counter
    bits ^= bits >> 30
    bits *= _FIRST
    bits ^= bits >> 27
    bits *= _SECOND
    return -np.log(-np.log(((bits >> 12) + 0.5) * 2.0**-52))
