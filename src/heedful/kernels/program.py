"""A list of steps, linked once and then replayed by one native call."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from heedful.kernels import team
from heedful.kernels.compiler import address_of
from heedful.kernels.instruction_sets import chosen
from heedful.kernels.language.vectors import round_up
from heedful.kernels.launch import YIELD_ADDRESS, launch, thread_count, turn
from heedful.kernels.memory import allocate
from heedful.kernels.step import ROWS, Buffer, Late, Step

WORK_WORTH_SHARING = 40_000  # multiplications in an average step; with fewer, waiting for each other costs more
KEPT_WORKSPACE = 64 << 20


class _Workspace:
    """The one block of working memory, which programs use in turn."""

    def __init__(self) -> None:
        self.resize(0)

    def resize(self, size: int) -> None:
        self.bytes = allocate(size)
        self.address = self.bytes.ctypes.data

    def fit(self, size: int) -> None:
        if size > len(self.bytes) or len(self.bytes) > max(KEPT_WORKSPACE, 4 * size):
            self.resize(size * 3 // 2)


_workspace = _Workspace()


def _place(steps: Sequence[Step], source: Buffer, result: Buffer | None) -> tuple[dict[Buffer, int], int]:
    """Each buffer's offset, and the total, in bytes per row. Reusing dead buffers' places keeps them in the cache."""
    uses = [[source], *([a for a in step.arguments.values() if isinstance(a, Buffer)] for step in steps)]
    last_use = {buffer: index for index, buffers in enumerate(uses) for buffer in buffers}
    offsets: dict[Buffer, int] = {}
    vacant: dict[int, list[int]] = defaultdict(list)
    total = 0
    for index, buffers in enumerate(uses):
        for buffer in buffers:
            if buffer not in offsets and vacant[buffer.row_bytes]:
                offsets[buffer] = vacant[buffer.row_bytes].pop()
            elif buffer not in offsets:
                offsets[buffer], total = total, total + round_up(buffer.row_bytes, team.LINE)
        for buffer in dict.fromkeys(buffers):
            if last_use[buffer] == index and buffer is not result:
                vacant[buffer.row_bytes].append(offsets[buffer])
    return offsets, total


def _word(argument: int | float | np.ndarray | None) -> int:
    if isinstance(argument, np.ndarray):
        assert argument.flags.c_contiguous
        return argument.ctypes.data
    return int(np.float32(argument).view(np.int32)) if isinstance(argument, float) else argument or 0


class Program:
    """Steps that start from float rows in `source` and may leave float rows in `result`."""

    def __init__(self, steps: Sequence[Step], source: Buffer, result: Buffer | None) -> None:
        self.steps, self.source, self.result = steps, source, result  # the steps keep their arrays alive
        self._offsets, self.row_bytes = _place(steps, source, result)
        self._table = np.zeros((len(steps), team.STEP_WORDS), np.int64)
        self._words = self._table.reshape(-1)
        self._address, self._weight_bytes = self._table.ctypes.data, 0
        with turn:
            isa = chosen()
            self._replay = address_of("replay", team.emit_replay, isa)
            self._table[:, team.KERNEL] = [address_of(step.name, step.emit, isa) for step in steps]

        late: list[tuple[int, str]] = []
        buffers: list[tuple[int, int]] = []
        for index, step in reversed(list(enumerate(steps))):
            assert team.ARGUMENTS + len(step.arguments) <= team.STEP_WORDS
            for site, argument in enumerate(step.arguments.values(), index * team.STEP_WORDS + team.ARGUMENTS):
                if isinstance(argument, Late):
                    late.append((site, argument.name))
                elif isinstance(argument, Buffer):
                    buffers.append((site, self._offsets[argument]))
                else:
                    self._words[site] = _word(argument)
            if isinstance(weights := step.arguments.get("weights"), np.ndarray):
                self._table[:index, [team.NEXT_WEIGHTS, team.NEXT_BYTES]] = weights.ctypes.data, weights.nbytes
                self._weight_bytes += weights.nbytes
        self._late_names = sorted({name for _, name in late})
        self._late_sites, self._late_choices = np.array([(site, self._late_names.index(n)) for site, n in late]).T
        self._buffer_sites, self._buffer_offsets = np.array(buffers).T

    def run(
        self,
        x: NDArray[np.float32],
        late: Mapping[str, int | np.ndarray] | None = None,
        out: NDArray[np.float32] | None = None,
        scratch_bytes: int = 0,
    ) -> None:
        """Run on the rows of `x`, and fill `out` from the result. Each thread gets `scratch_bytes` of its own."""
        given = {ROWS.name: len(x), **(late or {})}
        rows = max(len(x), 0 if out is None else len(out))
        shared = rows >= 32 or self._weight_bytes * rows > WORK_WORTH_SHARING * len(self.steps)
        threads = thread_count() if shared else 1
        scratch_bytes = round_up(scratch_bytes, 2 * team.LINE)
        scratch_start = 8 * (team.CLAIMS + team.SPACING * threads)
        start = scratch_start + threads * scratch_bytes
        with turn:
            _workspace.fit(start + rows * self.row_bytes)
            memory, base = _workspace.bytes, _workspace.address

            def rows_of(buffer: Buffer, shape: tuple[int, ...]) -> NDArray[np.float32]:
                offset = start + rows * self._offsets[buffer]
                return np.ndarray(shape, np.float32, memory, offset, (buffer.row_bytes, 4))

            control = memory[:scratch_start].view(np.int64)
            control[:] = 0
            control[: team.YIELD + 1] = (
                self._address, len(self.steps), threads, base + scratch_start, scratch_bytes, YIELD_ADDRESS,
            )  # fmt: skip
            self._words[self._late_sites] = np.array([_word(given[n]) for n in self._late_names])[self._late_choices]
            self._words[self._buffer_sites] = self._buffer_offsets * rows + (base + start)
            rows_of(self.source, x.shape)[:] = x
            launch(self._replay, base, threads)
            if out is not None and self.result is not None:
                out[:] = rows_of(self.result, out.shape)
