"""Where a run begins."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from heedful.checkpoints.checkpoint import Checkpoint
from heedful.networks.building import Network
from heedful.training.new_head import NewHead
from heedful.training.settings import Recipe


@dataclass(frozen=True)
class Start:
    checkpoint: Checkpoint  # in float32; the run changes its weights in place
    recipe: Recipe
    rates: dict[str, float]  # each parameter to train, with its share of the learning rate
    most_epochs: int
    record: dict[str, Any]  # the choices made, for the model's folder
    able: bool = False  # whether the network can do the task already
    notes: Sequence[str] = ()  # for the user
    head: NewHead | None = None  # of a tagger or classifier on a trained encoder
    finish: Callable[[Network], Network] = lambda network: network  # from the network as it learns, to the one saved

    @property
    def cost(self) -> int:
        """The parameters that every token is multiplied by: all but the tables that are only looked up."""
        network = self.checkpoint.network
        head = {id(parameter) for parameter in network.get_submodule("head").parameters()}
        return sum(p.numel() for name, p in network.named_parameters() if id(p) in head or ".table." not in name)
