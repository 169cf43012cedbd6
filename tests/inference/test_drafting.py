from dataclasses import replace

import numpy as np
import pytest
from tiny import GENERATORS, TRANSLATORS, WRITERS, random_network, random_rows

from heedful.checkpoints.checkpoint import Decoding
from heedful.inference import drafting
from heedful.inference.int8.copy import int8_copy
from heedful.inference.pace import Pace
from heedful.inference.repeats import GAP, Repeats
from heedful.inference.request import Request
from heedful.inference.scheduler import Scheduler, decode

SETTINGS = [
    Decoding(temperature=0, max_tokens=60),
    Decoding(temperature=0.7, top_k=3, top_p=0.9, max_tokens=60, min_tokens=20),
    Decoding(temperature=0, no_repeat_ngram=5, repetition_penalty=1.05, forced_last=1, max_tokens=45),
]


@pytest.fixture
def eager(monkeypatch):
    """Drafts for tiny networks too, and as many as possible, whatever they cost."""
    monkeypatch.setattr(drafting, "FEWEST_WEIGHTS", 0)
    monkeypatch.setattr(drafting, "MOST_SAMPLED", 16)
    monkeypatch.setattr(Pace, "note", lambda *_: None)


def run(network, requests, drafts):
    """The outputs and the number of steps. Requests join one by one."""
    network.exact_steps = drafts
    scheduler, waiting, outputs, steps = Scheduler(network), list(requests), {}, 0
    while waiting or scheduler.busy:
        if waiting and steps % 7 == 0:
            scheduler.submit(waiting.pop())
        outputs |= {output.request: output for output in scheduler.step()}
        steps += 1
    return [outputs[request] for request in requests], steps


@pytest.mark.parametrize("name", WRITERS)
def test_drafts_save_steps_and_change_nothing(name, eager):
    config = WRITERS[name]
    if name in GENERATORS:  # short enough to slide
        config = replace(config, decoder=replace(config.decoder, context=32))
    network, saved = int8_copy(random_network(config)), 0
    for decoding in SETTINGS:
        inputs = [([0], row * 2) if name in TRANSLATORS else (row * 2, None) for row in random_rows([3, 9, 1])]
        requests = [Request(decoding, *pair, seed=2) for pair in inputs]
        (drafted, fewer), (plain, steps) = run(network, requests, True), run(network, requests, False)
        assert drafted == plain == [decode(network, [request])[0] for request in requests]
        saved += steps - fewer
    assert saved > 0


def test_a_search_with_drafts_shares_a_batch_with_others(eager):
    network = int8_copy(random_network(GENERATORS["decoder"]))
    settings = [replace(SETTINGS[0], beam=2, max_tokens=5), SETTINGS[1], SETTINGS[0], SETTINGS[0]]
    requests = [Request(decoding, [7, 8, 7, 8, 7], seed=0) for decoding in settings]
    assert run(network, requests, True)[0] == run(network, requests, False)[0]


@pytest.mark.parametrize("stop_at", [1, 17, 18, 40])
def test_a_listener_stops_in_the_middle_of_a_draft(eager, stop_at):
    network, heard = int8_copy(random_network(replace(GENERATORS["decoder"], ends=()))), []
    request = Request(SETTINGS[0], [7], listener=lambda token: heard.append(token) or len(heard) == stop_at)
    (output,), _ = run(network, [request], True)
    assert output.tokens == heard == run(network, [Request(SETTINGS[0], [7])], False)[0][0].tokens[:stop_at]


@pytest.mark.parametrize(("power", "pays"), [(0.1, True), (1.2, False)])
def test_drafting_goes_on_only_where_it_pays(monkeypatch, power, pays):
    """On a made-up clock, a step takes its number of tokens to some power."""
    network, sizes = int8_copy(random_network(replace(GENERATORS["decoder"], ends=()))), []
    step = network.step
    monkeypatch.setattr(drafting, "FEWEST_WEIGHTS", 0)
    monkeypatch.setattr(network, "step", lambda cache, ids, *rest: sizes.append(len(ids)) or step(cache, ids, *rest))
    monkeypatch.setattr(drafting, "perf_counter", lambda: float(np.power(sizes, power).sum()))
    for seed in range(20):
        decode(network, [Request(Decoding(max_tokens=90, top_k=2), [7], seed=seed)])
    assert (np.mean(sizes[-200:]) > 1.05) == pays


def test_the_longest_ending_is_continued_round_and_round():
    repeats = Repeats([5, 6])
    repeats.extend([1, 2, 3, 9, 2, 4, 1, 2])
    assert [pair for pair, _ in zip(repeats.continuation(), range(7), strict=False)] == list(
        zip([3, 9, 2, 4, 1, 2, 3], range(2, 9), strict=True)
    )
    repeats.extend([5])
    assert [token for (token, _), _ in zip(repeats.continuation(), range(2), strict=False)] == [6, GAP]
    repeats.extend([8])
    assert list(repeats.continuation()) == [] and repeats.length == 10
