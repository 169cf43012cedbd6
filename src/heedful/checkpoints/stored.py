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

    def read(self) -> Checkpoint:
        tensors = {name: tensor.float() for name, tensor in self.read_weights().items()}
        try:
            return replace(self.outline, network=assemble(self.outline.network.config, tensors))
        except HeedfulError as error:
            raise HeedfulError(f"{self.name}: {error}") from error
