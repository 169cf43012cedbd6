"""The inner loops of matrix products: a few rows times a few columns, with every sum in a register.

A paired matrix uses Winograd's identity for half its features: x₁w₁ + x₂w₂ = (w₁ + x₂)(w₂ + x₁) - x₁x₂ - w₁w₂. The
last two terms are known beforehand, so two additions replace a multiplication, and they run on otherwise idle pipes.
The result is exact, but the numbers must have seven bits.
"""

from collections.abc import Iterator

from heedful.kernels.instruction_sets import bfloat16_dot, target
from heedful.kernels.language.control import cases, loop, subroutine, while_
from heedful.kernels.language.values import (
    F32,
    I8,
    I32,
    LANES,
    Bytes,
    Floats,
    Index,
    Int,
    Pointer,
    Value,
    Variable,
    constant,
    value,
)
from heedful.kernels.language.vectors import ceil_div, filled, minimum, multiply_add, select
from heedful.kernels.quantising import BLOCK, GROUP, group_notes, quantised_bytes
from heedful.kernels.team import LINE

PANEL = 64  # a panel holds 64 columns of weights: four features of each column, then the next four
QUAD = 4
TOP_BITS = -0x7F7F7F80  # 0x80 in each byte


def stored_depth(depth: int, paired: bool) -> int:
    """A panel's bytes for each column. Each group of a paired one starts with what its columns' sums start from."""
    return depth + paired * QUAD * ceil_div(depth, GROUP)


