"""The one thread that runs networks. A step uses all the cores, so models take turns on it, step by step."""

import asyncio
import queue
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from time import perf_counter
from typing import Any, Protocol, TypeVar

import torch

Result = TypeVar("Result")

LONGEST_WAIT = 0.5  # seconds; a signal that goes to another thread is handled only once this one wakes


class Engine(Protocol):
    """Work that is done a short step at a time. Only the worker's thread calls these."""

    @property
    def busy(self) -> bool: ...

    @property
    def due(self) -> float:
        """Until this time of `perf_counter`, it would rather wait for more work than take a step."""

    def step(self) -> None: ...


class Worker:
    """The event loop `post`s to it, and it `tell`s the event loop."""

    def __init__(self) -> None:
        self._inbox: queue.SimpleQueue[tuple[Engine, Callable[[], object]] | None] = queue.SimpleQueue()
        self._news: list[Callable[[], object]] = []
        self._spent: dict[Engine, float] = {}  # seconds, by each engine that is busy
        self._calls = _Calls(self)

    def post(self, engine: Engine, change: Callable[[], object]) -> None:
        """Make a change to an engine, between two steps."""
        self._loop = asyncio.get_running_loop()
        self._inbox.put((engine, change))

    async def call(self, function: Callable[[], Result]) -> Result:
        """Run a short piece of work as a step of its own."""
        future = asyncio.get_running_loop().create_future()
        self.post(self._calls, partial(self._calls.waiting.append, (function, future)))
        return await future

    def tell(self, callback: Callable[[], object]) -> None:
        """Have the event loop run a callback after this step. It is woken once for all of them."""
        self._news.append(callback)

    def answer(self, future: asyncio.Future[Any], outcome: object) -> None:
        """Give a future its result or its exception, unless it has been cancelled."""
        self.tell(partial(_settle, future, outcome))

    def stop(self) -> None:
        self._inbox.put(None)

    @torch.no_grad()
    def run(self) -> None:
        """Until `stop`, give the next step to the engine that has had the least time."""
        spent = self._spent
        while True:
            patience = max(min(engine.due for engine in spent) - perf_counter(), 0) if spent else LONGEST_WAIT
            try:
                message = self._inbox.get(timeout=patience)
            except queue.Empty:
                if spent:
                    self._step(min(spent, key=spent.__getitem__))
                continue
            if message is None:
                return
            engine, change = message
            change()
            spent.setdefault(engine, min(spent.values(), default=0.0))

    def _step(self, engine: Engine) -> None:
        start = perf_counter()
        if engine.busy:
            engine.step()
        self._spent[engine] += perf_counter() - start
        if not engine.busy:
            del self._spent[engine]
        if self._news:
            news, self._news = self._news, []
            with suppress(RuntimeError):  # the loop has closed, and `stop` follows
                self._loop.call_soon_threadsafe(_run_all, news)


class _Calls:
    due = 0.0

    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self.waiting: deque[tuple[Callable[[], object], asyncio.Future[Any]]] = deque()

    @property
    def busy(self) -> bool:
        return bool(self.waiting)

    def step(self) -> None:
        function, future = self.waiting.popleft()
        try:
            self.worker.answer(future, None if future.cancelled() else function())
        except Exception as error:
            self.worker.answer(future, error)


def _settle(future: asyncio.Future[Any], outcome: object) -> None:
    if not future.done():
        future.set_exception(outcome) if isinstance(outcome, Exception) else future.set_result(outcome)


def _run_all(callbacks: list[Callable[[], object]]) -> None:
    for callback in callbacks:
        callback()
