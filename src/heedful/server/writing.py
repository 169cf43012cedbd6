"""The engine of a generator or a translator: all its clients' requests run in one scheduler."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from heedful.errors import HeedfulError
from heedful.inference.request import Output, Request
from heedful.inference.scheduler import TOKENS_PER_JOIN, Scheduler, longest_first, suitable_rows
from heedful.kernels.memory import release_freed_memory
from heedful.networks.writer import Writer
from heedful.server.worker import Worker

LIGHT_ROWS, LIGHT_TOKENS = 40, 1 / 32  # a job that wants more rows, or more of the cache, is heavy
HEAVY_SHARE = 3 / 4  # of the rows and of the cache, for all heavy jobs together
KEPT_SECONDS = 10  # after a job, before an idle engine gives its cache back


@dataclass(eq=False)
class _Job:
    """What one client asks for at one time."""

    requests: Sequence[Request]
    future: asyncio.Future[list[Output]]
    on_step: Callable[[], object] | None
    held_back: deque[Request] = field(default_factory=deque)
    outputs: dict[Request, Output] = field(default_factory=dict)


class WritingEngine:
    """Light jobs go straight to the scheduler. Heavy ones take turns, and never fill it."""

    due = 0.0

    def __init__(self, worker: Worker, network: Writer, translating: bool) -> None:
        self._worker, self._network, self._rows = worker, network, suitable_rows(network, translating)
        self._resting: asyncio.TimerHandle | None = None
        self._begin()
        self.longest = min(network.config.output_limit, int(self._scheduler.tokens * HEAVY_SHARE))  # tokens in a row

    def _begin(self) -> None:
        self._scheduler = Scheduler(self._network, self._rows)
        self._owners: dict[Request, _Job] = {}  # of those in the scheduler
        self._turns: deque[_Job] = deque()  # heavy jobs with requests held back
        self._heavy: set[Request] = set()
        self._heavy_rows = self._heavy_tokens = 0
        self._last_fed: Request | None = None
        self._leaving: list[_Job] = []

    async def decode(self, requests: Sequence[Request], on_step: Callable[[], object] | None = None) -> list[Output]:
        """The outputs, in order. Cancelling this stops the work before the next step."""
        if not requests:
            return []
        job = _Job(requests, asyncio.get_running_loop().create_future(), on_step)
        self._worker.post(self, partial(self._accept, job))
        try:
            return await job.future
        except asyncio.CancelledError:
            self._worker.post(self, lambda: self._leaving.append(job))
            raise
        finally:
            self._resting = self._resting or asyncio.get_running_loop().call_later(KEPT_SECONDS, self._ask_to_rest)

    def _ask_to_rest(self) -> None:
        self._resting = None
        self._worker.post(self, self._rest)

    def _rest(self) -> None:
        """A cache only grows. If there is work now, its end brings another chance."""
        if not self._owners and not self._turns:
            self._begin()
            release_freed_memory()

    @property
    def busy(self) -> bool:
        return bool(self._owners or self._turns or self._leaving)

    def step(self) -> None:
        try:
            while self._leaving:
                self._drop(self._leaving.pop())
            if self._turns and self._last_fed not in self._scheduler.waiting:
                self._feed_heavy()
            outputs = self._scheduler.step()
        except Exception as error:  # the batch is in an unknown state, so its clients fail and a new one begins
            for job in {*self._owners.values(), *self._turns}:
                self._worker.answer(job.future, error)
            self._begin()
            return
        for output in outputs:
            job = self._release(output.request)
            job.outputs[output.request] = output
            if len(job.outputs) == len(job.requests):
                self._worker.answer(job.future, [job.outputs[request] for request in job.requests])
        for on_step in {self._owners[request].on_step for request in self._scheduler.running if request.listener}:
            if on_step:
                self._worker.tell(on_step)

    def _accept(self, job: _Job) -> None:
        scheduler, requests = self._scheduler, job.requests
        rows = sum(request.decoding.beam for request in requests)
        if rows > LIGHT_ROWS or sum(map(scheduler.cost, requests)) > scheduler.tokens * LIGHT_TOKENS:
            job.held_back += longest_first(requests)
            self._turns.append(job)
        else:
            for request in requests:
                if not self._submit(job, request):
                    break

    def _feed_heavy(self) -> None:
        scheduler, to_read = self._scheduler, 0
        most_rows, most_tokens = scheduler.rows * HEAVY_SHARE, scheduler.tokens * HEAVY_SHARE
        if self._heavy_rows > most_rows - scheduler.rows // 8:
            return  # sources are read faster several at a time
        while self._turns and to_read < TOKENS_PER_JOIN // 2:
            job = self._turns[0]
            request = job.held_back[0]
            rows, tokens = self._heavy_rows + request.decoding.beam, self._heavy_tokens + scheduler.cost(request)
            if self._heavy and (rows > most_rows or tokens > most_tokens):
                return
            if self._submit(job, request):
                self._last_fed = job.held_back.popleft()
                self._heavy.add(request)
                self._heavy_rows, self._heavy_tokens = rows, tokens
                self._turns.rotate(-1) if job.held_back else self._turns.popleft()
                to_read += len(request.prompt) + len(request.source or ())

    def _submit(self, job: _Job, request: Request) -> bool:
        try:
            self._scheduler.submit(request)
        except HeedfulError as error:
            self._worker.answer(job.future, error)
            self._drop(job)
            return False
        self._owners[request] = job
        return True

    def _release(self, request: Request) -> _Job:
        if request in self._heavy:
            self._heavy.remove(request)
            self._heavy_rows -= request.decoding.beam
            self._heavy_tokens -= self._scheduler.cost(request)
        return self._owners.pop(request)

    def _drop(self, job: _Job) -> None:
        if job in self._turns:
            self._turns.remove(job)
        for request in job.requests:
            if request in self._owners:
                self._scheduler.cancel(request)
                self._release(request)
