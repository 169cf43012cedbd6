"""What the decoder is asked for, and what it returns."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal, NamedTuple

from heedful.checkpoints.checkpoint import Decoding
from heedful.errors import HeedfulError

WIDEST_BEAM = 128
MOST_TOKENS = 10**9


@dataclass(frozen=True, eq=False, slots=True)
class Request:
    """A beam wider than one searches, and ignores the temperature. Otherwise a temperature of 0 is greedy."""

    decoding: Decoding
    prompt: Sequence[int]  # what the decoder reads before it writes: at least a start token
    source: Sequence[int] | None = None
    seed: int | None = None
    listener: Callable[[int], bool] | None = None  # hears each token once it is certain; True stops the request
    is_lost: Callable[[list[int]], bool] | None = None  # sees the leading beam now and then; True ends the search


class Output(NamedTuple):
    request: Request
    tokens: list[int]  # without the end token
    finish_reason: Literal["stop", "length"]


def check_decoding(decoding: Decoding) -> None:
    check_whole("beam", decoding.beam, 1, WIDEST_BEAM)
    if decoding.max_tokens is not None:
        check_whole("max_tokens", decoding.max_tokens, 0, MOST_TOKENS)
    for name in ("min_tokens", "top_k", "no_repeat_ngram"):
        check_whole(name, getattr(decoding, name), 0, MOST_TOKENS)
    _check_real("temperature", decoding.temperature, "0 or more", lambda value: value >= 0)
    _check_real("beam_margin", decoding.beam_margin, "0 or more", lambda value: value >= 0)
    _check_real("top_p", decoding.top_p, "from 0 to 1", lambda value: 0 <= value <= 1)
    _check_real("repetition_penalty", decoding.repetition_penalty, "above 0", lambda value: value > 0)
    _check_real("length_penalty", decoding.length_penalty, "from -10 to 10", lambda value: abs(value) <= 10)


def check_whole(name: str, value: object, least: int, most: int) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or not least <= int(value) <= most:
        raise HeedfulError(f"{name} must be a whole number from {least:,} to {most:,}, not {value!r}")


def _check_real(name: str, value: object, rule: str, holds: Callable[[float], bool]) -> None:
    if not isinstance(value, Real) or not math.isfinite(value) or not holds(float(value)):
        raise HeedfulError(f"{name} must be a number, {rule}, not {value!r}")
