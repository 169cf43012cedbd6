"""Learning to continue text: every token predicts the next."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from operator import attrgetter

import numpy as np
import torch

from heedful.blocks.layout import Integers, Layout
from heedful.blocks.tokens import Tokens
from heedful.checkpoints.checkpoint import Checkpoint
from heedful.data.examples import Document
from heedful.data.spool import Mapped
from heedful.networks.building import Network
from heedful.networks.writer import Writer
from heedful.tasks.generate.documents import documents_in_parts, encode_documents
from heedful.tasks.generate.metrics import bits_per_byte, surprisal
from heedful.tasks.generate.predict import generate
from heedful.tasks.next_token import training_loss
from heedful.tasks.objective import Score

_LONGEST_TUNED_ROW = 512  # a published model's context may be thousands of tokens, which would make each step slow
_PROMPT_CHARACTERS = 24


class GenerateObjective:
    """The documents are joined into one ring of tokens, and a row is a window on it that shifts at each visit."""

    corpora: Integers | None = None

    def __init__(self, checkpoint: Checkpoint, examples: Sequence[Document], smoothing: float) -> None:
        config = checkpoint.network.config
        self.checkpoint, self.smoothing = checkpoint, smoothing
        self.texts: Sequence[str] = Mapped(attrgetter("text"), examples)
        end = config.ends[:1] if config.ends[:1] != (config.start,) else ()
        parts = documents_in_parts(checkpoint.tokenizer, self.texts)
        self.ring = Tokens.joined(part.framed([config.start], end)[0] for part in parts).ids
        longest = min(config.output_limit, _LONGEST_TUNED_ROW) if checkpoint.origin else config.output_limit
        self.length = min(longest, len(self.ring))
        self.sizes = np.full((-(-len(self.ring) // self.length), 1), self.length)
        self.counts = self.sizes[:, 0]
        self.left_out: dict[str, int] = {}

    @cached_property
    def documents(self) -> Tokens:
        return encode_documents(self.checkpoint.tokenizer, self.texts)

    def loss(self, network: Network, rows: Integers) -> torch.Tensor:
        assert isinstance(network, Writer)
        starts = rows * self.length + torch.randint(self.length, rows.shape).numpy()
        windows = self.ring.take(starts[:, None] + np.arange(self.length + 1), mode="wrap")
        states = network(Tokens(windows[:, :-1].ravel(), Layout.of([self.length] * len(rows))))
        return training_loss(network.head, states, windows[:, 1:].ravel(), self.smoothing)

    def score(self, network: Network) -> Score:
        assert isinstance(network, Writer)
        nats = float(surprisal(network, self.documents, self.length, overlap=0).sum())
        return Score("bits per byte", bits_per_byte(nats, self.texts), nats / len(self.documents.ids), False)

    def sample(self, network: Network) -> str:
        prompt = self.texts[0].strip()[:_PROMPT_CHARACTERS].rsplit(" ", 1)[0]
        [result] = generate(replace(self.checkpoint, network=network), [prompt], max_tokens=16, seed=0)
        return f"{prompt} → {result.text}"
