"""A list of steps, linked once and then replayed by one native call."""

import functools
import struct
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from heedful.kernels import team
from heedful.kernels.compiler import address_of
from heedful.kernels.instruction_sets import chosen
from heedful.kernels.language.vectors import round_up
from heedful.kernels.launch import YIELD_ADDRESS, launch, turn
from heedful.kernels.memory import allocate
from heedful.kernels.quantising import BLOCK
from heedful.kernels.step import ROWS, Buffer, Late, Step, address, word
from heedful.kernels.threads import thread_count

WORK_WORTH_SHARING = 40_000  # multiplications in an average step; with fewer, waiting for each other costs more
ROWS_WORTH_SHARING = 32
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


def _place(steps: Sequence[Step], ends: Sequence[Buffer]) -> tuple[dict[Buffer, int], int]:
    """Each buffer's offset, and the total, in bytes per row. Reusing dead buffers' places keeps them in the cache."""
    lives: dict[Buffer, range] = {}
    for index, step in enumerate(steps):
        for buffer in step.arguments.values():
            if isinstance(buffer, Buffer):
                lives[buffer] = range(lives[buffer].start if buffer in lives else index, index + 1)
    inner = sorted((buffer for buffer in lives if buffer not in ends), key=lambda buffer: -buffer.row_bytes)
    offsets: dict[Buffer, int] = {}
    taken: list[list[tuple[int, int]]] = [[] for _ in steps]
    total = 0
    for buffer in [*inner, *dict.fromkeys(ends)]:  # these last are mostly the caller's arrays, and their place unused
        offset, size = total if buffer in ends else 0, round_up(buffer.row_bytes, team.LINE)
        for start, stop in sorted({span for index in lives.get(buffer, ()) for span in taken[index]}):
            if start < offset + size:
                offset = max(offset, stop)
        for index in lives.get(buffer, ()):
            taken[index].append((offset, offset + size))
        offsets[buffer], total = offset, max(total, offset + size)
    return offsets, total


class Program:
    """Steps that start from float rows in `source` and may leave float rows in `result`."""

    def __init__(self, steps: Sequence[Step], source: Buffer, result: Buffer | None) -> None:
        self.steps, self.source, self.result = steps, source, result  # the steps keep their arrays alive
        ends = [source] if result is None else [source, result]
        self._offsets, self._row_bytes = _place(steps, ends)
        arguments = [argument for step in steps for argument in step.arguments.values()]
        named = list(dict.fromkeys(a for a in arguments if isinstance(a, Late) and a != ROWS))
        self._names = [argument.name for argument in named]
        late: list[Late | Buffer] = [ROWS, *named, *ends]
        assert team.LATE + len(late) <= team.ARRIVALS

        self._table = np.zeros((len(steps), team.STEP_WORDS), np.int64)
        with turn:
            isa = chosen()
            self._replay = address_of("replay", team.emit_replay, isa)
            self._table[:, team.KERNEL] = [step.address(isa) for step in steps]
        self._weight_bytes = self._fill_table(late)
        self._table_address = address(self._table)

    def _fill_table(self, late: list[Late | Buffer]) -> int:
        """Write each step's arguments, and which weights follow it. Returns the size of all the weights."""
        weight_bytes, next_weights = 0, (0, 0)
        for words, step in zip(self._table[::-1], reversed(self.steps), strict=True):
            words[team.NEXT_WEIGHTS], words[team.NEXT_BYTES] = next_weights
            for index, argument in enumerate(step.arguments.values()):
                if not isinstance(argument, Late | Buffer):
                    words[team.ARGUMENTS + index] = word(argument)
                elif argument in late:
                    words[team.ARGUMENTS + index] = late.index(argument)
                    words[team.LATE_MASK] |= 1 << index
                elif isinstance(argument, Buffer):
                    words[team.ARGUMENTS + index] = self._offsets[argument]
                    words[team.BUFFER_MASK] |= 1 << index
            if isinstance(weights := step.arguments.get("weights"), np.ndarray):
                next_weights = address(weights), weights.nbytes
                weight_bytes += weights.nbytes
        return weight_bytes

    def run(
        self,
        x: NDArray[np.float32],
        late: Mapping[str, int | np.ndarray],
        out: NDArray[np.float32] | None = None,
        scratch_bytes: int = 0,
    ) -> None:
        """Run on the rows of `x`, and fill `out` from the result. Each thread gets `scratch_bytes` of its own."""
        rows = len(x) if out is None else max(len(x), len(out))
        shared = rows >= ROWS_WORTH_SHARING or self._weight_bytes * rows > WORK_WORTH_SHARING * len(self.steps)
        threads = thread_count() if shared else 1
        values = [value if isinstance(value, int) else address(value) for value in map(late.__getitem__, self._names)]
        control = _control_block(threads, len(values) + (2 if out is None else 3))
        scratch_bytes += -scratch_bytes % (2 * team.LINE)
        start = control.size + threads * scratch_bytes
        with turn:
            _workspace.fit(start + rows * self._row_bytes)
            base, source = _workspace.address, self._in_place(self.source, x, start, rows)
            if source is not x:
                source[:, : x.shape[1]] = x
            values.append(address(source))
            if out is not None and self.result is not None:
                values.append(address(result := self._in_place(self.result, out, start, rows)))
            settings = self._table_address, len(self.steps), threads, base + control.size, scratch_bytes, YIELD_ADDRESS
            control.pack_into(_workspace.bytes.data, 0, *settings, base + start, rows, len(x), *values)
            launch(self._replay, base, threads)
            if out is not None and result is not out:
                out[:] = result[:, : out.shape[1]]

    def _in_place(self, buffer: Buffer, array: NDArray[np.float32], start: int, rows: int) -> NDArray[np.float32]:
        """The array itself if its rows lie as the kernels expect, or else the buffer's place in the workspace."""
        width = buffer.row_bytes // 4
        if array.shape[1] == width and array.flags.carray and array.dtype == np.float32:
            return array
        if array.shape[1] > width or array.shape[1] <= width - BLOCK:
            raise ValueError(f"rows of {array.shape[1]} numbers were given where about {width} are read")
        return np.ndarray((len(array), width), np.float32, _workspace.bytes, start + rows * self._offsets[buffer])


@functools.cache
def _control_block(threads: int, late: int) -> struct.Struct:
    """Packing it sets the settings and the late arguments, and clears the counters."""
    given = team.LATE + late
    return struct.Struct(f"{given}q{8 * (team.CLAIMS + team.SPACING * threads - given)}x")
