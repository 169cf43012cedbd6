"""Which requests run when. They join and leave the batch between any two steps."""

from collections import OrderedDict
from collections.abc import Sequence
from itertools import chain

from heedful.checkpoints.checkpoint import Decoding
from heedful.errors import HeedfulError
from heedful.inference.batch import Batch
from heedful.inference.pace import weights_per_token
from heedful.inference.request import Output, Request, check_decoding, check_whole
from heedful.inference.rows import token_limit
from heedful.networks.writer import Writer

ROWS = 320
MOST_ROWS = 2048
WORK_PER_STEP = 4_000_000_000  # multiplications; with far fewer, much of a step is spent in Python
CACHE_NUMBERS = 1 << 28  # 1 GiB of keys and values in float32
TOKENS_PER_JOIN = 2048  # of prompts and sources; the running rows wait while those are read


class Scheduler:
    """A first-come queue before one batch, bounded by `rows` (a beam is a row) and by the `tokens` cached.

    One thread drives it: `submit` and `cancel` at any time, and `step` while it is `busy`.
    """

    def __init__(self, network: Writer, rows: int = ROWS) -> None:
        self.config, stack = network.config, network.config.writer
        self.rows = self.free_rows = rows
        self.tokens = CACHE_NUMBERS // (2 * stack.layers * stack.kv_heads * stack.head_width or 1)
        self.free_tokens = self.tokens
        self.waiting: OrderedDict[Request, int] = OrderedDict()  # with each one's `cost`
        self.running: dict[Request, int] = {}
        self._batch = Batch(network)
        self._checked: Decoding | None = None  # requests in a row often share their settings

    @property
    def busy(self) -> bool:
        return bool(self.waiting or self.running)

    def submit(self, request: Request) -> None:
        """A bad request is refused here, so it cannot harm the others."""
        self._check(request)
        self.waiting[request] = self.cost(request)

    def cost(self, request: Request) -> int:
        """The most tokens that a request may come to cache."""
        written = token_limit(request, self.config) * request.decoding.beam
        own = min(len(request.prompt) + written, self.config.output_limit * request.decoding.beam)
        return len(request.source or ()) + own

    def cancel(self, request: Request) -> None:
        """Drop a request, unless it has finished. It gives no output."""
        self.waiting.pop(request, None)
        if request in self.running:
            self._batch.remove(request)
            self._release(request)

    def step(self) -> list[Output]:
        """Let in the requests that fit, advance all that run, and return those that finish."""
        outputs = self._admit() if self.waiting else []
        if self.running:
            for output in self._batch.step():
                self._release(output.request)
                outputs.append(output)
        return outputs

    def _admit(self) -> list[Output]:
        """Returns the outputs of requests for no tokens."""
        if self.running and self.free_rows < min(self.rows // 8, len(self.waiting)):
            return []  # sources are read faster several at a time
        chosen: list[Request] = []
        outputs, to_read = [], 0
        while self.waiting and to_read < TOKENS_PER_JOIN:
            request, tokens = next(iter(self.waiting.items()))
            if self.running and (request.decoding.beam > self.free_rows or tokens > self.free_tokens):
                break
            del self.waiting[request]
            if request.decoding.max_tokens == 0:
                outputs.append(Output(request, [], "length"))
                continue
            chosen.append(request)
            self.running[request] = tokens
            self.free_rows -= request.decoding.beam
            self.free_tokens -= tokens
            to_read += len(request.prompt) + len(request.source or ())
        if chosen:
            self._batch.join(chosen)
        return outputs

    def _release(self, request: Request) -> None:
        self.free_rows += request.decoding.beam
        self.free_tokens += self.running.pop(request)

    def _check(self, request: Request) -> None:
        config, decoding = self.config, request.decoding
        if decoding is not self._checked:
            check_decoding(decoding)
            self._checked = decoding
        if request.seed is not None:
            check_whole("seed", request.seed, -(2**63), 2**64 - 1)
        if not request.prompt:
            raise HeedfulError("a prompt needs at least one token")
        forced = [token for token in (decoding.forced_first, decoding.forced_last) if token is not None]
        _check_tokens(list(chain(request.prompt, forced, decoding.banned)), config.writer.vocabulary)
        if request.source is not None:
            _check_tokens(request.source, config.reader.vocabulary)
            for tokens, limit in ((request.source, config.input_limit), (request.prompt, config.output_limit)):
                if len(tokens) > limit:
                    raise HeedfulError(f"the input has {len(tokens):,} tokens, and this model reads at most {limit:,}")


def _check_tokens(tokens: Sequence[int], vocabulary: int) -> None:
    for token in (min(tokens, default=0), max(tokens, default=0)):
        if not 0 <= token < vocabulary:
            raise HeedfulError(f"the token {token} is not in this model's vocabulary of {vocabulary:,}")


def suitable_rows(network: Writer, translating: bool) -> int:
    """A small translator needs many rows to keep the cores busy. Sampling may hold every token's score for each."""
    return min(max(WORK_PER_STEP // weights_per_token(network.config), ROWS), MOST_ROWS) if translating else ROWS


def longest_first(requests: Sequence[Request]) -> list[Request]:
    """So that the last batch empties quickly."""
    return sorted(requests, key=lambda request: -len(request.source or request.prompt))


def decode(network: Writer, requests: Sequence[Request]) -> list[Output]:
    """Run requests to their ends."""
    if not requests:
        return []
    scheduler = Scheduler(network, suitable_rows(network, all(request.source for request in requests)))
    for request in longest_first(requests):
        scheduler.submit(request)
    outputs: dict[Request, Output] = {}
    while scheduler.busy:
        for output in scheduler.step():
            outputs[output.request] = output
    return [outputs[request] for request in requests]
