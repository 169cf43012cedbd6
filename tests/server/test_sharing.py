"""Clients share batches, and do each other no harm. Steps are counted, not timed."""

import asyncio
import json
import socket
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import httpx
import pytest

from heedful import HeedfulError, Model
from heedful.inference.scheduler import Scheduler
from heedful.server.labelling import LabellingEngine
from heedful.server.service import MOST_SCORED, SIDE_THREADS
from heedful.tasks.generate import predict
from heedful.tasks.generate.chances import chances

SHORT = {"prompt": "Raghav", "max_tokens": 4, "seed": 0}
LONG = {"prompt": "Raghav", "max_tokens": 250, "seed": 0}


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@contextmanager
def asking(server, path, body):
    """A client that reads nothing, and leaves at the end of the block."""
    address, content = urlsplit(server.url), json.dumps(body).encode()
    with socket.create_connection((address.hostname, address.port)) as connection:
        head = f"POST {path} HTTP/1.1\r\nHost: {address.netloc}\r\nContent-Length: {len(content)}\r\n"
        connection.sendall(head.encode() + b"Content-Type: application/json\r\n\r\n" + content)
        yield


class Gate:
    """Holds the worker before each call of a method, until the test lets it through."""

    def __init__(self, monkeypatch, owner, name):
        self.calls, self.allowed, method = [], 0, getattr(owner, name)

        def held(*arguments, **options):
            self.calls.append(arguments)
            wait_until(lambda: len(self.calls) <= self.allowed)
            return method(*arguments, **options)

        monkeypatch.setattr(owner, name, held)

    def reach(self, call):
        self.allowed = call - 1
        wait_until(lambda: len(self.calls) == call)

    def open(self):
        self.allowed = float("inf")


@pytest.fixture
def gate(monkeypatch):
    gates = []
    yield lambda owner, name: gates.append(Gate(monkeypatch, owner, name)) or gates[-1]
    for each in gates:
        each.open()


def test_the_answer_under_load_is_the_answer_alone(server):
    texts = [" ".join(["Raghav goes to school.", "Delhi", "राघव"][: 1 + n % 3] * (1 + n)) for n in range(8)]
    asked = [("/v1/completions", {"prompt": text, "seed": n, "temperature": n % 3 / 2}) for n, text in enumerate(texts)]
    extremes = [{"top_k": 10**6}, {"top_k": 0, "top_p": 0}, {"temperature": 1e308}, {"temperature": 1e-29}]
    extremes += [{"max_tokens": 0}, {"logprobs": 20, "echo": True}, {"seed": 2**63 - 1, "n": 2}]
    asked += [("/v1/completions", SHORT | fields) for fields in extremes]
    asked += [("/translate", {"q": text, "target": "hi"}) for text in texts]
    asked += [(f"/models/{name}", {"inputs": text}) for name in ("names", "team/topics") for text in texts]
    asked += [("/models/names", {"inputs": "Raghav goes home. " * 500}), ("/v1/completions", SHORT | {"n": 100})]

    def content(answer):
        found = answer.raise_for_status().json()
        return found.get("choices", found) if isinstance(found, dict) else found

    async def together():
        async with httpx.AsyncClient(base_url=server.url, trust_env=False, timeout=120) as client:
            return await asyncio.gather(*(client.post(path, json=body) for path, body in asked))

    alone = [content(server.http.post(path, json=body)) for path, body in asked]
    assert list(map(content, asyncio.run(together()))) == alone


def test_texts_that_wait_make_one_batch(server, gate):
    steps, served = gate(LabellingEngine, "step"), server.service.models["names"]
    with ThreadPoolExecutor(6) as pool:
        answers = [pool.submit(server.http.post, "/models/names", json={"inputs": f"text {n}"}) for n in range(6)]
        wait_until(lambda: served.queue.in_progress == 6)
        steps.open()
    assert [answer.result().status_code for answer in answers] == [200] * 6 and len(steps.calls) <= 2


@pytest.mark.parametrize("stream", [False, True])
def test_work_stops_when_its_client_leaves(server, gate, stream):
    alone = server.http.post("/v1/completions", json=SHORT | {"max_tokens": 12}).json()["choices"]
    steps, served = gate(Scheduler, "step"), server.service.models["writer"]
    with ThreadPoolExecutor(1) as pool:
        with asking(server, "/v1/completions", LONG | {"stream": stream, "n": 256}):  # some run, and some are queued
            steps.reach(3)
            other = pool.submit(server.http.post, "/v1/completions", json=SHORT | {"max_tokens": 12})
            wait_until(lambda: served.queue.in_progress == 2)
        wait_until(lambda: served.queue.in_progress == 1)
        steps.open()
    assert other.result().json()["choices"] == alone
    assert len(steps.calls) <= 3 + 12 and not steps.calls[-1][0].busy


