import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import make_classification, make_multilabel_classification
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.multiclass import OneVsRestClassifier

from heedful.tasks.labelling import Scored
from heedful.training.head_fit import fit_head


def scores(x, targets, labels, new):
    matrix, bias = fit_head(Scored(x.astype(np.float32), targets), labels)
    return new @ matrix.numpy().T + bias.numpy()


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(("count", "noise"), [(60, 0.0), (300, 0.3), (2000, 0.0)])
def test_the_fit_is_as_good_as_a_cross_validated_one(count, noise):
    shape = {"n_informative": 20, "n_classes": 4, "n_clusters_per_class": 1, "class_sep": 2}
    x, y = make_classification(count + 2000, 64, flip_y=noise, shift=5, random_state=0, **shape)
    theirs = (
        LogisticRegressionCV(Cs=6, cv=3, max_iter=500).fit(x[:count] - 5, y[:count]).score(x[count:] - 5, y[count:])
    )
    assert (scores(x[:count], y[:count], 4, x[count:]).argmax(1) == y[count:]).mean() > theirs - 0.04


def test_several_labels_are_fitted_each_on_its_own():
    x, y = make_multilabel_classification(1500, 40, n_classes=5, length=200, random_state=0)
    theirs = OneVsRestClassifier(LogisticRegression(max_iter=500)).fit(x[:1000], y[:1000]).predict(x[1000:])
    ours = scores(x[:1000], y[:1000].astype(bool), 5, x[1000:]) > 0
    assert (ours == y[1000:]).mean() > (theirs == y[1000:]).mean() - 0.01


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(1, 12), st.sampled_from([0, 1e-4, 1, 1e4]), st.integers(1, 3))
def test_any_states_give_a_finite_head_that_never_prefers_an_unseen_label(count, spread, seen):
    x = 3 + spread * np.random.default_rng(count).normal(size=(count, 8))
    result = scores(x, np.arange(count) % seen, 4, x)
    assert np.isfinite(result).all() and (result.argmax(1) < seen).all()
