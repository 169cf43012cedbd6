"""Measuring a classifier."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from heedful.checkpoints.checkpoint import Checkpoint
from heedful.data.examples import Labelled, is_multi_label
from heedful.errors import HeedfulError
from heedful.tasks.agreement import Outcome, commonest_confusions, overall, per_label
from heedful.tasks.calibration import calibration_error
from heedful.tasks.classify.predict import classify
from heedful.tasks.results import Classification

Labels = Sequence[str]  # of one text


def evaluate(
    checkpoint: Checkpoint, examples: Sequence[Labelled], predictions: list[Any] | None = None
) -> dict[str, Any]:
    """Where a text may have several labels, it counts as right for `accuracy` only if it gets exactly those."""
    if not examples:
        raise HeedfulError("there are no examples to evaluate on")
    if checkpoint.thresholds:
        examples = [separated(example, checkpoint.labels) for example in examples]
    names = {label for example in examples for label in example.labels}
    read_as = match_labels(names, checkpoint.labels)
    gold = [sorted(read_as.get(label, label) for label in example.labels) for example in examples]
    results = classify(checkpoint, [example.text for example in examples])
    if predictions is not None:
        predictions += results
    predicted = [*map(chosen_labels, results)]
    outcomes = label_outcomes(gold, predicted)
    right = [wanted == sorted(given) for wanted, given in zip(gold, predicted, strict=True)]
    if checkpoint.thresholds:
        judged = [(p, name in wanted) for r, wanted in zip(results, gold, strict=True) for name, p in r.scores.items()]
    else:
        judged = [(result.score or 0.0, hit) for result, hit in zip(results, right, strict=True)]
    several = checkpoint.thresholds or is_multi_label(examples)
    return {
        "examples": len(examples),
        "accuracy": fmean(right),
        "macro_f1": macro_f1(gold, predicted),
        **({"micro_f1": overall(outcomes)["f1"]} if several else {}),
        "calibration_error": calibration_error(*np.array(judged).reshape(-1, 2).T),
        "majority_baseline": max(Counter(map(tuple, gold)).values()) / len(gold),
        "per_label": per_label(outcomes),
        "confusions": commonest_confusions(outcomes),
        "unknown_labels": sorted({label for labels in gold for label in labels} - set(checkpoint.labels)),
        "labels_read_as": read_as,
    }


def separated(example: Labelled, known: Collection[str]) -> Labelled:
    """A file may be too small to show that `a|b` means two labels. A model that gives both settles it."""
    if isinstance(example.label, tuple) or example.label in known:
        return example
    parts = sorted({part.strip() for part in re.split("[|;#,]", example.label)})
    return Labelled(example.text, tuple(parts)) if len(parts) > 1 and all(map(known.__contains__, parts)) else example


def chosen_labels(result: Classification) -> Labels:
    if result.labels is not None:
        return result.labels
    return [] if result.label is None else [result.label]


def label_outcomes(gold: Sequence[Labels], predicted: Sequence[Labels]) -> list[Outcome]:
    """A label that is missed counts as confused with another only where that is the text's one mistake."""
    outcomes: list[Outcome] = []
    for wanted, given in zip(gold, predicted, strict=True):
        missed, extra = [x for x in wanted if x not in given], [x for x in given if x not in wanted]
        outcomes += [(label, label) for label in wanted if label in given]
        if len(missed) == len(extra) == 1:
            outcomes.append((missed[0], extra[0]))
        else:
            outcomes += [(label, None) for label in missed] + [(None, label) for label in extra]
    return outcomes


def macro_f1(gold: Sequence[Labels], predicted: Sequence[Labels]) -> float:
    """The mean over the labels that are right or predicted somewhere, as in scikit-learn."""
    return fmean([scores["f1"] for scores in per_label(label_outcomes(gold, predicted)).values()] or [0.0])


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
