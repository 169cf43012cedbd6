import itertools
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny import GENERATORS, MODERN, TRANSLATORS, WRITERS, random_network, random_rows

from heedful.blocks.tokens import Tokens
from heedful.checkpoints.checkpoint import Decoding
from heedful.errors import HeedfulError
from heedful.inference import rows
from heedful.inference.int8.copy import int8_copy
from heedful.inference.request import Request
from heedful.inference.scheduler import Scheduler, decode

GREEDY = Decoding(temperature=0, max_tokens=10)
SETTINGS = [
    GREEDY,
    Decoding(max_tokens=12, min_tokens=3),
    Decoding(max_tokens=7, temperature=1.3, top_k=0, top_p=0.8),
    replace(GREEDY, beam=3, max_tokens=9),
    replace(GREEDY, beam=3, max_tokens=5, beam_margin=0.3),
    replace(GREEDY, beam=2, no_repeat_ngram=2, forced_first=7, forced_last=1, banned=(0,)),
    replace(GREEDY, repetition_penalty=1.5),
]


def network_that_ends(config):
    """A tenth of the vocabulary ends an output, so that lengths differ."""
    return random_network(replace(config, ends=tuple(range(1, 300, 10))))


def request_for(name, tokens, decoding, **options):
    if name in TRANSLATORS:
        return Request(decoding, [0], tokens, **options)
    return Request(decoding, tokens, **options)


def alone(network, request):
    return decode(network, [request])[0]


@torch.no_grad()
def log_probabilities(network, tokens, source=None):
    states = network(Tokens.of([tokens]), None if source is None else Tokens.of([source]))
    return network.head(states).log_softmax(-1)


@pytest.mark.parametrize("name", WRITERS)
def test_greedy_search_takes_the_best_token_of_an_uncached_pass(name):
    network = random_network(WRITERS[name])
    request = request_for(name, random_rows([6])[0], replace(GREEDY, min_tokens=10))
    tokens = list(request.prompt)
    for _ in range(10):
        scores = log_probabilities(network, tokens, request.source)[-1]
        scores[1] = -torch.inf
        tokens.append(int(scores.argmax()))
    assert alone(network, request) == (request, tokens[len(request.prompt) :], "length")


@pytest.mark.parametrize("name", WRITERS)
def test_joining_in_mid_flight_changes_no_result(name):
    network = network_that_ends(WRITERS[name])
    inputs = random_rows([3, 9, 1, 14, 5, 2, 7] * 2)
    requests = [request_for(name, row, decoding, seed=5) for row, decoding in zip(inputs, SETTINGS * 2, strict=True)]
    scheduler, outputs = Scheduler(network, rows=9), []
    for request in requests:
        scheduler.submit(request)
        outputs += scheduler.step()
    while scheduler.busy:
        outputs += scheduler.step()
    assert sorted(outputs, key=lambda output: requests.index(output.request)) == [alone(network, r) for r in requests]


@settings(max_examples=25)
@given(st.lists(st.tuples(st.sampled_from(["submit", "submit", "step", "cancel"]), st.integers(0, 99)), max_size=25))
def test_any_order_of_submitting_and_cancelling_leaves_the_others_alone(actions):
    network = network_that_ends(TRANSLATORS["transformer"])
    scheduler, requests, cancelled, outputs = Scheduler(network, rows=7), [], set(), {}
    scheduler.tokens = scheduler.free_tokens = 120
    for action, number in [*actions, *[("step", 0)] * 200]:
        if action == "submit":
            requests.append(Request(SETTINGS[number % 7], [0], random_rows([1 + number % 11], number)[0], seed=1))
            scheduler.submit(requests[-1])
        elif action == "cancel" and requests:
            scheduler.cancel(request := requests[number % len(requests)])
            cancelled |= {request} - outputs.keys()
        else:
            outputs |= {output.request: output for output in scheduler.step()}
        assert scheduler.free_rows >= 0 and scheduler.free_tokens >= 0
    assert (scheduler.busy, scheduler.free_rows, scheduler.free_tokens) == (False, 7, 120)
    assert outputs == {request: alone(network, request) for request in requests if request not in cancelled}


