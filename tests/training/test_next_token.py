import numpy as np
import pytest
import torch
import torch.nn.functional as F

from heedful.blocks.leaves import Embedding
from heedful.blocks.readouts import VocabularyHead
from heedful.tasks.next_token import token_scores, training_loss


def make(vocabulary, tokens, dtype):
    torch.manual_seed(0)
    head = VocabularyHead(Embedding(vocabulary, 24, 0.4), bias=True, scale=0.5).to(dtype)
    torch.nn.init.normal_(head.bias)
    states = torch.randn(tokens, 24).to(dtype).requires_grad_()
    return head, states, np.random.default_rng(0).integers(vocabulary, size=tokens)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-6), (torch.float32, 1e-4), (torch.bfloat16, 2e-2)])
@pytest.mark.parametrize(("vocabulary", "tokens", "smoothing"), [(7, 1, 0), (64, 50, 0.1), (4001, 1300, 0.1)])
def test_the_loss_and_its_gradients_are_the_cross_entropys(dtype, tolerance, vocabulary, tokens, smoothing):
    head, states, targets = make(vocabulary, tokens, dtype)
    inputs = states, head.table.weight, head.bias
    loss = training_loss(head, states, targets, smoothing)
    logits = F.linear(states.double() * 0.5, head.table.weight.double(), head.bias.double())
    assert loss.item() == pytest.approx(F.cross_entropy(logits, torch.tensor(targets)).item(), rel=tolerance)
    smoothed = F.cross_entropy(logits, torch.tensor(targets), label_smoothing=smoothing)
    for found, expected in zip(*(torch.autograd.grad(3 * x, inputs) for x in (loss, smoothed)), strict=True):
        assert (found - expected).norm() < tolerance * expected.norm()


def test_a_target_outside_the_vocabulary_is_refused():
    head, states, _ = make(7, 2, torch.float32)
    with pytest.raises(IndexError):
        training_loss(head, states, np.array([0, 7]), 0)


def test_token_scores():
    head, states, targets = make(7, 50, torch.float32)
    losses, hits = token_scores(head, states, targets, 7)
    torch.testing.assert_close(losses, F.cross_entropy(head(states), torch.tensor(targets), reduction="none"))
    assert hits.tolist() == (head(states).argmax(1).numpy() == targets).tolist()
