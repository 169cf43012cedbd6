from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from heedful.tasks.catalogue import TASKS
from heedful.training.batches import Batches
from heedful.training.budget import Budget
from heedful.training.sizing import Workload, scratch_settings

lengths = st.lists(st.integers(1, 900), min_size=1, max_size=80).map(lambda values: np.array(values)[:, None])


@given(lengths, st.integers(1, 2000), st.integers(0, 5))
def test_an_epoch_holds_every_row_once_and_no_empty_batch(sizes, tokens, number):
    batches = Batches(sizes, tokens, seed=0)
    epoch = batches.epoch(number)
    assert len(epoch) == batches.per_epoch
    assert all(len(batch) for batch in epoch)
    assert sorted(np.concatenate(epoch)) == list(range(len(sizes)))


@given(lengths, st.integers(0, 50))
def test_batches_can_begin_at_any_step(sizes, step):
    batches = Batches(sizes, 1000, seed=3)
    whole, later = islice(batches.after(0), step, step + 20), islice(batches.after(step), 20)
    assert [batch.tolist() for batch in whole] == [batch.tolist() for batch in later]


@pytest.mark.parametrize(
    ("text", "seconds"), [("90s", 90), ("5m", 300), ("2h", 7200), ("1.5 MIN", 90), ("1h30m", 5400)]
)
def test_times(text, seconds):
    assert Budget.of(text, None, None).seconds == seconds


def width(characters, seconds):
    work = Workload(characters, Budget(seconds), speed=8e10)
    return scratch_settings(TASKS["translate"].habits, work, {}, lambda settings: 80 * settings["width"] ** 2)["width"]


def test_a_network_grows_only_with_both_time_and_data():
    assert width(10**8, 60) < width(10**8, 3600)
    assert width(10**4, 60) == width(10**4, 3600)


def test_rows_come_as_often_as_they_are_to_be_visited():
    visits = np.random.default_rng(0).uniform(0.3, 3, 50)
    batches = Batches(np.full((50, 1), 10), 100, 0, visits)
    seen = np.bincount(np.concatenate([rows for number in range(9) for rows in batches.epoch(number)]))
    assert np.abs(seen - 9 * visits).max() < 1
