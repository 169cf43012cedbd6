"""Attention heads that pad nothing, with the norm and rotation of queries and keys inside."""

from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from heedful.blocks.attend import Reach
from heedful.blocks.config import StackConfig
from heedful.blocks.context import Context
from heedful.blocks.heads import CrossHeads, SelfHeads
from heedful.blocks.layout import Layout
from heedful.blocks.positions import angles
from heedful.kernels.language.values import LANES
from heedful.kernels.training.attention import attend, scratch_floats
from heedful.kernels.training.head_blocks import Form
from heedful.kernels.training.running import run, suits


class FusedSelfHeads(SelfHeads):
    def forward(self, projected: Tensor, context: Context) -> Tensor:
        if self.relative is not None or not _whole_and_unwatched(projected, context):
            return super().forward(projected, context)
        reach = Reach(context.layout, context.layout, self.causal)
        return _Attention.apply(projected.contiguous(), None, self.config, reach)


class FusedCrossHeads(CrossHeads):
    def forward(self, queries: Tensor, keys_values: Tensor | None, context: Context) -> Tensor:
        if keys_values is None or context.source is None or not _whole_and_unwatched(queries, context):
            return super().forward(queries, keys_values, context)
        reach = Reach(context.layout, context.source.layout)
        return _Attention.apply(queries.contiguous(), keys_values.contiguous(), self.config, reach)


def _whole_and_unwatched(x: Tensor, context: Context) -> bool:
    return context.cache is None and context.probe is None and suits(x)


class _Attention(torch.autograd.Function):
    """Without a `source`, each token's keys and values follow its queries in `own`."""

    @staticmethod
    def forward(ctx: Any, own: Tensor, source: Tensor | None, config: StackConfig, reach: Reach) -> Tensor:
        form = Form(own.dtype, config.head_width, config.norm_epsilon if config.qk_norm else None)
        rotary = config.positions == "rotary" and source is None
        blocks = 1 << (reach.keys.longest // LANES).bit_length()  # a power of two, so that few tables are made
        messages = own.new_empty(len(own), config.heads * config.head_width)
        keys_values = own[:, messages.shape[1] :] if source is None else source
        ctx.save_for_backward(own, source)
        ctx.scratch_floats = scratch_floats(form, reach.keys.longest)
        ctx.arguments = {
            "rows": len(reach.queries),
            "query_edges": _edges(reach.queries),
            "key_edges": _edges(reach.keys),
            "kv_heads": config.kv_heads,
            "shared_heads": config.shared_heads,
            "queries": own.data_ptr(),
            "query_stride": own.shape[1],
            "keys_values": keys_values.data_ptr(),
            "key_stride": keys_values.stride(0),
            "turns": _turns(blocks, config.head_width, config.rotary_base) if rotary else None,
            "rotary": int(rotary),
            "causal": int(reach.causal),
            "scale": config.score_scale,
            "form": form,
        }
        run(attend(messages=messages, backward=False, **ctx.arguments), scratch_floats=ctx.scratch_floats)
        return messages

    @staticmethod
    def backward(ctx: Any, of_messages: Tensor) -> tuple[Tensor | None, ...]:
        own, source = ctx.saved_tensors
        of_own, of_source = torch.empty_like(own), None if source is None else torch.empty_like(source)
        of_keys_values = of_own[:, of_messages.shape[1] :] if source is None else of_source
        gradients = {"messages": of_messages.contiguous(), "of_queries": of_own, "of_keys_values": of_keys_values}
        run(attend(backward=True, **gradients, **ctx.arguments), scratch_floats=ctx.scratch_floats)
        return of_own, of_source, None, None


@lru_cache(4)
def _edges(layout: Layout) -> Tensor:
    return torch.from_numpy(np.concatenate([[0], layout.ends]))


@lru_cache(16)
def _turns(blocks: int, width: int, base: float) -> Tensor:
    """For each sixteen positions, a block of the cosines and then the sines."""
    turns = torch.from_numpy(angles(blocks * LANES, width, base))
    return torch.cat([turns.cos(), turns.sin()], 1).float().view(blocks, LANES, width).mT.contiguous()
