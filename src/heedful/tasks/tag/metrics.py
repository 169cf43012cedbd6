"""Measuring a tagger. An entity counts only if its label and both its ends are right."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from heedful.checkpoints.checkpoint import Checkpoint
from heedful.data.examples import Tagged
from heedful.errors import HeedfulError
from heedful.tasks.agreement import Outcome, commonest_confusions, overall, per_label
from heedful.tasks.calibration import calibration_error
from heedful.tasks.tag.gold import Gold
from heedful.tasks.tag.reading import is_published
from heedful.text.tags import OUTSIDE, entity_spans, split_tag, to_iob2

Sentences = Sequence[Sequence[str]]


def evaluate(
    checkpoint: Checkpoint, examples: Sequence[Tagged], predictions: list[Any] | None = None
) -> dict[str, Any]:
    if not any(example.words for example in examples):
        raise HeedfulError("there are no examples to evaluate on")
    gold = Gold(checkpoint, examples, is_published(checkpoint))
    tags, logs = gold.words.predict(checkpoint.network)
    predicted = gold.as_given(tags)
    if predictions is not None:
        predictions += predicted
    outcomes = entity_outcomes(gold.tags, predicted)
    right_tags, given_tags = _all_tags(gold.tags), _all_tags(predicted)
    known = {split_tag(label)[1] for label in checkpoint.labels}
    return {
        "examples": len(examples),
        **overall(outcomes),
        "word_accuracy": sum(a == b for a, b in zip(right_tags, given_tags, strict=True)) / len(right_tags),
        "calibration_error": calibration_error(np.exp(logs[np.arange(len(tags)), tags]), tags == gold.targets()),
        "majority_baseline": max(Counter(right_tags).values()) / len(right_tags),  # for word accuracy
        "per_label": per_label(outcomes),
        "confusions": commonest_confusions(outcomes),
        "unknown_labels": sorted({label for label, _ in outcomes if label is not None} - known),
    }


def entity_outcomes(gold: Sentences, predicted: Sentences) -> list[Outcome]:
    """The right and the predicted label of every span that has either."""
    outcomes = []
    for sentences in zip(gold, predicted, strict=True):
        right, given = ({(first, end): label for label, first, end in entity_spans(tags)} for tags in sentences)
        outcomes += [(right.get(span), given.get(span)) for span in right | given]
    return outcomes


def _all_tags(sentences: Sentences) -> list[str]:
    return ["O" if tag in OUTSIDE else tag for tags in sentences for tag in to_iob2(tags)]
