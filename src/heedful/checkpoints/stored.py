"""A model on disk whose weights are still unread, so that a cache of packed weights can stand in for them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from torch import Tensor

from heedful.checkpoints.checkpoint import Checkpoint
from heedful.errors import HeedfulError
from heedful.networks.building import assemble


@dataclass(frozen=True)
class Stored:
    name: str
    outline: Checkpoint  # all but the weights: its network is on the meta device
    weight_files: list[Path]
    read_weights: Callable[[], dict[str, Tensor]]  # under our names

    def __post_init__(self) -> None:
        if missing := [file for file in self.weight_files if not file.is_file()]:
            raise HeedfulError(f"{missing[0]} is missing")
        config = self.outline.network.config
        if len(self.outline.labels) != config.labels:
            raise HeedfulError(f"{self.name} names {len(self.outline.labels)} labels for {config.labels} outputs")
        if (thresholds := len(self.outline.thresholds)) not in (0, config.labels):
            raise HeedfulError(f"{self.name} has {thresholds} thresholds for {config.labels} labels")
        # A special token may lie past the table, as BART's mask does, since no text can reach it.
        backend = self.outline.tokenizer.backend
        added = [number + 1 for number, token in backend.get_added_tokens_decoder().items() if not token.special]
        if max([backend.get_vocab_size(with_added_tokens=False) - 1, *added]) > config.reader.vocabulary:
            raise HeedfulError(f"{self.name} has more tokens in its tokeniser than in its network")

    def read(self) -> Checkpoint:
        tensors = {name: _usable(tensor) for name, tensor in self.read_weights().items()}
        try:
            return replace(self.outline, network=assemble(self.outline.network.config, tensors))
        except HeedfulError as error:
            raise HeedfulError(f"{self.name}: {error}") from error


def _usable(tensor: Tensor) -> Tensor:
    """Float32 stays mapped to its file, unless an old writer left it at an odd address."""
    tensor = tensor.float().contiguous()
    return tensor.clone() if tensor.data_ptr() % tensor.itemsize else tensor
