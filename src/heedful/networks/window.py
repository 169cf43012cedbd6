"""A language model without attention or memory."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from heedful.blocks.context import Context
from heedful.blocks.inputs import Inputs
from heedful.blocks.layout import Integers
from heedful.blocks.leaves import Activation, Dropout, Linear, make_norm
from heedful.blocks.probe import Place
from heedful.networks.config import NetworkConfig
from heedful.networks.writer import Writer


class Window(Writer):
    """The last `window` embeddings, concatenated, go through an MLP. Start tokens fill a window at first."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__(config)
        stack = config.writer
        self.place = Place("decoder", 0, "mlp")
        self.inputs = Inputs(stack, "decoder")
        self.up = Linear(config.window * stack.width, stack.hidden, bias=True, gain=1)
        self.activation = Activation(stack.activation)
        self.dropout = Dropout(stack.dropout)
        self.down = Linear(stack.hidden, stack.width, stack.bias)
        self.norm = make_norm(stack)
        self.head = self.make_head(self.inputs.table)

    def decode(self, ids: Integers, context: Context) -> Tensor:
        read, windows = self.windows(ids, context)
        embeddings = self.inputs(read, context)  # once for each token, however many windows hold it
        joined = F.embedding(torch.as_tensor(windows, device=embeddings.device), embeddings).flatten(1)
        hidden = context.see(self.place, "hidden", self.activation(self.up(joined)))
        return context.see(self.place, "states", self.norm(self.down(self.dropout(hidden))))

    def windows(self, ids: Integers, context: Context) -> tuple[Integers, Integers]:
        """The ids that are read, and `[wanted tokens, window]`: the places among them of each window, oldest first."""
        history, layout = context.with_past("ids", torch.from_numpy(ids))
        wanted = slice(None) if context.wanted is None else context.wanted
        positions = context.layout.positions[wanted, None] + np.arange(1 - self.config.window, 1)
        places = layout.starts[context.layout.rows[wanted], None] + positions
        read, windows = np.unique(np.where(positions >= 0, places, -1), return_inverse=True)
        return np.where(read >= 0, history.numpy()[read], self.config.start), windows
