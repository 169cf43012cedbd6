"""What a model got wrong, as the rows of a table."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from heedful.data.examples import Labelled, Pair, Tagged
from heedful.tasks.classify.metrics import chosen_labels, separated
from heedful.tasks.results import Classification, Translation
from heedful.text.tags import entity_spans

Table = tuple[Sequence[str], list[Sequence[Any]]]  # a header, and rows


def mistakes(task: str, examples: Iterable[Any], predictions: Sequence[Any], scores: Mapping[str, Any]) -> Table:
    """From what `evaluate` predicted and returned. Examples are numbered from 1, as they were read."""
    cases = [(number, *case) for number, case in enumerate(zip(examples, predictions, strict=True), 1)]
    if task == "classify":
        return _wrong_labels(cases, scores["labels_read_as"])
    return _wrong_entities(cases) if task == "tag" else _worst_translations(cases)


def _wrong_labels(cases: list[tuple[int, Labelled, Classification]], read_as: Mapping[str, str]) -> Table:
    """The surest first, since there the data's own label is most often at fault."""
    rows: list[Sequence[Any]] = []
    for number, example, result in cases:
        labels = (example if result.labels is None else separated(example, result.scores)).labels
        right, given = sorted(read_as.get(label, label) for label in labels), sorted(chosen_labels(result))
        if right != given:
            rows.append((number, example.text, "; ".join(right), "; ".join(given), round(result.score or 0.0, 4)))
    return ("example", "text", "label", "predicted", "score"), sorted(rows, key=lambda row: -row[-1])


def _wrong_entities(cases: list[tuple[int, Tagged, Sequence[str]]]) -> Table:
    """An entity that is found with other ends is one missed and one spurious, as it is for the score."""
    rows: list[Sequence[Any]] = []
    for number, example, tags in cases:
        right, given = ({(a, b): label for label, a, b in entity_spans(each)} for each in (example.tags, tags))
        words = example.words
        for first, after in sorted(right | given):
            label, predicted = right.get((first, after), ""), given.get((first, after), "")
            if label != predicted:
                kind = "wrong label" if label and predicted else "missed" if label else "spurious"
                entity = " ".join(words[first:after])
                context = " ".join([*words[max(first - 20, 0) : first], f"[{entity}]", *words[after : after + 20]])
                rows.append((number, kind, entity, label, predicted, context))
    return ("example", "mistake", "entity", "label", "predicted", "context"), rows


def _worst_translations(cases: list[tuple[int, Pair, Translation]]) -> Table:
    """All that differ from their reference or are flagged, the worst first."""
    from sacrebleu.metrics import CHRF  # slow to import

    score = CHRF(word_order=2).sentence_score
    rows: list[Sequence[Any]] = [
        (number, pair.source, pair.target, result.text, round(score(result.text, [pair.target]).score, 1), flags)
        for number, pair, result in cases
        if (flags := "; ".join(result.flags)) or result.text != pair.target
    ]
    return ("example", "source", "reference", "translation", "chrf++", "flags"), sorted(rows, key=lambda row: row[4])
