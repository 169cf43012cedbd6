"""A generator's exam: bits per byte, also by length of context, and some continuations."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np
import torch

from heedful.api.model import GenerateOptions, Model
from heedful.blocks.layout import Integers, Layout
from heedful.blocks.tokens import Tokens
from heedful.compare.answers import Answers, Breakdown, Counts, timed
from heedful.compare.bootstrap import Array
from heedful.data.examples import Document
from heedful.networks.writer import Writer
from heedful.tasks.generate.metrics import surprisal
from heedful.tasks.next_token import token_scores

_PASSAGES, _PROMPTS, _PROMPT_CHARACTERS, _WRITTEN_TOKENS = 200, 16, 40, 48
_CONTEXTS, _PROBED_TOKENS, _PROBED_AT_ONCE = (1, 2, 4, 8, 16, 32, 64), 1000, 100


@torch.no_grad()
def sit_generation(model: Model, test: Sequence[Document]) -> Answers:
    """Running text has no examples, so passages of it are what is resampled."""
    network, tokenizer, texts = model.checkpoint.network, model.checkpoint.tokenizer, [d.text for d in test]
    assert isinstance(network, Writer)
    documents = Tokens.of(tokenizer.encode(texts))
    sizes = np.array([len(tokenizer.token_bytes(token)) for token in range(tokenizer.size)], float)[documents.ids]
    sizes *= sum(len(text.encode()) for text in texts) / sizes.sum()  # the tokeniser adds a space to each document
    limit = network.config.output_limit
    scored = np.stack([surprisal(network, documents, limit, overlap=limit // 2) / math.log(2), sizes], 1)
    passages = [part.sum(0).tolist() for part in np.array_split(scored, min(_PASSAGES, len(scored)))]

    prompts, references = _prompts(texts)
    options: GenerateOptions = {"max_tokens": _WRITTEN_TOKENS, "temperature": 0.8, "seed": 0}
    results, seconds = timed(lambda texts: model.generate(texts, **options), prompts)
    outputs, speed = [result.text for result in results], sum(result.tokens for result in results) / seconds
    return Answers(
        prompts, references, outputs, speed, {"bits_per_byte": passages}, [_by_context(network, documents.ids, sizes)]
    )


def _by_context(network: Writer, ids: Integers, sizes: Array) -> Breakdown:
    """The same tokens are scored again and again, with more and more of the text before them."""
    contexts = [context for context in _CONTEXTS if 2 * context <= len(ids) and context <= network.config.output_limit]
    places = np.unique(np.linspace(max(contexts, default=0), len(ids) - 1, _PROBED_TOKENS).astype(np.int64))
    parts: dict[str, Counts] = {str(context): [] for context in contexts}
    for context, some in product(contexts, np.array_split(places, math.ceil(len(places) / _PROBED_AT_ONCE))):
        rows = Tokens(ids[some[:, None] + np.arange(-context, 0)].ravel(), Layout.of([context] * len(some)))
        states = network(rows)[rows.layout.ends - 1]
        nats, _ = token_scores(network.head, states, ids[some], network.config.writer.vocabulary)
        parts[str(context)] += np.stack([nats.numpy(force=True) / math.log(2), sizes[some]], 1).tolist()
    return Breakdown("context", "By length of context", "tokens of context given", "bits_per_byte", parts)


def _prompts(texts: list[str]) -> tuple[list[str], list[str]]:
    """The openings of some lines, and how the text goes on."""
    text = "\n".join(texts)
    prompts, references = [], []
    for place in sorted({text.rfind("\n", 0, len(text) * n // _PROMPTS) + 1 for n in range(_PROMPTS)}):
        passage = text[place : place + 4 * _PROMPT_CHARACTERS].lstrip()
        if prompt := passage[:_PROMPT_CHARACTERS].rsplit(" ", 1)[0].rstrip():
            prompts.append(prompt)
            references.append(passage[len(prompt) :])
    return prompts, references
