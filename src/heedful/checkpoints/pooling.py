"""A classifier that reads the mean state, rebuilt from parts that Transformers has.

Its classifiers read the first token, through a hidden layer. So one more layer carries the mean to that token: with no
queries or keys, attention is uniform, and its update is so large that the token's own state is lost in rounding. The
layer's norm is then the readout's. The head's hidden layer is kept where its activation is a straight line.
"""

from dataclasses import replace

import torch

from heedful.blocks.config import ActivationName
from heedful.networks.building import Network, assemble, outline

_LARGE, _SMALL = 2.0**11, 2.0**-12  # powers of two, so that scaling by them rounds nothing


def read_at_first_token(network: Network, activation: ActivationName) -> Network:
    """`network` has a normalised mean readout and a linear head. The scores stay the same, but for rounding."""
    config, stack = network.config, network.config.reader
    deeper = replace(stack, layers=stack.layers + 1)
    config = replace(config, encoder=deeper, readout="first", readout_norm=False, head_activation=activation)
    tensors = {name: weights.detach() for name, weights in network.named_parameters()}
    for name, weights in outline(config).named_parameters():
        if name not in tensors:
            tensors[name] = torch.full(weights.shape, float(name.endswith("norm.weight")))
    layer, identity = f"encoder.stack.layers.{stack.layers}.attention", torch.eye(stack.width)
    tensors[f"{layer}.qkv.weight"][-stack.width :] = tensors[f"{layer}.out.weight"] = _LARGE * identity

    matrix, bias = tensors["head.out.weight"], tensors["head.out.bias"]
    if activation == "relu":  # no normalised feature is as far below zero as this
        shift = stack.width**0.5
        tensors["head.hidden.weight"], tensors["head.out.bias"] = identity, bias - shift * matrix.sum(1)
        tensors["head.hidden.bias"] += shift
    else:
        tensors["head.hidden.weight"], tensors["head.out.weight"] = _SMALL * identity, matrix / _SMALL
    return assemble(config, tensors)
