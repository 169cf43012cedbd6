"""Translation by two recurrent networks, with or without attention."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from heedful.blocks.cache import Cache
from heedful.blocks.context import Context, Source
from heedful.blocks.heads import CrossHeads
from heedful.blocks.inputs import Inputs
from heedful.blocks.layout import Integers, take
from heedful.blocks.leaves import Activation, Dropout, Linear, make_norm
from heedful.blocks.probe import Place, Probe
from heedful.blocks.recurrence import Read, Recurrence
from heedful.blocks.tokens import Tokens
from heedful.networks.config import NetworkConfig
from heedful.networks.writer import Writer

ENCODER, DECODER = Place("encoder", 0, "recurrence"), Place("decoder", 0, "recurrence")


class Recurrent(Writer):
    """The encoder's last state starts the decoder. Without attention, that vector is all that the decoder knows.

    With attention, the decoder's previous state is the query, and the encoder's states are both keys and values.
    """

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__(config)
        stack, attends = config.writer, config.bridge == "attention"
        self.source_inputs = Inputs(config.reader, "encoder")
        self.encoder = Recurrence(config.reader.width, stack.hidden)
        self.inputs = Inputs(stack, "decoder", self.source_inputs.table if config.shared_embeddings else None)
        self.decoder = Recurrence(stack.width, stack.hidden, stack.hidden if attends else 0)
        one_head = replace(stack, heads=1, head_width=stack.hidden, shared_heads=1, scaled_scores=False, qk_norm=False)
        self.heads = CrossHeads(one_head, Place("decoder", 0, "cross")) if attends else None
        self.start: nn.Module = nn.Identity()
        if attends:  # as a query, the last state itself would match only itself, whichever word comes first
            self.start = nn.Sequential(Linear(stack.hidden, stack.hidden, bias=True, gain=1), Activation("tanh"))
        self.dropout = Dropout(stack.dropout)
        self.out = Linear(stack.hidden, stack.width, stack.bias)
        self.norm = make_norm(stack)
        self.head = self.make_head(self.inputs.table)

    def encode(self, source: Tokens, probe: Probe | None) -> Source:
        framed, _ = source.framed(self.config.before, self.config.after)
        context = Context(framed.layout, probe=probe)
        states = self.encoder(self.source_inputs(framed.ids, context), framed.layout)
        return Source(context.see(ENCODER, "states", states), framed.layout)

    def remember(self, sources: Tokens, cache: Cache, probe: Probe | None) -> None:
        states, layout = self.encode(sources, probe)
        cache.own.extend(np.ones(len(layout), np.int64))  # a row's first slot holds the state that it starts from
        cache.own.write(DECODER, self.start(take(states, layout.ends - 1)))
        if self.heads is not None:
            cache.source.extend(layout.lengths)
            self.heads.remember(torch.cat([states, states], 1), cache)

    def decode(self, ids: Integers, context: Context) -> Tensor:
        states = self.decoder(
            self.inputs(ids, context), context.layout, self.previous(context), self.attention(context)
        )
        states = context.see(DECODER, "states", states)
        if context.cache is not None:
            context.cache.own.write(DECODER, states)
        return self.norm(self.out(self.dropout(context.keep(states))))

    def previous(self, context: Context) -> Tensor:
        """Each row's state before its first new token."""
        if context.cache is not None:
            return context.cache.own.read_at(DECODER, context.layout.past - 1)
        assert context.source is not None
        return self.start(take(context.source.states, context.source.layout.ends - 1))

    def attention(self, context: Context) -> Read | None:
        """The function from each row's decoder state to its message from the source."""
        if (heads := self.heads) is None:
            return None
        keys_values = None if context.source is None else torch.cat([context.source.states] * 2, 1)
        return lambda state, layout: heads(state, keys_values, replace(context, layout=layout))
