"""Scoring the next token, a few hundred rows at a time, so that a batch's logits never exist all at once."""

from typing import Any

import torch
from torch import Tensor

from heedful.blocks.layout import Integers
from heedful.blocks.readouts import VocabularyHead
from heedful.kernels.language.values import LANES
from heedful.kernels.training.products import add_product, product
from heedful.kernels.training.running import run, suits
from heedful.kernels.training.softmax import softmax_errors


def _rows_at_once(vocabulary: int) -> int:
    return max(576, (1 << 21) // vocabulary)


def training_loss(head: VocabularyHead, states: Tensor, targets: Integers, smoothing: float) -> Tensor:
    """The mean cross-entropy. Its gradients are those of the loss with smoothed labels."""
    wanted = torch.as_tensor(targets, dtype=torch.int64, device=states.device).contiguous()
    table = head.table.weight  # which may be worked out each time
    if len(targets) != len(states) or targets.min() < 0 or targets.max() >= len(table):
        raise IndexError("each state needs one target from the vocabulary")
    states = states if head.scale == 1 else states * head.scale
    return _CrossEntropy.apply(states.contiguous(), table, head.bias, wanted, float(smoothing))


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
        table = table - table.mean(0)  # softmax ignores the mean, but GPT-2's is so large that bfloat16 drowns in it
        of_states = torch.empty_like(states)
        of_table = torch.zeros_like(table, dtype=torch.float32) if ctx.needs_input_grad[1] else None
        of_bias = torch.zeros_like(table[:, 0], dtype=torch.float32) if ctx.needs_input_grad[2] else None
        size, chances = _rows_at_once(len(table)), []
        for rows, wanted, of_rows in zip(*(x.split(size) for x in (states, targets, of_states)), strict=True):
            errors, own = _errors_and_chances(product(rows, table.T, bias), wanted, smoothing)
            chances.append(own)
            product(errors, table, out=of_rows)
            if of_table is not None:
                add_product(of_table, errors.T, rows)
            if of_bias is not None:
                of_bias += errors.sum(0)
        ctx.gradients, ctx.count = (of_states, of_table, of_bias), len(states)
        return -torch.cat(chances).float().clamp(min=1e-30).log().mean()

    @staticmethod
    def backward(ctx: Any, of_loss: Tensor) -> tuple[Tensor | None, ...]:
        return *(None if g is None else g * (of_loss / ctx.count) for g in ctx.gradients), None, None


def _errors_and_chances(logits: Tensor, targets: Tensor, smoothing: float) -> tuple[Tensor, Tensor]:
    """The softmax minus the smoothed labels, and the probability of each target. The logits may be overwritten."""
    rows, width = logits.shape
    if suits(logits):
        chances = torch.empty(rows, dtype=torch.float32)
        tensors = {"logits": logits, "targets": targets, "chances": chances, "dtype": logits.dtype}
        run(softmax_errors(rows=rows, width=width, smoothing=smoothing, **tensors), scratch_floats=width + LANES)
        return logits, chances
    errors = logits.softmax(-1)
    chances = errors.gather(1, targets[:, None])
    return errors.scatter_(1, targets[:, None], chances - (1 - smoothing)).sub_(smoothing / width), chances[:, 0]
