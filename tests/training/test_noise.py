import numpy as np
import pytest
import torch
from corpora import TINY, examples

import heedful
from heedful.blocks.config import StackConfig
from heedful.blocks.context import Context
from heedful.blocks.inputs import Inputs
from heedful.blocks.layout import Layout
from heedful.training.noise import add_noise


def test_the_share_of_tokens_is_replaced_only_while_learning():
    torch.manual_seed(0)
    inputs = Inputs(
        StackConfig(vocabulary=4000, width=8, heads=1, head_width=8, hidden=8, layers=1, context=4000), "decoder"
    )
    ids, context = np.arange(4000), Context(Layout.of([4000]))
    clean = inputs.embed(ids, context)
    [noisy] = add_noise(inputs)
    noisy.share = 0.2
    assert (inputs.train().embed(ids, context) != clean).any(1).float().mean() == pytest.approx(0.2, abs=0.03)
    assert torch.equal(inputs.eval().embed(ids, context), clean)
    assert np.array_equal(ids, np.arange(4000))


def test_noise_changes_what_is_learnt_and_leaves_the_saved_model_plain():
    plain, noisy, again = (
        heedful.train("generate", examples("generate"), steps=5, quiet=True, config=TINY | {"token_noise": share})
        for share in (0, 0.3, 0.3)
    )
    losses = [model.training["loss"] for model in (plain, noisy, again)]
    assert losses[0] != losses[1] == losses[2]
    assert type(noisy.network.inputs) is Inputs
