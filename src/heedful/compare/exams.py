"""How each task tests a trained model: what it writes, how fast, and the counts behind every score."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

from heedful.api.model import Model
from heedful.compare import metrics
from heedful.compare.answers import Answers, Breakdown, by_length, span, timed
from heedful.compare.bootstrap import Metric
from heedful.compare.generation import sit_generation
from heedful.compare.material import BUILT_IN
from heedful.data.examples import Labelled, Pair, Tagged
from heedful.data.split import input_text
from heedful.tasks.tag.gold import Gold
from heedful.tasks.tag.metrics import entity_outcomes
from heedful.text.tags import entity_spans

ENTITY_SEPARATOR = " · "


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
        "generate": Exam(sit_generation, (metrics.BITS_PER_BYTE,), "written tokens", None, "never"),
        "tag": Exam(_tag, (metrics.ENTITY_F1,), "sentences", ENTITY_SEPARATOR),
        "classify": Exam(_classify, (metrics.MACRO_F1, metrics.ACCURACY), "texts", None),
        "translate": Exam(partial(_translate, beam=beam), (metrics.CHRF_PLUS, metrics.BLEU_SCORE), "sentences", " "),
    }[task]


def _translate(model: Model, test: Sequence[Pair], beam: int | None) -> Answers:
    inputs, references = [pair.source for pair in test], [pair.target for pair in test]
    results, seconds = timed(lambda texts: model.translate(texts, beam=beam), inputs)
    outputs = [result.text for result in results]
    counts = metrics.translation_counts(outputs, references)
    return Answers(inputs, references, outputs, len(test) / seconds, counts, [by_length(inputs, counts, "chrf++")])


def _classify(model: Model, test: Sequence[Labelled]) -> Answers:
    inputs, references = [example.text for example in test], [example.labels[0] for example in test]
    results, seconds = timed(lambda texts: model.classify(texts), inputs)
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

    predicted, seconds = timed(predict, test)
    inputs, counts = [*map(input_text, test)], {"f1": [*map(tally, test, predicted)]}
    references, outputs = [written(example, example.tags) for example in test], [*map(written, test, predicted)]
    return Answers(inputs, references, outputs, len(test) / seconds, counts, [by_length(inputs, counts, "f1")])


def _sequences(model: Model, test: Sequence[Pair], direction: int, beam: int) -> Answers:
    inputs, references = [pair.source for pair in test], [pair.target for pair in test]
    limit = max(len(text.split()) for text in inputs) + 5
    results, seconds = timed(lambda texts: model.translate(texts, beam=beam, raw=True, max_tokens=limit), inputs)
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
        edges = pairwise([*range(0, length, math.ceil(length / 10)), length])
        parts = {span(first + 1, end): [[sum(row[first:end]), end - first] for row in rows] for first, end in edges}
        title = f"By source position, {length} letters"
        breakdowns.append(Breakdown(f"position-{length}", title, "position in the source", key, parts))
    return Answers(inputs, references, outputs, len(test) / seconds, counts, breakdowns)
