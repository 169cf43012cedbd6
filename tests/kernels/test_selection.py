import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from heedful.kernels.program import Program
from heedful.kernels.quantising import padded
from heedful.kernels.selection import select_best
from heedful.kernels.step import ROWS, Buffer


@given(width=st.integers(1, 3000), count=st.integers(1, 100), levels=st.integers(1, 5000), normalises=st.booleans())
def test_equals_a_stable_sort(width, count, levels, normalises):
    count, x = min(count, width), np.full((3, padded(width)), -np.inf, np.float32)
    x[:, :width] = np.random.default_rng(levels).integers(0, levels, (3, width)) / 16 - 40  # few levels, many ties
    source, scores, ids = Buffer(x[0].nbytes), np.empty((3, count), np.float32), np.empty((3, count), np.int64)
    step = select_best(
        rows=ROWS, width=x.shape[1], x=source, count=count, out=scores, out_ids=ids, normalises=normalises
    )
    Program([step], source, None).run(x, {})

    assert np.array_equal(ids, np.argsort(-x, kind="stable")[:, :count])
    exact = torch.from_numpy(x).double().log_softmax(-1).numpy() if normalises else x
    np.testing.assert_allclose(scores, np.take_along_axis(exact, ids, 1), atol=2e-5, rtol=1e-6)
