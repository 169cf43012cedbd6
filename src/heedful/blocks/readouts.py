"""From final states to scores."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from heedful.blocks.config import ActivationName
from heedful.blocks.layout import Layout
from heedful.blocks.leaves import Activation, Dropout, Embedding, Linear


class Mean(nn.Module):
    """One vector per row: the average of its tokens' states."""

    def forward(self, states: Tensor, layout: Layout) -> Tensor:
        rows = torch.as_tensor(layout.rows, device=states.device)
        sums = torch.zeros(len(layout), states.shape[1], device=states.device).index_add(0, rows, states.float())
        return (sums / torch.as_tensor(layout.lengths, device=states.device).clamp(min=1)[:, None]).to(states.dtype)


class LabelHead(nn.Module):
    """One score per label; with an `activation`, through one hidden layer."""

    def __init__(self, width: int, labels: int, activation: ActivationName | None, dropout: float) -> None:
        super().__init__()
        self.hidden = Linear(width, width, bias=True, gain=1) if activation else nn.Identity()
        self.activation = Activation(activation) if activation else nn.Identity()
        self.dropout = Dropout(dropout)
        self.out = Linear(width, labels, bias=True, gain=0.1)

    def forward(self, states: Tensor) -> Tensor:
        return self.out(self.dropout(self.activation(self.hidden(states))))


class VocabularyHead(nn.Module):
    """One score per token of the vocabulary: e W + b, where W may be the table of input embeddings."""

    def __init__(self, table: Embedding, bias: bool, scale: float = 1.0) -> None:
        super().__init__()
        self.table, self.scale = table, scale
        self.bias = nn.Parameter(torch.zeros(len(table.weight))) if bias else None

    def forward(self, states: Tensor) -> Tensor:
        return F.linear(states * self.scale, self.table.weight, self.bias).float()

    def best(self, states: Tensor, count: int, normalise: bool) -> tuple[Tensor, Tensor]:
        """The `count` highest scores of each row, best first, and their tokens: all that most searches need.

        With `normalise` the scores are log-probabilities; otherwise only their differences have meaning.
        """
        scores = self(states)
        return tuple((scores.log_softmax(-1) if normalise else scores).topk(min(count, scores.shape[1])))
