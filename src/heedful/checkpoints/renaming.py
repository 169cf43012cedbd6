"""Moves weights between a family's names and ours, in both directions, by the family's one table."""

import re
from collections.abc import Iterator, Mapping

import torch
from torch import Tensor

from heedful.checkpoints.families.family import Family
from heedful.errors import HeedfulError
from heedful.networks.building import Network

_OUTPUT_BIAS = "final_logits_bias"  # one row of a matrix, and often left out when it is zero
_HEADS = ("lm_head", "classifier", "pre_classifier", _OUTPUT_BIAS)


def export_weights(family: Family, network: Network) -> dict[str, Tensor]:
    prefix = "" if network.config.kind == "encoder" else family.prefix
    return {
        (name if name.startswith(_HEADS) else prefix + name): piece
        for _, pieces in _pieces(family, network)
        for name, piece in pieces.items()
    }


def import_weights(family: Family, outline: Network, stored: Mapping[str, Tensor], tied: bool) -> dict[str, Tensor]:
    """Every parameter is filled once, and every tensor is used, a copy of a used one, or listed as ignored."""
    tensors = {_modern(name.removeprefix(family.prefix)): tensor for name, tensor in stored.items()}
    table = dict(_pieces(family, outline))
    wanted = {name: piece.shape for pieces in table.values() for name, piece in pieces.items()}
    _settle_copies(family, outline, tensors, wanted, tied)
    if _OUTPUT_BIAS in wanted:
        tensors.setdefault(_OUTPUT_BIAS, torch.zeros(wanted[_OUTPUT_BIAS]))

    for name, shape in wanted.items():
        if name not in tensors:
            raise HeedfulError(f"its weights lack the tensor {name}")
        if tensors[name].shape != shape:
            raise HeedfulError(
                f"its tensor {name} is {list(tensors[name].shape)}, but its config asks for {list(shape)}"
            )
        if not tensors[name].is_floating_point():
            raise HeedfulError(f"its tensor {name} is {tensors[name].dtype}; quantised checkpoints are not supported")
    if unknown := [name for name in tensors.keys() - wanted.keys() if not re.fullmatch(family.ignored, name)]:
        raise HeedfulError(f"its weights hold a tensor that its config has no place for: {min(unknown)}")
    return {ours: _join(family, {name: tensors[name] for name in pieces}) for ours, pieces in table.items()}


def _pieces(family: Family, network: Network) -> Iterator[tuple[str, dict[str, Tensor]]]:
    """Each of our parameters, as the tensors that the family stores it in."""
    table, stack = family.names(network.config), network.config.reader
    for ours, parameter in network.named_parameters():
        names, weights = _their_names(ours, table), parameter.detach()
        if len(names) == 3:  # keys and values may have fewer heads than queries
            shares = [stack.shared_heads, 1, 1]
            pieces = weights.split([len(weights) * share // sum(shares) for share in shares])
        else:
            pieces = weights.chunk(len(names))
        if re.fullmatch(family.transposed, names[0]):
            pieces = (weights.T,)
        yield ours, dict(zip(names, (weights[None],) if names == [_OUTPUT_BIAS] else pieces, strict=True))


def _join(family: Family, pieces: dict[str, Tensor]) -> Tensor:
    if len(pieces) > 1:
        return torch.cat(list(pieces.values()))
    [(name, tensor)] = pieces.items()
    if re.fullmatch(family.transposed, name):
        return tensor.T
    return tensor[0] if name == _OUTPUT_BIAS else tensor


def _their_names(ours: str, table: Mapping[str, str]) -> list[str]:
    module, _, part = re.sub(r"\d+", "#", ours).rpartition(".")
    theirs = table.get(ours) or f"{table[module]}.{part}"
    if layer := re.search(r"\d+", ours):
        theirs = theirs.replace("#", layer[0])
    if listed := re.search(r"\{(.*)\}", theirs):
        return [theirs.replace(listed[0], choice) for choice in listed[1].split(",")]
    return [theirs]


def _modern(name: str) -> str:
    return name.replace("LayerNorm.gamma", "LayerNorm.weight").replace("LayerNorm.beta", "LayerNorm.bias")


def _settle_copies(
    family: Family, outline: Network, tensors: dict[str, Tensor], wanted: Mapping[str, torch.Size], tied: bool
) -> None:
    """A table that several modules share is stored under any one of their names, or under all."""
    names = [f"{module}.weight" for module in family.copies]
    if outline.config.encoder and not outline.config.shared_embeddings:
        names = [name for name in names if not name.startswith("encoder.")]
        if "shared.weight" in tensors:
            tensors.setdefault("encoder.embed_tokens.weight", tensors["shared.weight"])
    candidates = names if tied else [name for name in names if name != "lm_head.weight"]
    original = next((name for name in candidates if name in tensors), None)
    if original is None:
        return
    table = tensors[original]
    for name in candidates:
        if name in wanted:
            tensors.setdefault(name, table)
        elif not torch.equal(tensors.pop(name, table), table):
            raise HeedfulError(f"its config ties the tensor {name} to {original}, but they differ")