@pytest.mark.parametrize(
    ("name", "path", "long", "short"),
    [
        ("writer", "/v1/completions", LONG | {"n": 256}, SHORT),
        ("en-hi", "/translate", {"q": [f"Go to {n} now." for n in range(2000)], "target": "hi"}, {"q": "Go"}),
    ],
)
def test_a_long_request_leaves_room_for_a_short_one(server, gate, name, path, long, short):
    steps, served = gate(Scheduler, "step"), server.service.models[name]
    with ThreadPoolExecutor(1) as pool, asking(server, path, long):
        steps.reach(12)
        answer = pool.submit(server.http.post, path, json=short | ({"target": "hi"} if "q" in short else {}))
        wait_until(lambda: server.service.worker._inbox.qsize() == 1)
        steps.reach(14)
        [scheduler] = steps.calls[-1]
        assert min(len(request.source or ()) + request.decoding.max_tokens for request in scheduler.running) < 22
        assert not scheduler.waiting and served.queue.in_progress == 2
        steps.open()
        assert answer.result().status_code == 200
    wait_until(lambda: not served.queue.in_progress and not scheduler.busy)


def test_short_requests_that_arrive_at_every_step_do_not_starve_a_long_one(serving, gate):
    steps = gate(Scheduler, "step")
    with serving() as server, ExitStack() as clients:
        for step, body in enumerate([SHORT, SHORT | {"n": 100}, SHORT, SHORT], 1):
            bodies = [body] if step == 1 else [body, SHORT]
            for each in bodies:
                clients.enter_context(asking(server, "/v1/completions", each))
            if step > 1:
                wait_until(lambda: server.service.worker._inbox.qsize() == 2)
            steps.reach(step)
        running = len(steps.calls[-1][0].running)
        steps.open()
    assert running > 100


def test_one_models_long_texts_hold_up_no_others(server, models, gate):
    batches, long = gate(type(models["names"].checkpoint.network), "forward"), "Raghav goes home. " * 400
    with ExitStack() as clients:
        for _ in range(SIDE_THREADS):
            clients.enter_context(asking(server, "/models/names", {"inputs": long}))
        wait_until(lambda: server.service.models["names"].queue.in_progress == SIDE_THREADS and batches.calls)
        refused = server.http.post("/v1/completions", json={"prompt": long})  # which needs only the tokeniser
        batches.open()
    assert "maximum context length" in refused.text


def test_few_texts_are_scored_at_once(server, monkeypatch, gate):
    live, counts = set(), []

    def counted(*arguments):
        live.add(mark := object())
        counts.append(len(live))
        yield from chances(*arguments)
        live.remove(mark)

    monkeypatch.setattr(predict, "chances", counted)
    steps, asked = gate(Scheduler, "step"), {"prompt": [5] * 250, "max_tokens": 0, "echo": True, "logprobs": 0}
    with ThreadPoolExecutor(12) as pool:
        answers = [pool.submit(server.http.post, "/v1/completions", json=asked) for _ in range(12)]
        wait_until(lambda: server.service.models["writer"].queue.in_progress == 12)
        steps.open()
    assert {answer.result().status_code for answer in answers} == {200} and max(counts) <= MOST_SCORED


def test_an_idle_model_gives_its_cache_back(serving, monkeypatch):
    monkeypatch.setattr("heedful.server.writing.KEPT_SECONDS", 0.05)
    with serving() as server:
        cache = weakref.ref(server.service.models["writer"].writer._scheduler._batch.cache)
        first = server.http.post("/v1/completions", json=SHORT).json()["choices"]
        wait_until(lambda: cache() is None)
        assert server.http.post("/v1/completions", json=SHORT).json()["choices"] == first


