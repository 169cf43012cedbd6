"""From a config to a network."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor, nn

from heedful.errors import HeedfulError
from heedful.networks.config import Kind, NetworkConfig
from heedful.networks.decoders import Decoder, PrefixDecoder
from heedful.networks.encoder_decoder import EncoderDecoder
from heedful.networks.encoders import Classifier, Encoder, Tagger
from heedful.networks.recurrent import Recurrent
from heedful.networks.window import Window
from heedful.networks.writer import Writer

Network = Encoder | Tagger | Classifier | Writer

KINDS: dict[Kind, Callable[[NetworkConfig], Network]] = {
    "encoder": Encoder,
    "tagger": Tagger,
    "classifier": Classifier,
    "decoder": Decoder,
    "window": Window,
    "encoder-decoder": EncoderDecoder,
    "prefix-decoder": PrefixDecoder,
    "recurrent": Recurrent,
}


def build(config: NetworkConfig) -> Network:
    """A new network with random weights."""
    return KINDS[config.kind](config)


def outline(config: NetworkConfig) -> Network:
    """A network whose weights have shapes but no memory."""
    with torch.device("meta"):
        return build(config)


def assemble(config: NetworkConfig, tensors: Mapping[str, Tensor]) -> Network:
    """A network, ready to run, that uses these tensors without copying them. Names are `named_parameters()`'s."""
    network = outline(config)
    expected = dict(network.named_parameters())
    if missing := expected.keys() - tensors.keys():
        raise HeedfulError(f"the weights lack the tensor {min(missing)}")
    if unknown := tensors.keys() - expected.keys():
        raise HeedfulError(f"the weights hold a tensor that this network has no place for: {min(unknown)}")
    for name, parameter in expected.items():
        if tensors[name].shape != parameter.shape:
            raise HeedfulError(f"the tensor {name} is {list(tensors[name].shape)}, not {list(parameter.shape)}")
        owner, _, attribute = name.rpartition(".")
        setattr(network.get_submodule(owner), attribute, nn.Parameter(tensors[name]))
    return network.eval()


def count_parameters(config: NetworkConfig) -> int:
    return sum(parameter.numel() for parameter in outline(config).parameters())
