"""How well predicted labels agree with the right ones."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

Outcome = tuple[str | None, str | None]  # a right label and a predicted one; None stands for no label

_CONFUSIONS_SHOWN = 10


def precision_recall_f1(correct: int, predicted: int, gold: int) -> dict[str, float]:
    """A ratio with nothing below the line is 0."""
    return {
        "precision": correct / max(predicted, 1),
        "recall": correct / max(gold, 1),
        "f1": 2 * correct / max(predicted + gold, 1),
    }


def overall(outcomes: Sequence[Outcome]) -> dict[str, float]:
    return precision_recall_f1(
        correct=sum(right == given for right, given in outcomes),
        predicted=sum(given is not None for _, given in outcomes),
        gold=sum(right is not None for right, _ in outcomes),
    )


def per_label(outcomes: Iterable[Outcome]) -> dict[str, dict[str, float]]:
    """Scores for every label that occurs."""
    pairs = list(outcomes)
    gold, predicted = Counter(pair[0] for pair in pairs), Counter(pair[1] for pair in pairs)
    correct = Counter(right for right, given in pairs if right == given)
    return {
        label: precision_recall_f1(correct[label], predicted[label], gold[label]) | {"support": gold[label]}
        for label in sorted(label for label in gold | predicted if label is not None)
    }


def commonest_confusions(outcomes: Iterable[Outcome]) -> list[dict[str, Any]]:
    wrong = Counter(pair for pair in outcomes if None not in pair and pair[0] != pair[1])
    return [
        {"gold": gold, "predicted": predicted, "count": count}
        for (gold, predicted), count in wrong.most_common(_CONFUSIONS_SHOWN)
    ]
