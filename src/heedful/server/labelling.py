"""The engine of a classifier or a tagger: texts that arrive during one batch make up the next."""

import asyncio
import copy
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from itertools import islice
from time import perf_counter
from typing import Any

from heedful.checkpoints.checkpoint import Checkpoint
from heedful.server.worker import Worker

BATCH_CHARACTERS = 6000
PAUSE_SHARE, LONGEST_PAUSE = 0.2, 0.005  # of the last batch's time; seconds


class LabellingEngine:
    def __init__(
        self,
        worker: Worker,
        aside: Executor,
        checkpoint: Checkpoint,
        predict: Callable[[Checkpoint, Sequence[str]], list[Any]],
    ) -> None:
        self._worker, self._aside, self._checkpoint, self._predict = worker, aside, checkpoint, predict
        self._waiting: deque[tuple[Sequence[str], int, asyncio.Future[list[Any]]]] = deque()
        self._clients = self._expected = 0
        self._pause_end = 0.0

    async def label(self, texts: Sequence[str]) -> list[Any]:
        size = sum(map(len, texts)) + 10 * len(texts)  # even an empty text is a row
        if size > BATCH_CHARACTERS:
            return await self._label_aside(texts)
        future = asyncio.get_running_loop().create_future()
        self._clients += 1
        self._worker.post(self, partial(self._waiting.append, (texts, size, future)))
        try:
            return await future
        finally:
            self._clients -= 1

    @property
    def busy(self) -> bool:
        return bool(self._waiting)

    @property
    def due(self) -> float:
        """Clients that have just been answered often ask again at once. A moment's wait keeps them in one batch."""
        return self._pause_end if len(self._waiting) < self._expected else 0.0

    def step(self) -> None:
        jobs, total, start = [], 0, perf_counter()
        while self._waiting and total < BATCH_CHARACTERS:
            texts, size, future = self._waiting.popleft()
            if not future.cancelled():
                jobs.append((texts, future))
                total += size
        if jobs:
            self._run(jobs)
        end = perf_counter()
        self._expected, self._pause_end = self._clients, end + min(PAUSE_SHARE * (end - start), LONGEST_PAUSE)

    def _run(self, jobs: list[tuple[Sequence[str], asyncio.Future[list[Any]]]]) -> None:
        try:
            results = iter(self._predict(self._checkpoint, [text for texts, _ in jobs for text in texts]))
        except Exception as error:  # it may be one client's fault, and quote that client's text
            for job in jobs:
                self._run([job]) if len(jobs) > 1 else self._worker.answer(job[1], error)
            return
        for texts, future in jobs:
            self._worker.answer(future, list(islice(results, len(texts))))

    async def _label_aside(self, texts: Sequence[str]) -> list[Any]:
        """More than a batch is predicted on another thread, which sends the worker one batch at a time."""
        loop, network, wanted = asyncio.get_running_loop(), self._checkpoint.network, True

        def forward(*arguments: Any) -> Any:
            if not wanted:
                raise asyncio.CancelledError
            return asyncio.run_coroutine_threadsafe(self._worker.call(partial(network, *arguments)), loop).result()

        stand_in = copy.copy(network)
        stand_in.forward = forward  # type: ignore[assignment]
        try:
            checkpoint = replace(self._checkpoint, network=stand_in)
            return await loop.run_in_executor(self._aside, self._predict, checkpoint, texts)
        finally:
            wanted = False
