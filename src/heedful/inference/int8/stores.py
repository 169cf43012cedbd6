"""What the attention kernels read besides their input: cached keys and values, and tables of positions."""

import numpy as np
import torch
from numpy.typing import NDArray

from heedful.blocks.cache import Slots
from heedful.blocks.positions import angles
from heedful.inference.int8.leaves import Int8Heads
from heedful.kernels.language.values import LANES
from heedful.kernels.memory import allocate

STORE = "int8 keys and values"


def store_of(slots: Slots, heads: Int8Heads) -> NDArray[np.float16]:
    """The keys and values of all layers, grown to the pool's capacity. A head's slots lie together, to stream well."""
    old = slots.stores.get(STORE)
    if old is None or old.shape[2] < slots.capacity:
        shape = (heads.config.layers, heads.config.kv_heads, slots.capacity, 2 * heads.form.padded)
        slots.stores[STORE] = allocate(2 * int(np.prod(shape))).view(np.float16).reshape(shape)
        if old is not None:
            slots.stores[STORE][:, :, : old.shape[2]] = old
    return slots.stores[STORE]


@torch.no_grad()
def position_table(heads: Int8Heads, reach: int) -> NDArray[np.float32]:
    """Rotations or relative biases for sequences of up to `reach` tokens, as `self_attention` reads them."""
    if heads.relative is not None:
        biases = heads.relative(torch.arange(-reach, reach)).T.float().numpy()
        return np.pad(biases.ravel(), (0, LANES))  # the last vector is read whole
    turns = angles(reach if heads.form.rotary else 0, heads.form.width, heads.config.rotary_base)
    return np.concatenate([np.cos(turns), np.cos(turns), -np.sin(turns), np.sin(turns)], 1).astype(np.float32)
