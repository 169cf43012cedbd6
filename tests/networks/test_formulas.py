"""Each architecture against its formula, written again in NumPy."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from tiny import random_network

import heedful
from heedful.blocks.attend import Reach, attend
from heedful.blocks.layout import Layout
from heedful.blocks.probe import Probe, Site
from heedful.blocks.tokens import Tokens
from heedful.networks.architectures import ARCHITECTURES, TEXTBOOK, Shape, Vocabulary

START, END, CLS = 0, 1, 2
WIDTH, HEADS = 8, 2
SHAPE = Shape(WIDTH, HEADS, hidden=12, encoder_layers=2, decoder_layers=2, context=16, dropout=0, window=3, **TEXTBOOK)
WORDS, TARGET = [5, 9, 3, 14, 7, 11], [START, 6, 13, 4]
either_positions = pytest.mark.parametrize("positions", ["sinusoidal", "learned"])


def textbook(task, name, target_size=None, **changes):
    """A network of the textbook preset with random weights, and those weights in NumPy."""
    config = ARCHITECTURES[task][name].configure(
        replace(SHAPE, **changes), Vocabulary(20, target_size, 4, START, END, CLS)
    )
    network = random_network(config).double()
    return network, {key: value.numpy() for key, value in network.state_dict().items()}


@torch.no_grad()
def run(network, *rows, probe=None):
    result = network(*(Tokens.of([row]) for row in rows), probe=probe)
    return (network.head(result) if network.config.decoder else result).numpy()


def assert_same(actual, expected):
    assert actual.shape == expected.shape
    assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)


def softmax(z):
    e = np.exp(z - z.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def linear(w, name, x):
    return x @ w[f"{name}.weight"].T + w.get(f"{name}.bias", 0)


def attention(q, k, v, causal=False):
    mask = np.triu(np.full((len(q), len(k)), -np.inf), 1) if causal else 0
    return softmax(q @ k.T / np.sqrt(k.shape[1]) + mask) @ v


def heads(q, k, v, causal=False):
    return np.hstack([attention(*own, causal) for own in zip(*(np.hsplit(x, HEADS) for x in (q, k, v)), strict=True)])


def stack(w, name, e, causal=False, source=None, layers=2):
    for layer in (f"{name}.layers.{number}" for number in range(layers)):
        q, k, v = np.hsplit(linear(w, f"{layer}.attention.qkv", e), 3)
        e = e + linear(w, f"{layer}.attention.out", heads(q, k, v, causal))
        if source is not None:
            k, v = np.hsplit(linear(w, f"{layer}.cross.key_value", source), 2)
            e = e + linear(w, f"{layer}.cross.out", heads(linear(w, f"{layer}.cross.query", e), k, v))
        e = e + linear(w, f"{layer}.mlp.down", np.maximum(linear(w, f"{layer}.mlp.up", e), 0))
    return e


def embeddings(w, name, ids):
    table = w[f"{name}.table.weight"]
    return table[ids] * np.sqrt(table.shape[1])


def with_positions(w, name, e):
    if f"{name}.positions.weight" in w:
        return e + w[f"{name}.positions.weight"][: len(e)]
    position, column = np.indices(e.shape)
    angle = position / 10_000 ** (column // 2 * 2 / e.shape[1])
    return e + np.where(column % 2 == 0, np.sin(angle), np.cos(angle))


def inputs(w, name, ids):
    return with_positions(w, name, embeddings(w, name, ids))


def encoder(w, ids, causal=False):
    return stack(w, "encoder.stack", inputs(w, "encoder.inputs", ids), causal)


def vocabulary_head(w, e):
    return e @ w["head.table.weight"].T + w["head.bias"]


def gru(w, name, h, x, c=None):
    """The g of the recurrent formulas."""
    drive = linear(w, f"{name}.from_input", x) + (0 if c is None else linear(w, f"{name}.from_message", c))
    (reset_x, keep_x, new_x), (reset_h, keep_h, new_h) = (
        np.split(drive, 3),
        np.split(linear(w, f"{name}.from_state", h), 3),
    )
    reset, keep = (1 / (1 + np.exp(-z)) for z in (reset_x + reset_h, keep_x + keep_h))
    return keep * h + (1 - keep) * np.tanh(new_x + reset * new_h)


@pytest.mark.parametrize(("queries", "keys", "causal"), [(6, 6, False), (6, 6, True), (4, 6, False)])
def test_attention(queries, keys, causal):
    q, k, v = (np.random.default_rng(seed).normal(size=(n, 4)) for seed, n in enumerate([queries, keys, keys]))
    reach = Reach(Layout.of([queries]), Layout.of([keys]), causal)
    message = attend(*(torch.tensor(x)[:, None] for x in (q, k, v)), reach, scale=4**-0.5)
    assert_same(message[:, 0].numpy(), attention(q, k, v, causal))


def test_the_softmax_of_four_scores():
    keys, values = torch.tensor([0.2, 0.1, 0.3, 2.0]).view(4, 1, 1), torch.eye(4)[:, None]
    keys, query = keys.expand(4, 1, 4), torch.tensor([[[1.0, 0, 0, 0]]])
    weights = attend(query, keys, values, Reach(Layout.of([1]), Layout.of([4])), scale=1)
    assert_allclose(weights.flatten(), [0.110, 0.100, 0.122, 0.668], atol=5e-4)


@either_positions
def test_generating_transformer(positions):
    network, w = textbook("generate", "transformer", positions=positions)
    assert_same(run(network, WORDS), vocabulary_head(w, stack(w, "stack", inputs(w, "inputs", WORDS), causal=True)))


def test_window():
    network, w = textbook("generate", "window")
    padded = [START, START, *WORDS]
    joined = np.stack([embeddings(w, "inputs", padded[place : place + 3]).ravel() for place in range(len(WORDS))])
    assert_same(run(network, WORDS), vocabulary_head(w, linear(w, "down", np.maximum(linear(w, "up", joined), 0))))


def test_a_window_sees_order_and_nothing_beyond_itself():
    network, _ = textbook("generate", "window")
    last = run(network, [5, 9, 3, 14, 7])[-1]
    assert_same(run(network, [12, 12, 12, 3, 14, 7])[-1], last)
    assert not np.allclose(run(network, [5, 9, 14, 3, 7])[-1], last, atol=0.01)


@either_positions
def test_tagger(positions):
    (network, w), probe = textbook("tag", "transformer", positions=positions), Probe()
    scores = run(network, WORDS, probe=probe)
    assert_same(scores, linear(w, "head.out", encoder(w, WORDS)))
    assert probe.records[Site("encoder", 2, "output", "states")][0].shape == (6, 8)
    assert scores.shape == (6, 4)


def test_mean():
    network, w = textbook("classify", "mean")
    assert_same(run(network, WORDS), linear(w, "head.out", encoder(w, WORDS).mean(0, keepdims=True)))


def test_cls():
    (network, w), probe = textbook("classify", "cls"), Probe()
    hidden = np.tanh(linear(w, "head.hidden", encoder(w, [CLS, *WORDS])[:1]))
    assert_same(run(network, WORDS, probe=probe), linear(w, "head.out", hidden))
    assert probe.records[Site("encoder", 1, "mlp", "states")][0].shape == (7, 8)
    assert probe.records[Site("encoder", 2, "readout", "states")][0].shape == (1, 8)


def test_the_labels_loss_trains_the_cls_row():
    network, _ = textbook("classify", "cls")
    torch.nn.functional.cross_entropy(network(Tokens.of([WORDS])), torch.tensor([1])).backward()
    assert network.encoder.inputs.table.weight.grad.any(1).nonzero().flatten().tolist() == sorted([CLS, *WORDS])


def test_classifying_decoder():
    network, w = textbook("classify", "decoder")
    assert_same(run(network, WORDS), linear(w, "head.out", encoder(w, [*WORDS, START], causal=True)[-1:]))


def test_translating_decoder():
    network, w = textbook("translate", "decoder")
    states = stack(w, "stack", inputs(w, "inputs", WORDS + TARGET), causal=True, layers=4)
    assert_same(run(network, TARGET, WORDS), vocabulary_head(w, states[len(WORDS) :]))


sides = pytest.mark.parametrize("sides", [{}, {"target_size": 17, "source_width": 12}], ids=["shared", "separate"])


@sides
@either_positions
def test_translating_transformer(sides, positions):
    (network, w), probe = textbook("translate", "transformer", positions=positions, **sides), Probe()
    states = stack(w, "stack", inputs(w, "inputs", TARGET), causal=True, source=encoder(w, [*WORDS[:5], END]))
    assert_same(run(network, TARGET, WORDS[:5], probe=probe), vocabulary_head(w, states))
    [weights] = probe.records[Site("decoder", 0, "cross", "weights")]
    assert weights.shape == (1, HEADS, 4, 6)
    assert_allclose(weights.sum(-1), 1)


@sides
@either_positions
@pytest.mark.parametrize("name", ["pooled-add", "pooled-concat", "pooled-prefix"])
def test_pooled(name, sides, positions):
    network, w = textbook("translate", name, positions=positions, **sides)
    c, e, projection = encoder(w, [*WORDS, END]).mean(0), embeddings(w, "inputs", TARGET), w["bridge.project.weight"].T
    x = {
        "pooled-add": lambda: with_positions(w, "inputs", e + c @ projection),
        "pooled-concat": lambda: with_positions(w, "inputs", np.hstack([e, np.tile(c, (len(e), 1))]) @ projection),
        "pooled-prefix": lambda: np.vstack([c @ projection, with_positions(w, "inputs", e)]),
    }[name]()
    assert_same(run(network, TARGET, WORDS), vocabulary_head(w, stack(w, "stack", x, causal=True)[-len(TARGET) :]))


@sides
@pytest.mark.parametrize("name", ["rnn", "rnn-attention"])
def test_recurrent(name, sides):
    network, w = textbook("translate", name, **sides)
    h, encoded, decoded = np.zeros(SHAPE.hidden), [], []
    for x in embeddings(w, "source_inputs", [*WORDS, END]):
        encoded.append(h := gru(w, "encoder", h, x))
    if name == "rnn-attention":
        h = np.tanh(linear(w, "start.0", h))
    for y in embeddings(w, "inputs", TARGET):
        c = softmax(np.array(encoded) @ h) @ np.array(encoded) if name == "rnn-attention" else None
        decoded.append(h := gru(w, "decoder", h, y, c))
    assert_same(run(network, TARGET, WORDS), vocabulary_head(w, linear(w, "out", np.array(decoded))))


NAMES = {"Asha": "आशा", "Ravi": "रवि", "Meera": "मीरा", "Kabir": "कबीर"}
EXAMPLES = {
    "generate": ["".join(f"{name} goes to school.\n" for name in NAMES) * 10],
    "tag": [([name, "goes"], ["PERSON", "OTHER"]) for name in NAMES],
    "classify": [(f"{name} {verb}", verb) for name in NAMES for verb in ("reads", "sings")],
    "translate": [(f"Hello {name}", f"नमस्ते {hindi}") for name, hindi in NAMES.items()],
}
SEPARATE = {"target_vocabulary": 300, "source_width": 48}


@pytest.mark.parametrize(
    ("task", "name", "settings"),
    [(task, name, {}) for task in ARCHITECTURES for name in ARCHITECTURES[task]]
    + [("translate", name, SEPARATE) for name in ARCHITECTURES["translate"] if name != "decoder"],
)
def test_every_architecture_learns_saves_loads_and_searches(task, name, settings, tmp_path):
    examples = EXAMPLES[task]
    config = {"width": 32, "context": 32, "dropout": 0.0, "validations": 1} | settings
    options = {"arch": name, "steps": 60, "config": config, "precision": "float32", "quiet": True}
    heedful.train(task, examples, valid=examples, output=tmp_path, **options)
    model = heedful.load(tmp_path, precision="float32")
    if task == "generate":
        assert model.generate("Asha goes to school.\nRavi", max_tokens=4, temperature=0).text == " goes to school."
        samples = [model.generate("Asha", max_tokens=8, temperature=5, seed=seed).text for seed in (1, 1, 2)]
        assert samples[0] == samples[1] != samples[2]
    elif task == "translate":
        sources, targets = map(list, zip(*examples, strict=True))
        for beam in (1, 3):
            assert [result.text for result in model.translate(sources, beam=beam)] == targets
    else:
        assert model.evaluate(examples)["f1" if task == "tag" else "accuracy"] == 1
