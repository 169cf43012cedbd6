"""The tasks' metrics as functions of counts, so that scoring a resampled test set needs no text."""

import numpy as np
from sacrebleu.metrics import BLEU, CHRF

from heedful.compare.bootstrap import Array, Metric
from heedful.tasks.agreement import precision_recall_f1
from heedful.tasks.translate.metrics import bleu_tokeniser

_CHRF, _BLEU = CHRF(word_order=2), BLEU()


def translation_counts(outputs: list[str], references: list[str]) -> dict[str, list[list[int]]]:
    """sacreBLEU's own statistics, taken as its significance tests take them."""
    scorers = {"chrf++": _CHRF, "bleu": BLEU(tokenize=bleu_tokeniser(references), force=True)}
    return {key: scorer._extract_corpus_statistics(outputs, [references]) for key, scorer in scorers.items()}


def _ratio(counts: Array, times: Array) -> float:
    part, whole = times @ counts
    return part / whole


def _f1(counts: Array, times: Array) -> float:
    return precision_recall_f1(*(times @ counts))["f1"]


def _macro_f1(counts: Array, times: Array) -> float:
    """A row holds the numbers of the right and the predicted label."""
    right, given = counts.astype(np.int64).T
    labels = int(counts.max()) + 1
    correct = np.bincount(right, times * (right == given), labels)
    mentions = np.bincount(right, times, labels) + np.bincount(given, times, labels)
    return float(np.mean(2 * correct[mentions > 0] / mentions[mentions > 0]))


CHRF_PLUS = Metric("chrf++", "chrF++", lambda c, times: _CHRF._compute_score_from_stats((times @ c).tolist()).score, 1)
BLEU_SCORE = Metric("bleu", "BLEU", lambda c, times: _BLEU._compute_score_from_stats((times @ c).tolist()).score, 1)
ACCURACY = Metric("accuracy", "accuracy", _ratio)
MACRO_F1 = Metric("macro_f1", "macro-F1", _macro_f1)
ENTITY_F1 = Metric("f1", "entity F1", _f1)
BITS_PER_BYTE = Metric("bits_per_byte", "bits per byte", _ratio, higher_is_better=False)
RIGHT_LETTERS = Metric("letter_accuracy", "letters right", _ratio)
RIGHT_SEQUENCES = Metric("sequence_accuracy", "sequences right", _ratio)