def _registers_per_row(rows: int, most: int) -> int:
    """Fewer rows leave registers for more columns."""
    isa = target.get()
    return min(most, 1 << ((isa.tile_rows * isa.tile_registers // rows).bit_length() - 1))


@subroutine
def multiply_bytes(
    rows: Int, x: Bytes, panel: Bytes, out: Floats, ahead: Bytes, pace: Int, *, depth: int, paired: bool
) -> None:
    """`out[rows, PANEL]` = quantised rows times a panel. For each line read, `pace` more bytes `ahead` are fetched.

    All the rows use one group's weights before the next group's are touched, so memory is read at an even rate.
    """
    tile_rows, stride, fetched = target.get().tile_rows, quantised_bytes(depth), Variable(0)
    height, group_sums = ceil_div(rows, ceil_div(rows, tile_rows)), _paired_sums if paired else _plain_sums
    for start in loop(0, depth, GROUP):
        for top in loop(0, rows, height):
            for count in cases(minimum(height, rows - top), range(1, tile_rows + 1)):
                tile = [x + top * stride + row * stride for row in range(count)]
                for sums, column in group_sums(tile, start, depth, panel, ahead, fetched, pace):
                    _add_scaled(sums, tile, start, depth, out + top * PANEL + column)


def _plain_sums(
    rows: list[Pointer], start: Value, depth: int, panel: Pointer, ahead: Pointer, fetched: Variable, pace: Value
) -> Iterator[tuple[list[list[Variable]], Value]]:
    """Loop over the panel's columns, as many at a time as there are registers for, with one group's exact sums."""
    isa = target.get()
    lanes, registers = isa.lanes, _registers_per_row(len(rows), PANEL // isa.lanes)
    lines = registers * lanes * QUAD // LINE
    for column in loop(0, PANEL, registers * lanes):
        notes = [group_notes(row, start, depth).view(I32) for row in rows]
        initial = [note[1].to(I32) if isa.unsigned_weights else constant(0, I32) for note in notes]
        sums = [[Variable(offset.splat(lanes)) for _ in range(registers)] for offset in initial]
        for feature in loop(start, minimum(start + GROUP, depth), QUAD):
            stored = (panel + feature * PANEL + column * QUAD).view(I32)
            weights = [stored.load(register * lanes, lanes) for register in range(registers)]
            if not isa.unsigned_weights:
                weights = [weight ^ TOP_BITS for weight in weights]
            for line in range(lines):
                (ahead + fetched).prefetch(line * LINE)
            fetched += lines * pace
            for row, row_sums in zip(rows, sums, strict=True):
                inputs = (row + feature).view(I32)[0].to(I32).splat(lanes)
                for weight, total in zip(weights, row_sums, strict=True):
                    total.set(isa.dot(total, weight, inputs))
        yield sums, column


def _paired_sums(
    rows: list[Pointer], start: Value, depth: int, panel: Pointer, ahead: Pointer, fetched: Variable, pace: Value
) -> Iterator[tuple[list[list[Variable]], Value]]:
    """As `_plain_sums`, for a whole panel with VNNI. In each block, the first quarter is paired with the second."""
    dot, group = target.get().dot, panel + (start + start // GROUP * QUAD) * PANEL

    def weights(quad: Index) -> list[Value]:
        for line in range(QUAD):
            (ahead + fetched).prefetch(line * LINE)
        fetched.set(fetched + QUAD * pace)
        return [(group + quad * (QUAD * PANEL)).view(I32).load(column) for column in range(0, PANEL, LANES)]

    def inputs(row: Pointer, feature: Value) -> Value:
        return (row + start + feature).view(I32)[0].to(I32).splat()

    def added(first: Value, second: Value) -> Value:
        return (first.view(I8) + second.view(I8)).view(I32)

    terms = weights(0)
    sums = [[Variable(term + group_notes(row, start, depth).view(I32)[1]) for term in terms] for row in rows]
    for quad in loop(0, minimum(depth - start, GROUP) // QUAD, 4):
        feature = quad // LANES * BLOCK + quad % LANES
        pairs = list(zip(weights(quad + 1), weights(quad + 2), strict=True))
        for row, row_sums in zip(rows, sums, strict=True):
            x1, x2 = inputs(row, feature), inputs(row, feature + LANES)
            for (w1, w2), total in zip(pairs, row_sums, strict=True):
                total.set(dot(total, added(w1, x2), added(w2, x1)))
        for quarter in (2, 3):
            plain = weights(quad + (quarter + 1))
            for row, row_sums in zip(rows, sums, strict=True):
                x = inputs(row, feature + quarter * LANES)
                for weight, total in zip(plain, row_sums, strict=True):
                    total.set(dot(total, weight, x))
    yield sums, value(0)


def _add_scaled(sums: list[list[Variable]], rows: list[Pointer], start: Value, depth: int, out: Pointer) -> None:
    lanes = target.get().lanes
    for first in cases(start.equals(0), (True, False)):
        for index, (row, row_sums) in enumerate(zip(rows, sums, strict=True)):
            scale = group_notes(row, start, depth)[0]
            for register, total in enumerate(row_sums):
                real, place = total.to(F32), index * PANEL + register * lanes
                out.store(place, real * scale if first else multiply_add(real, scale, out.load(place, lanes)))


@subroutine
def multiply_floats(
    rows: Int,
    columns: Int,
    depth: Int,
    x: Floats,
    x_stride: Int,
    matrix: Floats,
    feature_stride: Int,
    vector_stride: Int,
    out: Floats,
    out_stride: Int,
    *,
    bfloat16: bool = False,
) -> None:
    """`out[rows, columns]` = x times a matrix, for at most a tile's rows. Columns come in whole vectors.

    With `bfloat16`, each float of x and of the matrix is two bfloat16 numbers, and `depth` counts the pairs.
    """
    isa = target.get()
    most = max(1, isa.tile_registers * isa.lanes // LANES)
    widths = [width for width in (1, 2, 4) if width <= most]
    column = Variable(0)
    with while_(lambda: column < columns):
        fitting = Variable(1)
        for width in widths:
            fitting.set(select(columns - column > (width - 1) * LANES, width, fitting))
        for count in cases(rows, range(1, isa.tile_rows + 1)):
            for width in cases(fitting, widths):
                sums = [[Variable(filled(0.0)) for _ in range(width)] for _ in range(count)]
                strip = matrix + column // LANES * vector_stride
                for feature in loop(0, depth):
                    weights = [(strip + feature * feature_stride).load(v * vector_stride) for v in range(width)]
                    for row, row_sums in enumerate(sums):
                        factor = (x + row * x_stride)[feature]
                        for weight, total in zip(weights, row_sums, strict=True):
                            total.set((bfloat16_dot if bfloat16 else multiply_add)(factor, weight, total))
                for row, row_sums in enumerate(sums):
                    for v, total in enumerate(row_sums):
                        (out + row * out_stride + column).store(v * LANES, total)
        column += fitting * LANES