@pytest.mark.parametrize("length_penalty", [0, 1, 2, -0.5])
@pytest.mark.parametrize("seed", range(3))
def test_a_beam_wide_enough_finds_the_best_of_all_outputs(length_penalty, seed):
    network = random_network(replace(GENERATORS["decoder"], decoder=replace(MODERN, vocabulary=4)), seed)
    bodies = [body for length in range(4) for body in itertools.product([0, 2, 3], repeat=length)]
    endings = [(*body, last) for body in bodies for last in (range(4) if len(body) == 3 else [1])]

    def score(tokens):
        return (
            log_probabilities(network, [2, *tokens])[range(len(tokens)), tokens].sum() / len(tokens) ** length_penalty
        )

    best = [token for token in max(endings, key=score) if token != 1]
    decoding = Decoding(beam=128, max_tokens=4, length_penalty=length_penalty)
    assert alone(network, Request(decoding, [2])).tokens == best


@pytest.mark.parametrize("seed", range(5))
def test_a_wide_margin_changes_nothing_and_a_narrow_one_is_greedy(seed):
    network, source = network_that_ends(TRANSLATORS["transformer"]), random_rows([6], seed)[0]

    def tokens(decoding, **changes):
        return alone(network, Request(replace(decoding, **changes), [0], source)).tokens

    assert tokens(GREEDY, beam=4, beam_margin=100) == tokens(GREEDY, beam=4)
    assert tokens(GREEDY, min_tokens=10, beam=4, beam_margin=1e-4) == tokens(GREEDY, min_tokens=10)


def test_a_lost_search_ends_with_its_leading_beam_and_leaves_the_others_alone():
    network, decoding = (
        random_network(TRANSLATORS["transformer"]),
        replace(GREEDY, beam=3, min_tokens=30, max_tokens=30),
    )
    plain = Request(decoding, [0], [5, 6, 7])
    hopeful, lost = (replace(plain, is_lost=lambda tokens, most=most: len(tokens) > most) for most in (99, 10))
    kept, given_up = decode(network, [hopeful, lost])
    assert kept.tokens == alone(network, plain).tokens
    assert given_up.tokens == alone(network, replace(plain, decoding=replace(decoding, max_tokens=15))).tokens


@pytest.mark.parametrize("changes", [{"temperature": 1e-6}, {"temperature": 1e-320}, {"top_k": 1}, {"top_p": 0}])
def test_the_narrowest_sampling_is_greedy(changes):
    network = random_network(GENERATORS["decoder-llama"])
    narrow = replace(GREEDY, **{"temperature": 1.0} | changes)
    assert alone(network, Request(narrow, [5, 6])).tokens == alone(network, Request(GREEDY, [5, 6])).tokens


@pytest.mark.parametrize(("temperature", "top_k", "top_p"), [(1, 0, 1), (0.5, 4, 1), (2, 0, 0.7), (1.5, 5, 0.8)])
def test_samples_follow_the_distribution(temperature, top_k, top_p):
    network = random_network(replace(GENERATORS["decoder"], decoder=replace(MODERN, vocabulary=8), ends=()))
    expected = (log_probabilities(network, [3])[0] / temperature).softmax(-1).numpy()
    order = expected.argsort()[::-1]
    expected[order[top_k or 8 :]] = 0
    shares = expected[order] / expected.sum()
    expected[order[shares.cumsum() - shares >= top_p]] = 0
    expected /= expected.sum()

    decoding, draws = Decoding(temperature=temperature, top_k=top_k, top_p=top_p, max_tokens=1), 4000
    counts = Counter(o.tokens[0] for o in decode(network, [Request(decoding, [3], seed=seed) for seed in range(draws)]))
    observed = np.array([counts[token] for token in range(8)]) / draws
    assert (abs(observed - expected) <= 4 * np.sqrt(expected * (1 - expected) / draws)).all()


def test_without_a_seed_every_request_differs():
    network = random_network(GENERATORS["decoder-llama"])
    outputs = decode(network, [Request(Decoding(temperature=2, min_tokens=20, max_tokens=20), [4]) for _ in range(4)])
    assert len({tuple(output.tokens) for output in outputs}) == 4


@pytest.mark.parametrize("beam", [1, 3])
def test_a_listener_hears_the_output_and_can_stop_it(beam):
    network, heard = random_network(GENERATORS["decoder-llama"]), []
    decoding = replace(GREEDY, beam=beam, min_tokens=10)
    output = alone(network, Request(decoding, [4], listener=lambda token: heard.append(token) or len(heard) == 4))
    assert output.tokens == heard == alone(network, Request(decoding, [4])).tokens[:4]
    assert output.finish_reason == "stop"


