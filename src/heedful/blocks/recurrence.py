"""A gated recurrent unit, which works through positions one after another."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from heedful.blocks.layout import Layout
from heedful.blocks.leaves import Activation, Linear


class Recurrence(nn.Module):
    """h_i = g(h_{i-1}, x_i, c_i), where the message c_i, if there is one, depends on h_{i-1}."""

    def __init__(self, inputs: int, width: int, message_width: int = 0) -> None:
        super().__init__()
        self.width = width
        self.from_input = Linear(inputs, 3 * width, bias=True, gain=1)
        self.from_state = Linear(width, 3 * width, bias=False, gain=1)
        self.from_message = Linear(message_width, 3 * width, bias=False, gain=1) if message_width else None
        self.gate, self.squash = Activation("sigmoid"), Activation("tanh")

    def forward(
        self, x: Tensor, layout: Layout, state: Tensor | None = None, read: Callable[[Tensor], Tensor] | None = None
    ) -> Tensor:
        """Every token's state, from each row's starting `state`. `read` gives the message for a previous state."""
        state = x.new_zeros(len(layout), self.width) if state is None else state
        states = []
        for drive in layout.pad(self.from_input(x)).unbind(1):
            if self.from_message is not None and read is not None:
                drive = drive + self.from_message(read(state))
            state = self.step(drive, state)
            states.append(state)
        return layout.unpad(torch.stack(states, 1))

    def step(self, drive: Tensor, state: Tensor) -> Tensor:
        sizes = [2 * self.width, self.width]
        (gates, proposal), (own_gates, recalled) = drive.split(sizes, 1), self.from_state(state).split(sizes, 1)
        reset, keep = self.gate(gates + own_gates).chunk(2, 1)
        proposal = self.squash(proposal + reset * recalled)
        return proposal + keep * (state - proposal)
