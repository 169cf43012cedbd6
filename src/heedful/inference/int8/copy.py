"""The int8 copy of a network: the same class and the same forward pass, with its leaves swapped."""

from collections.abc import Mapping
from copy import deepcopy
from io import BufferedIOBase
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from torch import nn

from heedful.blocks.heads import CrossHeads, SelfHeads
from heedful.blocks.leaves import Activation, Embedding, Linear, Norm
from heedful.blocks.readouts import LabelHead, VocabularyHead
from heedful.blocks.stack import Stack
from heedful.blocks.sublayers import CrossAttention
from heedful.errors import HeedfulError
from heedful.inference.int8.leaves import Int8Activation, Int8Heads, Int8Linear, Int8Norm
from heedful.inference.int8.modules import ReplayedHeads, ReplayedLeaf, ReplayedStack, SharedEmbedding
from heedful.inference.int8.packing import Packing, Unpacked
from heedful.inference.int8.vocabulary import Int8VocabularyHead
from heedful.kernels.instruction_sets import chosen
from heedful.kernels.matrices import Expectation
from heedful.kernels.memory import allocate, reuse_freed_arrays
from heedful.kernels.quantising import Storage
from heedful.kernels.self_test import check_kernels

AnyNetwork = TypeVar("AnyNetwork", bound=nn.Module)


def int8_copy(
    network: AnyNetwork,
    measured: Mapping[str, Expectation] | None = None,
    paired: bool = False,
    packed: BufferedIOBase | None = None,
) -> AnyNetwork:
    """A copy for inference on the CPU. It shares the embedding tables with `network`, and keeps nothing else of it.

    `measured` is what the matrices of those names usually read; without it, that is guessed from the norms' weights.
    A `paired` copy needs an instruction set that `pairs`. It is faster, and its errors are nearly twice as large.
    `packed` is a file that holds `packed_weights` of an earlier copy, made by the same code and paired alike. The
    float matrices are then never read, and may be on the meta device.
    """
    assert chosen().pairs or not paired
    check_kernels(paired)
    reuse_freed_arrays()
    packing = Packing()
    copy = deepcopy(network, _replacements(network, packing, paired)).eval()
    memory = allocate(packing.bytes)
    packing.lay_out(memory)
    if packed is None:
        packing.pack(measured or {})
    elif packed.readinto(memory.data) != len(memory) or packed.read(1):
        raise HeedfulError("The packed weights are not those of this network.")
    vars(copy).update(packed=memory, paired=paired, exact_steps=True)
    return copy


def packed_weights(copy: nn.Module) -> NDArray[np.uint8]:
    """Every matrix of an int8 copy, as bytes that are the same for all instruction sets."""
    return vars(copy)["packed"]


def _kept_in_float(network: nn.Module) -> set[nn.Module]:
    """Label heads take no time, and a close call turns on them."""
    return {part for head in network.modules() if isinstance(head, LabelHead) for part in head.modules()}


def _replacements(network: nn.Module, packing: Packing, paired: bool) -> dict[int, Any]:
    """What stands in for each of the network's parts, by the part's id, as `deepcopy` takes it."""
    wholes = [module for module in network.modules() if isinstance(module, Stack | LabelHead)]
    recorded, in_float = {part for whole in wholes for part in whole.modules()}, _kept_in_float(network)
    swaps: dict[int, Any] = {}
    for name, module in network.named_modules():
        storage: Storage = "floats" if module in in_float else "paired" if paired else "bytes"
        leaf: nn.Module
        match module:
            case Embedding():
                leaf = SharedEmbedding(module)
            case VocabularyHead():
                table = Unpacked(name, module.table.weight, module.bias, storage, module.scale, scores_vocabulary=True)
                leaf = Int8VocabularyHead(packing.add(table))
            case Linear():
                leaf = packing.add(Unpacked(name, module.weight, module.bias, storage))
            case Norm():
                leaf = Int8Norm(module)
            case Activation():
                leaf = Int8Activation(module)
            case SelfHeads() | CrossHeads():
                leaf = Int8Heads(module, bfloat16=paired)
            case _:
                continue
        swaps[id(module)] = leaf if module in recorded else _standing_alone(leaf)

    for whole in wholes:
        swapped = deepcopy(whole, swaps).eval()
        if isinstance(whole, LabelHead):
            swaps[id(whole)] = ReplayedLeaf(swapped)
        else:
            crosses = [module for module in whole.modules() if isinstance(module, CrossAttention)]
            source_width = crosses[0].key_value.weight.shape[1] if crosses else 0
            swaps[id(whole)] = stack = ReplayedStack(swapped, whole.config.width, source_width)
            packing.learn_from(stack.replay.tape, feeds_vocabulary=whole.place.stack == "decoder")
    return swaps


def _standing_alone(leaf: nn.Module) -> nn.Module:
    """A leaf that only records itself needs a program of its own, if no stack's holds it."""
    if isinstance(leaf, Int8Heads):
        return ReplayedHeads(leaf)
    return ReplayedLeaf(leaf) if isinstance(leaf, Int8Linear | Int8Norm | Int8Activation) else leaf
