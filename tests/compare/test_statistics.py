"""Scores from counts equal the reference libraries', and the intervals behave as intervals should."""

from itertools import pairwise

import numpy as np
import pytest
import sacrebleu
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from heedful.charts import ticks
from heedful.compare import metrics
from heedful.compare.answers import by_length
from heedful.compare.bootstrap import resample

quick = settings(max_examples=40, deadline=None, derandomize=True)
sentences = st.lists(st.sampled_from(["a", "dog", "runs", "fast", "."]), min_size=1, max_size=9).map(" ".join)


@quick
@given(st.lists(st.tuples(sentences, sentences, st.integers(1, 3)), min_size=1, max_size=8))
def test_drawing_a_sentence_twice_scores_as_sacrebleu_does_on_two_copies(rows):
    outputs, references, times = map(list, zip(*rows, strict=True))
    counts = metrics.translation_counts(outputs, references)
    drawn = np.repeat(outputs, times).tolist(), [np.repeat(references, times).tolist()]
    expected = {"chrf++": sacrebleu.corpus_chrf(*drawn, word_order=2), "bleu": sacrebleu.corpus_bleu(*drawn)}
    for metric in (metrics.CHRF_PLUS, metrics.BLEU_SCORE):
        score = metric.score(np.array(counts[metric.key], float), np.array(times, float))
        assert score == pytest.approx(expected[metric.key].score)


@quick
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5), st.integers(0, 3)), max_size=30))
def test_macro_f1_equals_scikit_learns(rows):
    right, predicted, times = np.array([(0, 1, 1), *rows]).T
    expected = f1_score(right.repeat(times), predicted.repeat(times), average="macro")
    assert metrics.MACRO_F1.score(np.stack([right, predicted], 1), times) == pytest.approx(expected)


def hits(right, total):
    return [[int(number < right), 1] for number in range(total)]


def test_an_accuracys_interval_is_the_binomial_one():
    estimate, margin = resample(metrics.ACCURACY, [hits(700, 1000)], 0).estimate, 1.96 * (0.7 * 0.3 / 1000) ** 0.5
    assert estimate.value == 0.7
    assert (estimate.low, estimate.high) == pytest.approx((0.7 - margin, 0.7 + margin), abs=0.004)


def test_a_steady_gap_shows_although_the_intervals_overlap():
    better, worse = (resample(metrics.ACCURACY, [hits(right, 1000)], n) for n, right in enumerate([515, 500]))
    assert worse.estimate.high > better.estimate.low
    assert worse.minus(better).value == pytest.approx(-0.015)
    assert worse.minus(better).high < 0


def test_seeds_that_disagree_widen_the_interval():
    estimate = resample(metrics.ACCURACY, [hits(right, 1000) for right in (300, 500, 700)], 0).estimate
    assert estimate.value == pytest.approx(0.5)
    assert estimate.low < 0.4 < 0.6 < estimate.high


@quick
@given(st.floats(-1e7, 1e7), st.floats(0, 1e7))
def test_ticks_cover_the_data(low, spread):
    marks, slack = ticks(low, low + spread), 1e-5 * max(abs(low), spread, 1)
    assert 2 <= len(marks) <= 8
    assert marks[0] - slack <= low and low + spread <= marks[-1] + slack
    assert all(a < b for a, b in pairwise(marks))


@quick
@given(st.lists(st.integers(1, 60), min_size=1, max_size=40), st.integers(1, 20))
def test_every_input_is_in_the_one_group_that_its_length_names(lengths, copies):
    lengths = lengths * copies
    parts = by_length(["a " * length for length in lengths], {"m": [[length] for length in lengths]}, "m").parts
    assert sorted(length for rows in parts.values() for [length] in rows) == sorted(lengths)
    for name, rows in parts.items():
        assert [int(name.split("–")[end]) for end in (0, -1)] == [min(rows)[0], max(rows)[0]]
