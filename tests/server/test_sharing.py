"""Clients share batches, and do each other no harm. Steps are counted, not timed."""

import asyncio
import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import urlsplit

import httpx
import pytest

from heedful.inference.scheduler import Scheduler
from heedful.server.labelling import LabellingEngine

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
        head = f"POST {path} HTTP/1.1\r\nHost: {address.netloc}\r\nContent-Length: {len(content)}\r\n\r\n"
        connection.sendall(head.encode() + content)
        yield


class Gate:
    """Holds the worker before each call of a method, until the test lets it through."""

    def __init__(self, monkeypatch, owner, name):
        self.calls, self.allowed, method = [], 0, getattr(owner, name)

        def held(*arguments):
            self.calls.append(arguments)
            wait_until(lambda: len(self.calls) <= self.allowed)
            return method(*arguments)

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
        wait_until(lambda: served.in_progress == 6)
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
            wait_until(lambda: served.in_progress == 2)
        wait_until(lambda: served.in_progress == 1)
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
        assert not scheduler.waiting and served.in_progress == 2
        steps.open()
        assert answer.result().status_code == 200
    wait_until(lambda: not served.in_progress and not scheduler.busy)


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
        wait_until(lambda: served.in_progress == 2)
        batches.reach(4)
        assert answer.result().status_code == 200
    wait_until(lambda: not served.in_progress)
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
