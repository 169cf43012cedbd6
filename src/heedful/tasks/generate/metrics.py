"""Bits per byte, which compares models whatever their tokenisers."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from heedful.blocks.layout import Layout
from heedful.blocks.tokens import Tokens
from heedful.checkpoints.checkpoint import Checkpoint
from heedful.data.examples import Document
from heedful.networks.writer import Writer
from heedful.tasks.generate.documents import encode_documents
from heedful.tasks.next_token import token_scores

_BATCH_TOKENS = 4096
_LONGEST_WINDOW = 1024


@torch.no_grad()
def evaluate(checkpoint: Checkpoint, examples: Sequence[Document]) -> dict[str, Any]:
    """Every token is scored once, with at least half a window of the text before it."""
    network, texts = checkpoint.network, [example.text for example in examples]
    assert isinstance(network, Writer)
    documents = encode_documents(checkpoint.tokenizer, texts)
    length = min(network.config.output_limit, _LONGEST_WINDOW)
    nats, tokens = float(surprisal(network, documents, length, overlap=length // 2).sum()), len(documents.ids)
    return {
        "examples": len(examples),
        "bits_per_byte": bits_per_byte(nats, texts),
        "tokens": tokens,
        "perplexity": math.exp(min(nats / tokens, 700)),
    }


def bits_per_byte(nats: float, texts: Sequence[str]) -> float:
    return nats / math.log(2) / sum(len(text.encode()) for text in texts)


def surprisal(network: Writer, documents: Tokens, length: int, overlap: int) -> NDArray[np.float64]:
    """Each token's negative log-probability, read in windows whose first `overlap` tokens are only context."""
    framed, _ = documents.framed([network.config.start], [])
    windows = [
        (start + offset, min(length, count - offset), overlap if offset else 0)
        for start, count in zip(framed.layout.starts.tolist(), documents.layout.lengths.tolist(), strict=True)
        for offset in range(0, max(count - overlap, min(count, 1)), length - overlap)
    ]
    nats, rows = [np.zeros(0)], max(_BATCH_TOKENS // length, 1)
    for first in range(0, len(windows), rows):
        starts, lengths, known = np.array(windows[first : first + rows]).T
        layout = Layout.of(lengths)
        places = starts[layout.rows] + layout.positions
        new = np.flatnonzero(layout.positions >= known[layout.rows])
        states = network(Tokens(framed.ids[places], layout))[new]
        losses, _ = token_scores(network.head, states, framed.ids[places[new] + 1], network.config.writer.vocabulary)
        nats.append(losses.numpy(force=True).astype(np.float64))
    return np.concatenate(nats)
