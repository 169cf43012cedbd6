"""How each task tests a trained model: what it writes, how fast, and the counts behind every score."""

import math
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, TypeVar

import numpy as np
import torch

from heedful.api.model import GenerateOptions, Model
from heedful.blocks.layout import Integers, Layout, Tokens
from heedful.compare import metrics
from heedful.compare.bootstrap import Array, Metric
from heedful.compare.material import BUILT_IN
from heedful.data.examples import Document, Labelled, Pair, Tagged
from heedful.data.split import input_text
from heedful.networks.writer import Writer
from heedful.tasks.generate.metrics import surprisal
from heedful.tasks.next_token import token_scores
from heedful.tasks.tag.gold import Gold
from heedful.tasks.tag.metrics import entity_outcomes
from heedful.text.tags import entity_spans

Counts = list[list[Any]]  # a row for each test example
Result = TypeVar("Result")

ENTITY_SEPARATOR = " · "
_LENGTH_GROUPS, _SMALLEST_GROUP, _WARMING_INPUTS = 6, 30, 32
_PASSAGES, _PROMPTS, _PROMPT_CHARACTERS, _WRITTEN_TOKENS = 200, 16, 40, 48
_CONTEXTS, _PROBED_TOKENS, _PROBED_AT_ONCE = (1, 2, 4, 8, 16, 32, 64), 1000, 100


@dataclass(frozen=True)
class Breakdown:
    """One metric on parts of the test set."""

    key: str
    title: str
    axis: str
    metric: str
    parts: dict[str, Counts]


@dataclass(frozen=True)
class Answers:
    inputs: list[str]
    references: list[str]
    outputs: list[str]
    per_second: float
    counts: dict[str, Counts]  # by metric
    breakdowns: list[Breakdown]


@dataclass(frozen=True)
class Exam:
    sit: Callable[[Model, Sequence[Any]], Answers]
    metrics: tuple[Metric, ...]  # the first ranks the architectures
    unit: str  # what `per_second` counts
    separator: str | None  # between the pieces of an output; None if it is one piece
    marks: str = "absent"  # a piece is marked if it is "absent" from the reference, "misplaced", or "never"


def exam_for(task: str, beam: int | None) -> Exam:
    if task in BUILT_IN:
        sit = partial(_sequences, direction=BUILT_IN[task], beam=beam or 1)
        return Exam(sit, (metrics.RIGHT_LETTERS, metrics.RIGHT_SEQUENCES), "sequences", " ", "misplaced")
    return {
        "generate": Exam(_generate, (metrics.BITS_PER_BYTE,), "written tokens", None, "never"),
        "tag": Exam(_tag, (metrics.ENTITY_F1,), "sentences", ENTITY_SEPARATOR),
        "classify": Exam(_classify, (metrics.MACRO_F1, metrics.ACCURACY), "texts", None),
        "translate": Exam(partial(_translate, beam=beam), (metrics.CHRF_PLUS, metrics.BLEU_SCORE), "sentences", " "),
    }[task]


def _translate(model: Model, test: Sequence[Pair], beam: int | None) -> Answers:
    inputs, references = [pair.source for pair in test], [pair.target for pair in test]
    results, seconds = _timed(lambda texts: model.translate(texts, beam=beam), inputs)
    outputs = [result.text for result in results]
    counts = metrics.translation_counts(outputs, references)
    return Answers(inputs, references, outputs, len(test) / seconds, counts, [by_length(inputs, counts, "chrf++")])


def _classify(model: Model, test: Sequence[Labelled]) -> Answers:
    inputs, references = [example.text for example in test], [example.labels[0] for example in test]
    results, seconds = _timed(lambda texts: model.classify(texts), inputs)
    outputs = [result.label or "" for result in results]
    numbers = {label: number for number, label in enumerate(dict.fromkeys(references + outputs))}
    pairs = [[numbers[right], numbers[given]] for right, given in zip(references, outputs, strict=True)]
    counts = {"macro_f1": pairs, "accuracy": [[int(right == given), 1] for right, given in pairs]}
    return Answers(inputs, references, outputs, len(test) / seconds, counts, [by_length(inputs, counts, "accuracy")])


