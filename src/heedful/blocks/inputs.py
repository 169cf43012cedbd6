"""From token ids to the vectors that enter a stack."""

import numpy as np
import torch
from torch import Tensor, nn

from heedful.blocks.config import StackConfig
from heedful.blocks.context import Context
from heedful.blocks.layout import Integers
from heedful.blocks.leaves import Dropout, Embedding, make_norm
from heedful.blocks.positions import sinusoids
from heedful.blocks.probe import Place


class Inputs(nn.Module):
    """A token's embedding plus its position's vector. Passing `table` shares another part's embeddings."""

    def __init__(self, config: StackConfig, stack: str, table: Embedding | None = None) -> None:
        super().__init__()
        self.config, self.place = config, Place(stack, 0, "input")
        # Either a norm or the scale brings the embeddings to unit size.
        deviation = config.width**-0.5 if config.embedding_norm else 1 / config.embedding_scale
        self.table = table or Embedding(config.vocabulary, config.width, deviation)
        self.positions = None
        if config.positions == "learned":
            rows = config.first_position + config.context
            self.positions = Embedding(rows, config.width, deviation * config.embedding_scale / 2)
        self.segments = Embedding(config.segments, config.width, deviation) if config.segments else None
        self.norm = make_norm(config, wanted=config.embedding_norm)
        self.dropout = Dropout(config.dropout)

    def forward(self, ids: Integers, context: Context) -> Tensor:
        return self.add_positions(self.embed(ids, context), context.layout.positions, context)

    def embed(self, ids: Integers, context: Context) -> Tensor:
        x = self.table(ids)
        if self.config.embedding_scale != 1:
            x = x * self.config.embedding_scale
        if self.segments is not None:
            x = x + self.segments(np.zeros(1, np.int64))
        return context.see(self.place, "embeddings", x)

    def add_positions(self, x: Tensor, positions: Integers, context: Context) -> Tensor:
        """Rotary and relative positions add nothing here: they act inside attention."""
        config = self.config
        if self.positions is not None:
            x = x + context.see(self.place, "positions", self.positions(positions + config.first_position))
        elif config.positions in ("sinusoidal", "sinusoidal_halves"):
            waves = sinusoids(config.context, config.width, halves=config.positions == "sinusoidal_halves")
            x = x + context.see(self.place, "positions", torch.from_numpy(waves[positions]).to(x))
        return context.see(self.place, "states", self.dropout(self.norm(x)))
