"""The models that a server offers, as its routes see them."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import cached_property, partial
from typing import Any, TypeVar

from starlette.exceptions import HTTPException

from heedful.api.model import Model
from heedful.errors import HeedfulError
from heedful.inference.request import Output
from heedful.networks.writer import Writer
from heedful.server.labelling import LabellingEngine
from heedful.server.metrics import Metrics
from heedful.server.settings import LARGEST_BODY, Settings
from heedful.server.worker import Worker
from heedful.server.writing import WritingEngine
from heedful.tasks.classify.predict import classify
from heedful.tasks.tag.predict import tag
from heedful.tasks.translate.rounds import Rounds

Result = TypeVar("Result")

MOST_QUEUED = 2 * LARGEST_BODY  # characters or tokens, for each model
MOST_INLINE = 4000  # characters; tokenising more would hold up the event loop
SIDE_THREADS = 8


class Served:
    """A model, its engine and its queue."""

    def __init__(self, name: str, model: Model, service: "Service") -> None:
        self.name, self.model, self.task = name, model, model.task
        self.languages = model.languages or service.settings.languages
        self.in_progress = self._size = 0
        self._queue, self._worker, self._aside = service.settings.queue, service.worker, service.aside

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

    def admit(self, size: int) -> None:
        """Take a place in the queue until the current request ends, however it ends."""
        if self.in_progress >= self._queue or (self.in_progress and self._size + size > MOST_QUEUED):
            raise HTTPException(429, f"{self.name} is busy. Try again shortly.", {"Retry-After": "1"})

        def leave(_: object) -> None:
            self.in_progress -= 1
            self._size -= size

        self.in_progress += 1
        self._size += size
        task = asyncio.current_task()
        assert task is not None
        task.add_done_callback(leave)

    async def prepare(self, size: int, function: Callable[[], Result]) -> Result:
        """Work on `size` characters that needs no network."""
        if size <= MOST_INLINE:
            return function()
        return await asyncio.get_running_loop().run_in_executor(self._aside, function)

    async def drive(
        self,
        rounds: Rounds[Result],
        place: Callable[[Callable[[], Any]], Awaitable[Any]],
        on_step: Callable[[], object] | None = None,
    ) -> Result:
        """Decode what the rounds ask for. Their own code runs in `place`."""
        outputs = None
        while True:
            finished, value = await place(partial(_advance, rounds, outputs))
            if finished:
                return value
            outputs = await self.writer.decode(value, on_step)


class Service:
    def __init__(self, models: Mapping[str, Model], settings: Settings) -> None:
        self.settings, self.worker = settings, Worker()
        self.aside: Executor = ThreadPoolExecutor(SIDE_THREADS, "heedful-texts")
        self.models = {name: Served(name, model, self) for name, model in models.items()}
        self._by_name = {served.model.name: served for served in self.models.values()} | self.models  # also as typed
        self.metrics = Metrics()
        for served in self.models.values():
            self.metrics.in_progress.labels(served.name).set_function(partial(getattr, served, "in_progress"))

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
