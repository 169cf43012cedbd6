"""What a trace needs to know of a task: the tokens that were read, and what the model answered."""

import copy
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from heedful.blocks.layout import Integers
from heedful.blocks.probe import Probe
from heedful.errors import HeedfulError
from heedful.explore.passages import Passage

MOST_TOKENS = 1024  # on either side
_DISTRIBUTIONS_AT_ONCE = 128
Floats = NDArray[np.float32]
AnyNetwork = TypeVar("AnyNetwork", bound=nn.Module)


class Step(NamedTuple):
    """One thing that the model chooses: a text's label, a word's tag, or the token after a position."""

    position: int  # of the token whose state is scored
    about: str
    chosen: int  # a label's number or a token's id


class Run:
    """A task's view of one text. A pass gives each row an output: label scores, or a writer's final states."""

    passages: dict[str, Passage]  # by side
    side: str  # the side that has the user's input
    input: range  # where in that side's passage the input lies
    prefixed = 0  # how many of the input's first tokens are a task's prefix, such as T5's
    answers: int  # how many of the last steps are the model's answer, rather than a prompt

    def forward(self, kept: Sequence[Integers], probe: Probe | None) -> list[Tensor]:
        """One output for each row, which reads only these of the input's tokens."""
        raise NotImplementedError

    def steps(self, output: Tensor) -> list[Step]:
        raise NotImplementedError

    def scores(self, output: Tensor, steps: slice) -> Floats:
        """`[steps, choices]`, as they leave the network."""
        raise NotImplementedError

    def probabilities(self, outputs: Sequence[Tensor], steps: slice) -> Floats:
        """`[rows, steps, choices]`."""
        raise NotImplementedError

    def by_step(self, outputs: Sequence[Tensor]) -> Iterator[Floats]:
        """`[rows, choices]` for each step of the answer. With a large vocabulary, all at once would take gigabytes."""
        size = max(_DISTRIBUTIONS_AT_ONCE // len(outputs), 1)
        for first in range(-self.answers, 0, size):
            yield from self.probabilities(outputs, slice(first, min(first + size, 0) or None)).swapaxes(0, 1)

    def name(self, choice: int) -> str:
        raise NotImplementedError

    def result(self, output: Tensor) -> str:
        """The answer, in a line."""
        raise NotImplementedError

    @property
    def everything(self) -> Integers:
        return np.arange(len(self.input))


def with_methods(network: AnyNetwork, **methods: Callable[..., Any]) -> AnyNetwork:
    """The same weights with other methods, so that a task's own code can run it while others use the original."""
    stand_in = copy.copy(network)
    vars(stand_in).update(methods)
    return stand_in


def check_length(what: str, tokens: int, limit: int) -> None:
    if tokens > min(limit, MOST_TOKENS):
        reader = "this model reads" if limit <= MOST_TOKENS else "a trace holds"
        raise HeedfulError(f"{what} has {tokens:,} tokens, and {reader} at most {min(limit, MOST_TOKENS):,} at once.")
