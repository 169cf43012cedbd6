"""Putting a network's layers on the kernels."""

from typing import TypeVar

from torch import nn

from heedful.training.fused.heads import FusedCrossHeads, FusedSelfHeads
from heedful.training.fused.leaves import FusedActivation, FusedDropout, FusedLinear, FusedNorm

AnyModule = TypeVar("AnyModule", bound=nn.Module)

_FUSED = {
    kind.__base__: kind
    for kind in (FusedLinear, FusedNorm, FusedActivation, FusedDropout, FusedSelfHeads, FusedCrossHeads)
}


def fuse(network: AnyModule) -> AnyModule:
    """Turn each layer, in place, into its fused subclass. That runs the plain layer wherever no kernel applies."""
    for module in network.modules():
        module.__class__ = _FUSED.get(type(module), type(module))
    return network
