"""Learning to translate: each target token is predicted from the source and the observed tokens before it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from heedful.blocks.layout import Integers
from heedful.blocks.tokens import Tokens
from heedful.checkpoints.checkpoint import Checkpoint
from heedful.data.examples import Pair
from heedful.networks.building import Network
from heedful.networks.writer import Writer
from heedful.tasks.next_token import token_scores, training_loss
from heedful.tasks.objective import Score
from heedful.tasks.translate.predict import translate

_SCORED_AT_ONCE = 100
_SAMPLE_TOKENS = 10


class TranslateObjective:
    def __init__(self, checkpoint: Checkpoint, examples: Sequence[Pair], smoothing: float) -> None:
        config, decoding = checkpoint.network.config, checkpoint.decoding
        self.checkpoint, self.smoothing = checkpoint, smoothing
        self.sources = Tokens.encoded(checkpoint.tokenizer.encode, (decoding.prefix + pair.source for pair in examples))
        self.targets = Tokens.encoded(checkpoint.target_tokenizer.encode, (pair.target for pair in examples))
        self.forced = [] if decoding.forced_first is None else [decoding.forced_first]
        read, written = self.sources.layout.lengths, self.targets.layout.lengths + len(self.forced)
        self.kept = np.flatnonzero((read <= config.input_limit) & (written < config.output_limit))
        reason = f"longer than the model's {config.input_limit} source or {config.output_limit - 1} target tokens"
        self.left_out = {reason: len(read) - len(self.kept)} if len(self.kept) < len(read) else {}
        self.sizes = np.stack([written, read], 1)[self.kept] + 1
        self.counts = self.sizes[:, 0]
        self.corpora: Integers | None = np.fromiter((pair.corpus for pair in examples), np.int64)[self.kept]
        self.shown = examples[int(np.abs(read - _SAMPLE_TOKENS).argmin())].source

    def loss(self, network: Network, rows: Integers) -> torch.Tensor:
        assert isinstance(network, Writer)
        return training_loss(network.head, *self._states_and_targets(network, rows), self.smoothing)

    def score(self, network: Network) -> Score:
        """The share of next tokens that are right. It follows chrF++ more closely than the loss does."""
        assert isinstance(network, Writer)
        order, vocabulary = self.sizes.sum(1).argsort(), network.config.writer.vocabulary
        batches = np.array_split(order, -(-len(order) // _SCORED_AT_ONCE))
        scored = [token_scores(network.head, *self._states_and_targets(network, rows), vocabulary) for rows in batches]
        loss, accuracy = (float(torch.cat(parts).double().mean()) for parts in zip(*scored, strict=True))
        return Score("token accuracy", accuracy, loss)

    def sample(self, network: Network) -> str:
        [result] = translate(replace(self.checkpoint, network=network), [self.shown], beam=1, max_tokens=24)
        return f"{self.shown} → {result.text}"

    def _states_and_targets(self, network: Writer, rows: Integers) -> tuple[torch.Tensor, Integers]:
        targets, config = self.targets.select(self.kept[rows]), network.config
        fed, _ = targets.framed([config.start, *self.forced], [])
        predicted, _ = targets.framed(self.forced, config.ends[:1])
        return network(fed, self.sources.select(self.kept[rows])), predicted.ids
