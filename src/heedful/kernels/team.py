"""How threads share a program's steps, inside one parallel region.

A step is a number of tasks. Each thread has its own run of them, and takes from the others' runs when it is done and
they are not. A step ends when its tasks are done, not when every thread has arrived, so a thread that the system has
paused holds nobody up unless it is in the middle of a task. Tasks are numbered on through all the steps, so no
counter is ever reset.
"""

from collections.abc import Iterator

from llvmlite import ir

from heedful.kernels.compiler import ENTRY
from heedful.kernels.language.control import inside, loop, when, while_
from heedful.kernels.language.values import (
    ADDRESS,
    F32,
    I8,
    I32,
    I64,
    VOID,
    Pointer,
    Value,
    Variable,
    builder,
    call,
    constant,
)
from heedful.kernels.language.vectors import ceil_div, maximum, minimum, select

# The control block, in 64-bit words: settings, this run's late arguments, then counters with two cache lines each.
STEPS, STEP_COUNT, THREADS, SCRATCH, SCRATCH_BYTES, YIELD, BUFFERS, BUFFER_ROWS, LATE = range(9)
SPACING = 16
ARRIVALS, DONE, CLAIMS = 2 * SPACING, 3 * SPACING, 4 * SPACING

# A step, in 64-bit words: its kernel, the weights that will be read next, two masks, and its arguments.
# An argument is its own value; or, as the masks say, the number of a late argument or a buffer's offset per row.
KERNEL, NEXT_WEIGHTS, NEXT_BYTES, LATE_MASK, BUFFER_MASK, ARGUMENTS = range(6)
STEP_WORDS = 40

KERNEL_TYPE = ir.FunctionType(I64, [ADDRESS, ADDRESS, I64, I64])  # step, control, member, tasks so far -> the same
LINE = 64
SPINS_BEFORE_HELPING = 64
SPINS_BEFORE_YIELDING = 2000
LINES_PER_SPIN = 8


class Team:
    """A kernel's view of the threads that run it."""

    def __init__(self, step: Pointer, control: Pointer, member: Value, earlier_tasks: Value) -> None:
        self.step, self.control, self.member, self.task_total = step, control, member, earlier_tasks
        self.size = control[THREADS]
        self.scratch = Pointer.at(control[SCRATCH] + member * control[SCRATCH_BYTES], F32)

    def argument(self, index: int) -> Value:
        word, control = self.step[ARGUMENTS + index], self.control
        is_late, is_buffer = ((self.step[mask] & 1 << index).differs(0) for mask in (LATE_MASK, BUFFER_MASK))
        late = control[LATE + select(is_late, word, 0)]
        return select(is_late, late, select(is_buffer, control[BUFFERS] + word * control[BUFFER_ROWS], word))

    def tasks(self, count: Value) -> Iterator[Value]:
        """Loop over this thread's share of `count` tasks, then wait for the rest. A kernel does so exactly once."""
        base, self.task_total = self.task_total, self.task_total + count
        turn = Variable(0)
        with while_(lambda: turn < self.size):
            owner = (self.member + turn) % self.size
            first, last = (base + ceil_div(count * edge, self.size) for edge in (owner, owner + 1))
            counter, finished = (self.control + (CLAIMS + owner * SPACING)).typed(I64), Variable(0)
            cursor = Variable(first)
            with while_(lambda: cursor < last):
                seen = Value(builder().load_atomic(counter, "monotonic", 8))
                cursor.set(maximum(seen, first))
                with when(cursor < last):  # half of what is left, since each claim waits for all earlier stores
                    start, stop = cursor.get(), (cursor + last + 1) // 2
                    claim = builder().cmpxchg(counter, seen.raw, stop.raw, "monotonic")
                    with when(Value(builder().extract_value(claim, 1))):
                        yield from loop(start - base, stop - base)
                        finished += stop - start
                        cursor.set(stop)
            with when(finished > 0):
                builder().atomic_rmw("add", (self.control + DONE).typed(I64), finished.raw, "release")
            with when(turn.equals(0)):
                self._prefetch_while_waiting()
            turn.set(select(self._unfinished(), turn + 1, self.size))
        self._wait()

    def parts(self, count: Value, size: int) -> Iterator[tuple[Value, Value]]:
        """`tasks`, where each is `size` of `count` things: where the part starts, and where it stops."""
        for task in self.tasks(ceil_div(count, size)):
            yield task * size, minimum((task + 1) * size, count)

    def rows(self, count: Value, per_task: int) -> Iterator[Value]:
        """`parts`, one row at a time."""
        for start, stop in self.parts(count, per_task):
            yield from loop(start, stop)

    def _unfinished(self) -> Value:
        return Value(builder().load_atomic((self.control + DONE).typed(I64), "acquire", 8)) < self.task_total

    def _prefetch_while_waiting(self) -> None:
        """Keep the memory busy with the start of this thread's share of the next matrix."""
        share = Pointer.at(self.step[NEXT_WEIGHTS] + self.step[NEXT_BYTES] * self.member // self.size, I8)
        spins = Variable(0)
        with while_(lambda: (spins < SPINS_BEFORE_HELPING) & self._unfinished()):
            for line in range(LINES_PER_SPIN):
                share.prefetch((spins * LINES_PER_SPIN + line) * LINE)
            _pause()
            spins += 1

    def _wait(self) -> None:
        spins = Variable(0)
        with while_(self._unfinished):
            _pause()
            spins += 1
            with when(spins > SPINS_BEFORE_YIELDING):
                builder().call(builder().inttoptr(self.control[YIELD].raw, ir.FunctionType(I32, []).as_pointer()), [])


def _pause() -> None:
    triple = builder().module.triple
    if triple.startswith("x86_64"):
        call("llvm.x86.sse2.pause", VOID)
    elif triple.startswith(("aarch64", "arm64")):
        call("llvm.aarch64.isb", VOID, constant(15, I32))


def emit_replay(module: ir.Module) -> None:
    """The function that every thread runs: each step's kernel in turn."""
    function = ir.Function(module, ir.FunctionType(VOID, [ADDRESS]), ENTRY)
    with inside(function):
        control = Pointer(function.args[0], I64)
        member = builder().atomic_rmw("add", (control + ARRIVALS).typed(I64), I64(1), "monotonic")
        tasks = Variable(0)
        for index in loop(0, control[STEP_COUNT]):
            step = Pointer.at(control[STEPS], I64) + index * STEP_WORDS
            for word in range(STEP_WORDS, 2 * STEP_WORDS, LINE // 8):
                step.prefetch(word)
            kernel = builder().inttoptr(step[KERNEL].raw, KERNEL_TYPE.as_pointer())
            tasks.set(Value(builder().call(kernel, [step.raw, control.raw, member, tasks.raw])))
        builder().ret_void()
