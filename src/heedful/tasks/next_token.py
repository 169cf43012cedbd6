"""Scoring the next token, a few hundred rows at a time, so that a batch's logits never exist all at once."""

from typing import Any

import torch
from torch import Tensor

from heedful.blocks.layout import Integers
from heedful.blocks.readouts import VocabularyHead


def _rows_at_once(vocabulary: int) -> int:
    return max(256, (1 << 21) // vocabulary)


def training_loss(head: VocabularyHead, states: Tensor, targets: Integers, smoothing: float) -> Tensor:
    """The mean cross-entropy. Its gradients are those of the loss with smoothed labels."""
    table = head.table.weight
    table = table - table.mean(0)  # softmax ignores the mean, but in GPT-2 it is so large that bfloat16 drowns in it
    wanted = torch.as_tensor(targets, device=states.device)
    return _CrossEntropy.apply(states * head.scale, table, head.bias, wanted, smoothing)


def token_scores(head: VocabularyHead, states: Tensor, targets: Integers, vocabulary: int) -> tuple[Tensor, Tensor]:
    """For each token, its negative log-probability and whether it was the likeliest."""
    size, losses, hits = _rows_at_once(vocabulary), [], []
    for rows, wanted in zip(
        states.split(size), torch.as_tensor(targets, device=states.device).split(size), strict=True
    ):
        scores = head(rows).log_softmax(-1)
        own = scores.gather(1, wanted[:, None])[:, 0]
        losses.append(-own)
        hits.append(own == scores.amax(-1))
    return torch.cat(losses), torch.cat(hits)


class _CrossEntropy(torch.autograd.Function):
    """Computes the gradients with the loss, while each chunk's logits are still in the processor's cache."""

    @staticmethod
    def forward(
        ctx: Any, states: Tensor, table: Tensor, bias: Tensor | None, targets: Tensor, smoothing: float
    ) -> Tensor:
        of_states = torch.empty_like(states)
        of_table = torch.zeros_like(table, dtype=torch.float32) if ctx.needs_input_grad[1] else None
        of_bias = torch.zeros_like(table[:, 0], dtype=torch.float32) if ctx.needs_input_grad[2] else None
        size, chances = _rows_at_once(len(table)), []
        for rows, wanted, of_rows in zip(*(x.split(size) for x in (states, targets[:, None], of_states)), strict=True):
            error = torch.nn.functional.linear(rows, table, bias).softmax(-1)
            chances.append(error.gather(1, wanted))
            error.scatter_(1, wanted, chances[-1] - (1 - smoothing)).sub_(smoothing / len(table))
            torch.mm(error, table, out=of_rows)
            if of_table is not None:
                of_table += error.T @ rows
            if of_bias is not None:
                of_bias += error.sum(0)
        ctx.gradients, ctx.count = (of_states, of_table, of_bias), len(states)
        return -torch.cat(chances).float().clamp(min=1e-30).log().mean()

    @staticmethod
    def backward(ctx: Any, of_loss: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        return *(None if g is None else g * (of_loss / ctx.count) for g in ctx.gradients), None, None