@pytest.mark.parametrize("before", [(), (2,)])
@pytest.mark.parametrize("prompt_length", [3, 16, 41])
def test_past_the_context_the_window_slides(prompt_length, before):
    config = GENERATORS["decoder-llama"]
    network = random_network(replace(config, decoder=replace(config.decoder, context=16), ends=(), before=before))
    tokens = [*before, *random_rows([prompt_length])[0]]
    output = alone(network, Request(replace(GREEDY, max_tokens=30), tokens.copy()))
    for _ in range(30):
        start = next(start for start in itertools.count(0, 4) if len(tokens) - start <= 16)
        tokens.append(int(log_probabilities(network, [*before, *tokens[start + len(before) :]])[-1].argmax()))
    assert output.tokens == tokens[-30:]


@pytest.mark.parametrize("context", [3, 4, 9])
@pytest.mark.parametrize("beam", [1, 2])
def test_sliding_does_not_change_a_window_network(context, beam):
    config = replace(GENERATORS["window"], ends=())
    short = replace(config, decoder=replace(config.decoder, context=context))
    request = Request(Decoding(max_tokens=40, beam=beam), random_rows([11])[0], seed=3)
    assert alone(random_network(short), request) == alone(random_network(config), request)


@pytest.mark.parametrize("name", GENERATORS)
def test_reading_a_prompt_in_parts_changes_nothing(name, monkeypatch):
    network = random_network(WRITERS[name])
    inputs = random_rows([30, 2, 8, 17, 4, 9, 25])
    requests = [Request(decoding, row, seed=0) for row, decoding in zip(inputs, SETTINGS, strict=True)]
    whole = decode(network, requests)
    monkeypatch.setattr(rows, "LONGEST_READ", 4)
    assert decode(network, requests) == whole


def test_on_int8_a_prompt_read_in_parts_gives_the_same_alone_and_in_a_batch(monkeypatch):
    network = int8_copy(random_network(GENERATORS["decoder-llama"]))
    inputs = random_rows([30, 2, 8, 17, 4, 9, 25])
    requests = [Request(decoding, row, seed=0) for row, decoding in zip(inputs, SETTINGS, strict=True)]
    monkeypatch.setattr(rows, "LONGEST_READ", 4)
    assert decode(network, requests) == [alone(network, request) for request in requests]


@pytest.mark.parametrize("name", TRANSLATORS)
def test_a_translator_writes_up_to_its_context(name):
    config = replace(WRITERS[name], ends=())
    source = random_rows([config.input_limit])[0]
    output = alone(random_network(config), Request(replace(GREEDY, max_tokens=1000), [0], source))
    assert (len(output.tokens), output.finish_reason) == (config.output_limit, "length")


def test_a_request_for_no_tokens_gets_none():
    assert alone(random_network(GENERATORS["decoder"]), Request(Decoding(max_tokens=0), [4]))[1:] == ([], "length")


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (Request(Decoding(beam=0), [0]), "beam"),
        (Request(Decoding(beam=2.5), [0]), "beam"),
        (Request(Decoding(temperature=-1), [0]), "temperature"),
        (Request(Decoding(temperature=float("nan")), [0]), "temperature"),
        (Request(Decoding(top_p=1.5), [0]), "top_p"),
        (Request(Decoding(top_k=-1), [0]), "top_k"),
        (Request(Decoding(max_tokens=-1), [0]), "max_tokens"),
        (Request(Decoding(max_tokens="9"), [0]), "max_tokens"),
        (Request(Decoding(repetition_penalty=0), [0]), "repetition_penalty"),
        (Request(Decoding(banned=(300,)), [0]), "token 300"),
        (Request(GREEDY, [0], seed=0.5), "seed"),
        (Request(GREEDY, []), "at least one token"),
        (Request(GREEDY, [0], [-1]), "token -1"),
        (Request(GREEDY, [0], [5] * 96), "96 tokens, and this model reads at most 95"),
    ],
)
def test_a_bad_request_is_refused_when_submitted(request_, message):
    scheduler = Scheduler(random_network(TRANSLATORS["transformer"]))
    with pytest.raises(HeedfulError, match=message):
        scheduler.submit(request_)
    assert not scheduler.busy
