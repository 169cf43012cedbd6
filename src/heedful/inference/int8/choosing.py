"""The fastest int8 copy that a model's accuracy allows. With it comes its fault, if even the plain one strays."""

import gc
import sys

from heedful.checkpoints.checkpoint import Checkpoint
from heedful.checkpoints.stored import Stored
from heedful.inference.int8.calibration import measure_inputs
from heedful.inference.int8.copy import int8_copy
from heedful.inference.int8.fidelity import find_fault
from heedful.inference.int8.packed_cache import PackedCache
from heedful.kernels.instruction_sets import chosen
from heedful.kernels.memory import release_freed_memory
from heedful.networks.building import Network

WORTH_PAIRING = 256  # features; with fewer, products are a small part of the time


def checked_copy(checkpoint: Checkpoint) -> tuple[Network, str | None]:
    """Models trained here from scratch grow no outliers, and need not know the language of the check."""
    if not checkpoint.origin:
        return int8_copy(checkpoint.network), None
    config, measured = checkpoint.network.config, measure_inputs(checkpoint)
    # An entity or a translation changes with any one of its tokens, so those models have no precision to spare.
    if chosen().pairs and config.reader.width >= WORTH_PAIRING and config.kind in ("decoder", "classifier"):
        copy = int8_copy(checkpoint.network, measured=measured, paired=True)
        if not find_fault(checkpoint, copy, paired=True):
            return copy, None
        del copy
        gc.collect()  # a recording is a cycle
    copy = int8_copy(checkpoint.network, measured=measured)
    return copy, find_fault(checkpoint, copy)


def cached_copy(stored: Stored) -> tuple[Network, str | None]:
    """`checked_copy`, made only at the first start."""
    release_freed_memory()  # reading a tokeniser takes much more than keeping it
    cache = PackedCache(stored)
    if cached := cache.read():
        return cached
    print(f"Packing {stored.name} into int8; later runs start faster.", file=sys.stderr)
    checkpoint = stored.read()
    copy, fault = checked_copy(checkpoint)
    cache.write(checkpoint.network, copy, fault)
    cached = cache.read() or (copy, fault)  # the one read back holds on to none of the float weights
    del checkpoint, copy
    gc.collect()
    release_freed_memory()
    return cached
