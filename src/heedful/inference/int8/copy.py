"""The int8 copy of a network: the same class and the same forward pass, with its leaves swapped."""

from collections.abc import Iterable
from copy import deepcopy
from fnmatch import fnmatchcase
from typing import Any, BinaryIO, TypeVar, cast

import numpy as np
from numpy.typing import NDArray
from torch import nn

from heedful.blocks.heads import CrossHeads, SelfHeads
from heedful.blocks.leaves import Activation, Embedding, Linear, Norm
from heedful.blocks.readouts import LabelHead, VocabularyHead
from heedful.blocks.stack import Stack
from heedful.blocks.sublayers import CrossAttention
from heedful.errors import HeedfulError
from heedful.inference.int8.leaves import Int8Activation, Int8Heads, Int8Norm
from heedful.inference.int8.modules import ReplayedHeads, ReplayedLeaf, ReplayedStack
from heedful.inference.int8.packing import Packing, Unpacked
from heedful.inference.int8.vocabulary import Int8VocabularyHead
from heedful.kernels.memory import allocate, reuse_freed_arrays
from heedful.kernels.self_test import check_kernels

AnyNetwork = TypeVar("AnyNetwork", bound=nn.Module)


def int8_copy(network: AnyNetwork, precise: Iterable[str] = (), packed: BinaryIO | None = None) -> AnyNetwork:
    """A copy for inference on the CPU. It shares the embedding tables with `network`, and keeps nothing else of it.

    Linear layers whose names match a glob pattern in `precise` stay in float32, as label heads always do.
    `packed` is a file that holds `packed_weights` of an earlier copy, made with the same arguments and the same
    `kernels.compiler.source_digest()`. The float matrices are then never read, and may be on the meta device.
    """
    check_kernels()
    reuse_freed_arrays()
    packing = Packing()
    copy = deepcopy(network, _replacements(network, list(precise), packing)).eval()
    memory = allocate(packing.bytes)
    packing.lay_out(memory)
    if packed is None:
        packing.pack()
    elif cast(Any, packed).readinto(memory) != len(memory) or packed.read(1):
        raise HeedfulError("The packed weights are not those of this network.")
    cast(Any, copy).packed = memory
    cast(Any, copy).exact_steps = True
    return copy


def packed_weights(copy: nn.Module) -> NDArray[np.uint8]:
    """Every matrix of an int8 copy, as bytes that are the same for all instruction sets."""
    return cast(Any, copy).packed


def _replacements(network: nn.Module, precise: list[str], packing: Packing) -> dict[int, Any]:
    """What stands in for each of the network's parts, by the part's id, as `deepcopy` takes it."""
    modules = dict(network.named_modules())
    precise += [f"{name}.*" for name, module in modules.items() if isinstance(module, LabelHead)]
    stacks = [module for module in modules.values() if isinstance(module, Stack)]
    in_stacks = {id(module) for stack in stacks for module in stack.modules()}
    swaps: dict[int, Any] = {}
    for name, module in modules.items():
        is_precise = any(fnmatchcase(name, pattern) for pattern in precise)
        if isinstance(module, Embedding):
            swaps[id(module.weight)] = nn.Parameter(module.weight.detach(), requires_grad=False)
        elif isinstance(module, VocabularyHead):
            unpacked = Unpacked(module.table.weight, module.bias, module.scale, scores_vocabulary=True)
            swaps[id(module)] = Int8VocabularyHead(packing.add(unpacked, is_precise))
        elif (leaf := _leaf(module, is_precise, packing)) is not None:
            alone = ReplayedHeads if isinstance(leaf, Int8Heads) else ReplayedLeaf
            swaps[id(module)] = leaf if id(module) in in_stacks else alone(cast(Any, leaf))

    for stack in stacks:
        crosses = [module for module in stack.modules() if isinstance(module, CrossAttention)]
        source_width = crosses[0].key_value.weight.shape[1] if crosses else 0
        swaps[id(stack)] = replayed = ReplayedStack(deepcopy(stack, swaps).eval(), stack.config.width, source_width)
        packing.learn_from(replayed.replay.tape, feeds_vocabulary=stack.place.stack == "decoder")
    return swaps


def _leaf(module: nn.Module, precise: bool, packing: Packing) -> nn.Module | None:
    match module:
        case Linear():
            return packing.add(Unpacked(module.weight, module.bias), precise)
        case Norm():
            return Int8Norm(module)
        case Activation():
            return Int8Activation(module)
        case SelfHeads() | CrossHeads():
            return Int8Heads(module)
    return None
