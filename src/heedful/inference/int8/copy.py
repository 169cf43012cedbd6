"""The int8 copy of a network: the same class and the same forward pass, with its leaves swapped."""

from collections.abc import Iterable, Mapping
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
from heedful.inference.int8.modules import ReplayedHeads, ReplayedLeaf, ReplayedStack, SharedEmbedding
from heedful.inference.int8.packing import Packing, Unpacked
from heedful.inference.int8.vocabulary import Int8VocabularyHead
from heedful.kernels.instruction_sets import chosen
from heedful.kernels.matrices import Expectation
from heedful.kernels.memory import allocate, reuse_freed_arrays
from heedful.kernels.self_test import check_kernels

AnyNetwork = TypeVar("AnyNetwork", bound=nn.Module)


def int8_copy(
    network: AnyNetwork,
    precise: Iterable[str] = (),
    packed: BinaryIO | None = None,
    measured: Mapping[str, Expectation] | None = None,
    paired: bool = False,
) -> AnyNetwork:
    """A copy for inference on the CPU. It shares the embedding tables with `network`, and keeps nothing else of it.

    Linear layers whose names match a glob pattern in `precise` stay in float32, as label heads always do.
    `packed` is a file that holds `packed_weights` of an earlier copy, made with the same arguments and the same
    `kernels.compiler.source_digest()`. The float matrices are then never read, and may be on the meta device.
    `measured` is what the matrices of those names usually read; without it, that is guessed from the norms' weights.
    A `paired` copy needs an instruction set that `pairs`. It is faster, and its errors are nearly twice as large.
    """
    assert chosen().pairs or not paired
    check_kernels(paired)
    reuse_freed_arrays()
    packing = Packing(paired)
    copy = deepcopy(network, _replacements(network, list(precise), packing)).eval()
    memory = allocate(packing.bytes)
    packing.lay_out(memory)
    if packed is None:
        packing.pack(measured or {})
    elif cast(Any, packed).readinto(memory) != len(memory) or packed.read(1):
        raise HeedfulError("The packed weights are not those of this network.")
    cast(Any, copy).packed, cast(Any, copy).paired = memory, paired
    cast(Any, copy).exact_steps = True
    return copy


def packed_weights(copy: nn.Module) -> NDArray[np.uint8]:
    """Every matrix of an int8 copy, as bytes that are the same for all instruction sets."""
    return cast(Any, copy).packed


def _replacements(network: nn.Module, precise: list[str], packing: Packing) -> dict[int, Any]:
    """What stands in for each of the network's parts, by the part's id, as `deepcopy` takes it."""
    modules = dict(network.named_modules())
    label_heads = {name: module for name, module in modules.items() if isinstance(module, LabelHead)}
    precise += [f"{name}.*" for name in label_heads]
    stacks = [module for module in modules.values() if isinstance(module, Stack)]
    recorded = {id(module) for whole in (*stacks, *label_heads.values()) for module in whole.modules()}
    swaps: dict[int, Any] = {}
    for name, module in modules.items():
        is_precise = any(fnmatchcase(name, pattern) for pattern in precise)
        if isinstance(module, Embedding):
            swaps[id(module)] = SharedEmbedding(module)
        elif isinstance(module, VocabularyHead):
            unpacked = Unpacked(name, module.table.weight, module.bias, module.scale, scores_vocabulary=True)
            swaps[id(module)] = Int8VocabularyHead(packing.add(unpacked, is_precise))
        elif (leaf := _leaf(name, module, is_precise, packing)) is not None:
            alone = ReplayedHeads if isinstance(leaf, Int8Heads) else ReplayedLeaf
            swaps[id(module)] = leaf if id(module) in recorded else alone(cast(Any, leaf))

    for head in label_heads.values():
        swaps[id(head)] = ReplayedLeaf(deepcopy(head, swaps).eval())
    for stack in stacks:
        crosses = [module for module in stack.modules() if isinstance(module, CrossAttention)]
        source_width = crosses[0].key_value.weight.shape[1] if crosses else 0
        swaps[id(stack)] = replayed = ReplayedStack(deepcopy(stack, swaps).eval(), stack.config.width, source_width)
        packing.learn_from(replayed.replay.tape, feeds_vocabulary=stack.place.stack == "decoder")
    return swaps


def _leaf(name: str, module: nn.Module, precise: bool, packing: Packing) -> nn.Module | None:
    match module:
        case Linear():
            return packing.add(Unpacked(name, module.weight, module.bias), precise)
        case Norm():
            return Int8Norm(module)
        case Activation():
            return Int8Activation(module)
        case SelfHeads() | CrossHeads():
            return Int8Heads(module, packing.paired)
    return None
