from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from scipy.special import expit, softmax
from sklearn.metrics import f1_score, log_loss
from tiny import LABELLERS, random_network

from heedful.checkpoints.checkpoint import Checkpoint
from heedful.tasks.calibration import Calibration, calibration_error
from heedful.tasks.labelling import Scored
from heedful.tasks.minimising import minimised


def calibrated(checkpoint, scored):
    return Calibration.of(checkpoint, scored).apply(checkpoint)


def model(**changes):
    return replace(Checkpoint("classify", random_network(LABELLERS["mean"]), None, None, tuple("abcd")), **changes)


@pytest.mark.parametrize("temperature", [0.3, 1, 4])
def test_the_temperature_is_the_likeliest_and_goes_into_the_head(temperature):
    draw = np.random.default_rng(0)
    true = draw.normal(0, 2, (5000, 4))
    targets, scores = (true + draw.gumbel(size=true.shape)).argmax(1), (true * temperature).astype(np.float32)
    before = model()
    after = calibrated(before, Scored(scores, targets))
    record = after.training["calibration"]
    best = minimize_scalar(lambda t: log_loss(targets, softmax(scores.astype(float) / t, 1)), bounds=(0.1, 9)).x
    assert record["temperature"] == pytest.approx(best, rel=0.01)
    assert record["error_after"] < 0.03 and (temperature == 1 or record["error_before"] > 0.15)
    torch.testing.assert_close(after.network.head.out.weight * record["temperature"], before.network.head.out.weight)


def test_a_few_right_answers_do_not_make_a_model_certain():
    scored = Scored(np.eye(4, dtype=np.float32), np.arange(4))
    assert 0.5 < calibrated(model(), scored).training["calibration"]["temperature"] < 1


@pytest.mark.parametrize("margin", [1, 15])
@pytest.mark.parametrize("count", [40, 1000])
def test_examples_that_are_all_right_allow_only_the_certainty_that_their_number_supports(count, margin):
    targets = np.arange(count) % 4
    scores = margin * np.eye(4, dtype=np.float32)[targets]
    adjusted = Calibration.of(model(), Scored(scores, targets)).adjust(scores)
    assert 0.1 / count < 1 - softmax(adjusted.astype(float), 1).max() < 5 / count


def test_thresholds_raise_f1_on_new_examples_and_rare_labels_share_one():
    true = np.random.default_rng(0).normal([-2, -2, -8, -8], 1.5, (6000, 4))
    targets, scores = np.random.default_rng(1).random(true.shape) < expit(true), true.astype(np.float32)
    thresholds = calibrated(model(thresholds=(0.5,) * 4), Scored(scores[:3000], targets[:3000])).thresholds
    chosen, halves = (f1_score(targets[3000:], expit(true[3000:]) >= t, average="micro") for t in (thresholds, 0.5))
    assert chosen > halves + 0.05
    assert thresholds[2] == thresholds[3]


def test_the_error_is_the_gap_between_scores_and_outcomes():
    sure, right = np.array([0.9] * 10 + [0.5] * 10), np.array([True] * 6 + [False] * 4 + [True] * 7 + [False] * 3)
    assert calibration_error(sure, right) == pytest.approx((0.3 + 0.2) / 2)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.sampled_from([1e-2, 1, 100]))
def test_the_search_finds_least_squares_at_any_scale(seed, scale):
    generator = torch.Generator().manual_seed(seed)
    x, y = torch.randn(40, 5, generator=generator) * scale, torch.randn(40, 2, generator=generator)
    found = minimised(torch.zeros(5, 2), lambda weights: (x @ weights - y).square().sum(), 60)
    torch.testing.assert_close(x @ found, x @ torch.linalg.lstsq(x, y).solution, atol=0.02, rtol=0)
