"""The models that a server offers, as its routes see them."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from typing import Any, TypeVar

from starlette.exceptions import HTTPException

from heedful.api.model import Model
from heedful.errors import HeedfulError
from heedful.inference.request import Output
from heedful.networks.writer import Writer
from heedful.server.admission import Queue
from heedful.server.labelling import LabellingEngine
from heedful.server.metrics import Metrics
from heedful.server.settings import Settings
from heedful.server.worker import Worker
from heedful.server.writing import WritingEngine
from heedful.tasks.classify.predict import classify
from heedful.tasks.rounds import Rounds
from heedful.tasks.tag.predict import tag

Result = TypeVar("Result")

MOST_INLINE = 4000  # characters; tokenising more would hold up the event loop
SIDE_THREADS = 8  # for each model, so that one's long texts hold up no other's
MOST_SCORED = 4  # texts at once; each has a key-value cache outside the scheduler's bound


class Served:
    """A model, its engine and its queue."""

    def __init__(self, name: str, model: Model, settings: Settings, worker: Worker) -> None:
        self.name, self.model, self.task = name, model, model.task
        self.languages = model.languages or settings.languages
        self.queue = Queue(name, settings.queue)
        self._worker, self._scoring = worker, asyncio.Semaphore(MOST_SCORED)
        self._aside = ThreadPoolExecutor(SIDE_THREADS, "heedful-texts")

    @cached_property
    def writer(self) -> WritingEngine:
        network = self.model.checkpoint.network
        assert isinstance(network, Writer)
        return WritingEngine(self._worker, network, self.task == "translate")

    @cached_property
    def labeller(self) -> LabellingEngine:
        return LabellingEngine(
            self._worker, self._aside, self.model.checkpoint, tag if self.task == "tag" else classify
        )

    async def prepare(self, size: int, function: Callable[[], Result]) -> Result:
        """Work on `size` characters that needs no network."""
        if size <= MOST_INLINE:
            return function()
        return await asyncio.get_running_loop().run_in_executor(self._aside, function)

    async def drive(self, rounds: Rounds[Result], place: Callable[[Callable[[], Any]], Awaitable[Any]]) -> Result:
        """Decode what the rounds ask for. Their own code runs in `place`."""
        outputs = None
        while True:
            finished, value = await place(partial(_advance, rounds, outputs))
            if finished:
                return value
            outputs = await self.writer.decode(value)

    async def score(self, rounds: Rounds[Result]) -> Result:
        """Rounds whose own code runs the network."""
        async with self._scoring:
            return await self.drive(rounds, self._worker.call)


class Service:
    def __init__(self, models: Mapping[str, Model], settings: Settings) -> None:
        self.settings, self.worker = settings, Worker()
        self.models = {name: Served(name, model, settings, self.worker) for name, model in models.items()}
        self._by_name = {served.model.name: served for served in self.models.values()} | self.models  # also as typed
        self.metrics = Metrics()
        for served in self.models.values():
            self.metrics.in_progress.labels(served.name).set_function(partial(getattr, served.queue, "in_progress"))

    def offering(self, *tasks: str) -> list[Served]:
        return [served for served in self.models.values() if served.task in tasks]

    def find(self, name: str | None, *tasks: str) -> Served:
        """A name is only ever a key of this table. It may be left out if just one model suits."""
        served = self._by_name.get(name or "")
        if served and served.task in tasks:
            return served
        suitable, purpose = self.offering(*tasks), " or ".join(tasks)
        if not suitable:
            raise HTTPException(404, f"This server has no model to {purpose}.")
        choices = ", ".join(served.name for served in suitable)
        if name:
            raise HTTPException(404, f"This server has no model {name[:100]!r} to {purpose}. It has {choices}.")
        if len(suitable) > 1:
            raise HeedfulError(f"Name a model: {choices}.")
        return suitable[0]


def _advance(rounds: Rounds[Any], outputs: list[Output] | None) -> tuple[bool, Any]:
    try:
        return False, next(rounds) if outputs is None else rounds.send(outputs)
    except StopIteration as end:  # which no future can carry
        return True, end.value
