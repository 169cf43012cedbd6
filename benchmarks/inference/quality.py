"""How good an engine's results are, against the gold answers and against float32. Every score is from 0 to 100."""

from os.path import commonprefix
from statistics import mean
from typing import Any

import sacrebleu

from .workloads import Work


def quality(work: Work, results: list[Any], gold: list[Any], reference: list[Any]) -> dict[str, float]:
    scores = {}
    if gold and work.task == "classify":
        scores["accuracy"] = same(results, gold)
    elif gold and work.task == "tag":
        scores["F1"] = entity_f1(results, gold)
    elif gold:
        scores["BLEU"] = sacrebleu.corpus_bleu(results, [gold]).score
        scores["chrF++"] = sacrebleu.corpus_chrf(results, [gold], word_order=2).score
    if reference:
        compare = {"tag": entity_f1, "generate": same_opening}.get(work.task, same)
        scores["agreement"] = compare(results, reference)
    return scores


def same(results: list[Any], expected: list[Any]) -> float:
    return 100 * mean(result == answer for result, answer in zip(results, expected, strict=True))


def entity_f1(results: list[Any], expected: list[Any]) -> float:
    found, wanted = (
        {(sentence, *entity) for sentence, entities in enumerate(side) for entity in entities}
        for side in (results, expected)
    )
    return 200 * len(found & wanted) / (len(found) + len(wanted)) if found or wanted else 100


def same_opening(results: list[Any], expected: list[Any]) -> float:
    """The share of a continuation before its first difference: after that, the two have different contexts."""
    pairs = zip(results, expected, strict=False)  # a slow engine stops before the last prompt
    return 100 * mean(len(commonprefix([text, answer])) / len(answer) for (text, _), (answer, _) in pairs)  # noqa: RUF071