def test_the_explorers_questions_wait_in_a_queue_and_leave_with_their_clients(serving, gate, monkeypatch):
    monkeypatch.setattr("heedful.server.explorer.MOST_WAITING", 2)
    traces = gate(Model, "trace")

    def question(text):
        return "/explore/page", {"subject": {"model": "names", "text": text}}

    def answered(status):
        return f'route="/explore/{{view}}",status="{status}"' in server.http.get("/metrics").text

    with serving() as server, ThreadPoolExecutor(1) as pool:
        first = pool.submit(server.http.post, "/explore/page", json=question("first")[1])
        traces.reach(1)
        with asking(server, *question("second")), asking(server, *question("third")):
            wait_until(lambda: answered(429))
        wait_until(lambda: answered(499))
        traces.open()
        assert (
            first.result().status_code == server.http.post("/explore/page", json=question("last")[1]).status_code == 200
        )
    assert [text for _, text in traces.calls] == ["first", "last"]


def test_a_long_text_is_labelled_between_short_ones_and_dropped_with_its_client(server, models, gate):
    batches, served = (
        gate(type(models["team/topics"].checkpoint.network), "forward"),
        server.service.models["team/topics"],
    )
    with (
        ThreadPoolExecutor(1) as pool,
        asking(server, "/models/team/topics", {"inputs": "Raghav goes home. " * 20_000}),
    ):
        batches.reach(2)
        answer = pool.submit(server.http.post, "/models/team/topics", json={"inputs": "Raghav"})
        wait_until(lambda: served.queue.in_progress == 2)
        batches.reach(4)
        assert answer.result().status_code == 200
    wait_until(lambda: not served.queue.in_progress)
    batches.open()
    server.http.post("/models/team/topics", json={"inputs": "Raghav"})
    assert len(batches.calls) <= 6


def test_a_full_queue_says_when_to_retry_and_a_stop_finishes_what_was_taken(serving, gate):
    steps = gate(Scheduler, "step")
    with serving(queue=1) as server, ThreadPoolExecutor(1) as pool:
        taken = pool.submit(server.http.post, "/v1/completions", json=SHORT)
        steps.reach(1)
        refused = server.http.post("/v1/completions", json=SHORT)
        assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
        assert refused.json()["error"]["type"] == "rate_limit_error"
        assert 'heedful_requests_in_progress{model="writer"} 1.0' in server.http.get("/metrics").text
        server.stop()
        threading.Timer(0.4, steps.open).start()
        assert taken.result().json()["usage"]["completion_tokens"] == 4


def test_what_outlasts_the_drain_is_told_to_retry(serving, gate, monkeypatch, caplog):
    monkeypatch.setattr("heedful.server.running.DRAIN_SECONDS", 0.05)
    steps = gate(Scheduler, "step")
    with serving() as server, ThreadPoolExecutor(1) as pool:
        taken = pool.submit(server.http.post, "/v1/completions", json=SHORT)
        steps.reach(1)
        server.stop()
        answer = taken.result()
        steps.open()
    assert (answer.status_code, answer.headers.get("retry-after")) == (503, "1") and "Traceback" not in caplog.text


def test_a_text_that_fails_spares_the_rest_of_its_batch(server, gate, monkeypatch):
    steps, served = gate(LabellingEngine, "step"), server.service.models["names"]
    tag = served.labeller._predict

    def choosy(checkpoint, texts):
        if "bad" in texts:
            raise HeedfulError("bad is bad")
        return tag(checkpoint, texts)

    monkeypatch.setattr(served.labeller, "_predict", choosy)
    with ThreadPoolExecutor(4) as pool:
        answers = [pool.submit(server.http.post, "/models/names", json={"inputs": "first"})]
        steps.reach(1)
        answers += [pool.submit(server.http.post, "/models/names", json={"inputs": text}) for text in ("a", "bad", "b")]
        wait_until(lambda: served.queue.in_progress == 4)
        steps.open()
    assert [answer.result().status_code for answer in answers] == [200, 200, 400, 200]


def test_a_failed_step_fails_only_its_clients_and_logs_no_text(server, monkeypatch, caplog):
    secret = "my " + "secret"

    def fail(scheduler):
        raise RuntimeError(secret)

    with monkeypatch.context() as patch:
        patch.setattr(Scheduler, "step", fail)
        assert server.http.post("/v1/completions", json={"prompt": secret}).status_code == 500
        assert 'data: {"error"' in server.http.post("/v1/completions", json={"prompt": secret, "stream": True}).text
    assert server.http.post("/v1/completions", json=SHORT).status_code == 200
    assert "RuntimeError" in caplog.text and secret not in caplog.text
