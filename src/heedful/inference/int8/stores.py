"""What the attention kernels read besides their input: cached keys and values, and tables of positions."""

import numpy as np
import torch
from numpy.typing import NDArray

from heedful.blocks.cache import Slots
from heedful.blocks.positions import angles
from heedful.inference.int8.leaves import Int8Heads
from heedful.kernels.language.values import LANES
from heedful.kernels.memory import reserve
from heedful.kernels.team import LINE

STORE = "int8 keys and values"


def store_of(slots: Slots, heads: Int8Heads) -> NDArray[np.float16]:
    """A row for each slot, with the keys and values of all layers."""
    old = slots.stores.get(STORE)
    if old is None or len(old) < slots.capacity:
        config, line = heads.config, LINE // 2
        width = config.layers * config.kv_heads * 2 * heads.form.padded + line  # so that slots use all cache sets
        slots.stores[STORE] = reserve(slots.capacity, width)
        if old is not None:
            slots.stores[STORE][: len(old)] = old
    return slots.stores[STORE]


@torch.no_grad()
def position_table(heads: Int8Heads, reach: int) -> NDArray[np.float32]:
    """Rotations or relative biases for sequences of up to `reach` tokens, as `self_attention` reads them."""
    if heads.relative is not None:
        biases = heads.relative(torch.arange(-reach, reach)).T.float().numpy()
        return np.pad(biases.ravel(), (0, LANES))  # the last vector is read whole
    turns = angles(reach if heads.form.rotary else 0, heads.form.width, heads.config.rotary_base)
    return np.concatenate([np.cos(turns), np.cos(turns), -np.sin(turns), np.sin(turns)], 1).astype(np.float32)