def _tag(model: Model, test: Sequence[Tagged]) -> Answers:
    def predict(examples: Sequence[Tagged]) -> list[list[str]]:
        gold = Gold(model.checkpoint, examples, as_published=False)
        return gold.as_given(gold.words.predict(model.checkpoint.network)[0])

    def written(example: Tagged, tags: Sequence[str]) -> str:
        entities = (f"{' '.join(example.words[first:end])}/{label}" for label, first, end in entity_spans(tags))
        return ENTITY_SEPARATOR.join(entities)

    def tally(example: Tagged, tags: Sequence[str]) -> list[int]:
        correct = sum(right == given for right, given in entity_outcomes([example.tags], [tags]))
        return [correct, len(entity_spans(tags)), len(entity_spans(example.tags))]

    predicted, seconds = _timed(predict, test)
    inputs, counts = [*map(input_text, test)], {"f1": [*map(tally, test, predicted)]}
    references, outputs = [written(example, example.tags) for example in test], [*map(written, test, predicted)]
    return Answers(inputs, references, outputs, len(test) / seconds, counts, [by_length(inputs, counts, "f1")])


def _sequences(model: Model, test: Sequence[Pair], direction: int, beam: int) -> Answers:
    inputs, references = [pair.source for pair in test], [pair.target for pair in test]
    limit = max(len(text.split()) for text in inputs) + 5
    results, seconds = _timed(lambda texts: model.translate(texts, beam=beam, raw=True, max_tokens=limit), inputs)
    outputs = [result.text for result in results]

    letters, sequences = [], []
    hits_by_length: dict[int, list[list[int]]] = {}  # in the order of the source
    for wanted, given in zip(map(str.split, references), map(str.split, outputs), strict=True):
        hits = [int(given[place : place + 1] == [letter]) for place, letter in enumerate(wanted)]
        letters.append([sum(hits), max(len(wanted), len(given))])
        sequences.append([int(wanted == given), 1])
        hits_by_length.setdefault(len(wanted), []).append(hits[::direction])

    key = metrics.RIGHT_LETTERS.key
    counts = {key: letters, metrics.RIGHT_SEQUENCES.key: sequences}
    parts = {str(n): [c for c, t in zip(letters, inputs, strict=True) if len(t.split()) == n] for n in hits_by_length}
    breakdowns = [Breakdown("length", "By source length", "letters in the source", key, parts)]
    for length, rows in hits_by_length.items():
        places = np.split(np.arange(length), range(0, length, math.ceil(length / 10))[1:])
        parts = {_span(p[0] + 1, p[-1] + 1): [[sum(row[p[0] : p[-1] + 1]), len(p)] for row in rows] for p in places}
        title = f"By source position, {length} letters"
        breakdowns.append(Breakdown(f"position-{length}", title, "position in the source", key, parts))
    return Answers(inputs, references, outputs, len(test) / seconds, counts, breakdowns)


@torch.no_grad()
def _generate(model: Model, test: Sequence[Document]) -> Answers:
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
    results, seconds = _timed(lambda texts: model.generate(texts, **options), prompts)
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


def _timed(predict: Callable[[Sequence[Any]], list[Result]], inputs: Sequence[Any]) -> tuple[list[Result], float]:
    predict(inputs[:: max(len(inputs) // _WARMING_INPUTS, 1)])  # compiling the kernels is no part of the speed
    began = time.perf_counter()
    return predict(inputs), time.perf_counter() - began


def by_length(inputs: list[str], counts: dict[str, Counts], metric: str) -> Breakdown:
    """Groups of about equal size. Where a script has no spaces between words, characters are counted."""
    spaced = sum(map(len, inputs)) < 20 * sum(len(text.split()) for text in inputs)
    lengths = [len(text.split() if spaced else text) for text in inputs]
    size = max(len(inputs) // (_LENGTH_GROUPS + 1), _SMALLEST_GROUP)
    parts, first, held, left = {}, None, 0, len(inputs)
    for length, count in sorted(Counter(lengths).items()):
        first, held, left = length if first is None else first, held + count, left - count
        if left == 0 or (held >= size and left >= max(size // 3, _SMALLEST_GROUP)):
            rows = [row for row, own in zip(counts[metric], lengths, strict=True) if first <= own <= length]
            parts[_span(first, length)], first, held = rows, None, 0
    return Breakdown(
        "length", "By source length", f"{'words' if spaced else 'characters'} in the source", metric, parts
    )


def _span(first: int, last: int) -> str:
    return str(first) if first == last else f"{first}–{last}"
