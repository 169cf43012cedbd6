"""Attention itself. Full, causal and cross attention, and the RNN's, all come here."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from heedful.blocks.layout import Layout
from heedful.blocks.padding import pad, unpad
from heedful.blocks.positions import RelativeBias

Watch = Callable[[str, Tensor], Tensor]  # is shown a tensor and its name, and returns the tensor to go on with


@dataclass(frozen=True)
class Reach:
    """Who may read whom: a row's queries read that row's keys, and with `causal` no later ones."""

    queries: Layout
    keys: Layout
    causal: bool = False
    relative: RelativeBias | None = None

    def __getitem__(self, rows: slice) -> "Reach":
        return Reach(self.queries[rows], self.keys[rows], self.causal, self.relative)

    def mask(self, like: Tensor) -> Tensor:
        """What to add to the `[rows, heads, queries, keys]` scores: minus infinity where reading is not allowed."""
        allowed = self.keys.filled[:, None] | (self.keys.lengths == 0)[:, None, None]  # softmax needs one key
        if self.causal:
            allowed = allowed & (self._distances() <= 0)
        mask = torch.from_numpy(np.where(allowed, np.float32(0), np.float32("-inf"))).to(like)[:, None]
        if self.relative is not None:
            mask = mask + self.relative(torch.from_numpy(self._distances()).to(like.device)).movedim(-1, 1)
        return mask

    def mostly_padding(self) -> bool:
        padded = len(self.queries) * self.queries.longest * self.keys.longest
        return len(self.queries) > 1 and padded > 3 * int(self.queries.lengths @ self.keys.lengths) + 20_000

    def _distances(self) -> np.ndarray:
        """`[rows or 1, queries, keys]`: each key's position minus each query's."""
        past = self.queries.past if self.queries.past.any() else self.queries.past[:1]
        return np.arange(self.keys.longest) - (past[:, None] + np.arange(self.queries.longest))[:, :, None]


def attend(
    queries: Tensor, keys: Tensor, values: Tensor, reach: Reach, scale: float, watch: Watch | None = None
) -> Tensor:
    """softmax(Q Kᵀ · scale + mask) V, on `[tokens, heads, width]`. With `watch`, every step is computed and shown."""
    if len(queries) == 0:
        return queries
    if watch is None and reach.mostly_padding():
        return _attend_in_halves(queries, keys, values, reach, scale)

    q = pad(queries, reach.queries).transpose(1, 2)
    k, v = (pad(x, reach.keys).transpose(1, 2) for x in (keys, values))
    if watch is None and not (q.requires_grad and q.is_cpu):  # torch's fused gradient is very slow on a CPU
        messages = F.scaled_dot_product_attention(q, k, v, reach.mask(q), scale=scale, enable_gqa=True)
    else:
        watch = watch or (lambda name, tensor: tensor)
        if k.shape[1] < q.shape[1]:  # several query heads share each head of keys and values
            k, v = (x.repeat_interleave(q.shape[1] // x.shape[1], 1) for x in (k, v))
        scores = watch("scores", q @ k.mT * scale + reach.mask(q))
        weights = watch("weights", scores.softmax(-1))
        messages = weights @ v
    return unpad(messages.transpose(1, 2), reach.queries)


def _attend_in_halves(queries: Tensor, keys: Tensor, values: Tensor, reach: Reach, scale: float) -> Tensor:
    """Keeps one long row from padding all the others to its length."""
    half = len(reach.queries) // 2
    q, k = reach.queries.starts[half], reach.keys.starts[half]
    first = attend(queries[:q], keys[:k], values[:k], reach[:half], scale)
    return torch.cat([first, attend(queries[q:], keys[k:], values[k:], reach[half:], scale)])
