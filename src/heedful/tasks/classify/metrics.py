"""Measuring a classifier."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from heedful.checkpoints.checkpoint import Checkpoint
from heedful.data.examples import Labelled
from heedful.errors import HeedfulError
from heedful.tasks.agreement import commonest_confusions, per_label
from heedful.tasks.classify.predict import classify


def evaluate(checkpoint: Checkpoint, examples: Sequence[Labelled]) -> dict[str, Any]:
    if not examples:
        raise HeedfulError("there are no examples to evaluate on")
    names = {example.label for example in examples}
    read_as = match_labels(names, checkpoint.labels)
    gold = [read_as.get(example.label, example.label) for example in examples]
    predicted = [result.label for result in classify(checkpoint, [example.text for example in examples])]
    outcomes = list(zip(gold, predicted, strict=True))
    return {
        "examples": len(examples),
        "accuracy": fmean(right == given for right, given in outcomes),
        "macro_f1": macro_f1(gold, predicted),
        "majority_baseline": max(Counter(gold).values()) / len(gold),
        "per_label": per_label(outcomes),
        "confusions": commonest_confusions(outcomes),
        "unknown_labels": sorted(set(gold) - set(checkpoint.labels)),
        "labels_read_as": read_as,
    }


def macro_f1(gold: Sequence[str], predicted: Sequence[str | None]) -> float:
    """The mean over the labels that are right or predicted somewhere, as in scikit-learn."""
    return fmean(scores["f1"] for scores in per_label(zip(gold, predicted, strict=True)).values())


def match_labels(names: set[str], labels: Sequence[str]) -> dict[str, str]:
    """A file that shares no label with the model may give all of them in another case, or by number from 0."""
    if names.isdisjoint(labels):
        spellings = [{label.casefold(): label for label in labels}]
        if not any(label.isdecimal() for label in labels):
            spellings.append({str(number): label for number, label in enumerate(labels)})
        for known in spellings:
            if all(name.casefold() in known for name in names):
                return {name: known[name.casefold()] for name in sorted(names)}
    return {}
