"""A gated recurrent unit, which works through positions one after another."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from heedful.blocks.layout import Layout, take
from heedful.blocks.leaves import Activation, Linear

Read = Callable[[Tensor, Layout], Tensor]  # from the previous states of the rows that go on, to their messages


class Recurrence(nn.Module):
    """h_i = g(h_{i-1}, x_i, c_i), where the message c_i, if there is one, depends on h_{i-1}."""

    def __init__(self, inputs: int, width: int, message_width: int = 0) -> None:
        super().__init__()
        self.width = width
        self.from_input = Linear(inputs, 3 * width, bias=True, gain=1)
        self.from_state = Linear(width, 3 * width, bias=False, gain=1)
        self.from_message = Linear(message_width, 3 * width, bias=False, gain=1) if message_width else None
        self.gate, self.squash = Activation("sigmoid"), Activation("tanh")

    def forward(self, x: Tensor, layout: Layout, state: Tensor | None = None, read: Read | None = None) -> Tensor:
        """Every token's state, from each row's starting `state`. A row drops out when it has no more tokens."""
        state = x.new_zeros(len(layout), self.width) if state is None else state
        by_step = (layout.positions - layout.past[layout.rows]).argsort(kind="stable")  # all first tokens, and so on
        drives = self.from_input(take(x, by_step)).split(layout.filled.sum(0).tolist())
        states, before = [], np.ones(len(layout), np.bool_)
        for drive, going in zip(drives, layout.filled.T, strict=True):
            if len(drive) < len(state):  # some rows have ended
                state, before = take(state, np.flatnonzero(going[before])), going
            if self.from_message is not None and read is not None:
                drive = drive + self.from_message(read(state, Layout.of(going.astype(np.int64))))
            state = self.step(drive, state)
            states.append(state)
        return take(torch.cat(states), by_step.argsort())

    def step(self, drive: Tensor, state: Tensor) -> Tensor:
        """The next state. `drive` is what the input and the message add to the two gates and to the proposal."""
        sizes = [2 * self.width, self.width]
        (gates, proposal), (own_gates, recalled) = drive.split(sizes, 1), self.from_state(state).split(sizes, 1)
        reset, keep = self.gate(gates + own_gates).chunk(2, 1)
        proposal = self.squash(proposal + reset * recalled)
        return proposal + keep * (state - proposal)
