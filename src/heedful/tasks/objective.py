"""What the training loop needs to know of a task."""

from dataclasses import dataclass
from typing import Protocol

from torch import Tensor

from heedful.blocks.layout import Integers
from heedful.networks.building import Network


@dataclass(frozen=True)
class Score:
    """How a network does on held-out examples. The best model has the highest `merit`, compared as tuples."""

    name: str
    value: float
    loss: float
    higher_is_better: bool = True

    @property
    def merit(self) -> tuple[float, float]:
        return (self.value if self.higher_is_better else -self.value, -self.loss)


class Objective(Protocol):
    """A task's examples as numbered rows of tokens. Each is built as `XObjective(checkpoint, examples, smoothing)`.

    Nothing is cut: a long example becomes several rows, or is left out and counted.
    """

    sizes: Integers  # `[rows, sides]`: each row's tokens on each side, so that like rows can share a batch
    counts: Integers  # for each row, how many terms it adds to the mean loss
    corpora: Integers | None  # for each row, the number of its corpus, if corpora are weighed against each other
    left_out: dict[str, int]  # examples that cannot be used, counted by reason

    def loss(self, network: Network, rows: Integers) -> Tensor:
        """The mean training loss of these rows, in float32."""

    def score(self, network: Network) -> Score:
        """A quick measure on all rows. The caller has put the network in evaluation mode, without gradients."""

    def sample(self, network: Network) -> str:
        """One short input with the network's output for it, for the progress display."""
