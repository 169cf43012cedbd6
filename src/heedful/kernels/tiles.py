"""The inner loops of matrix products: a few rows times a few columns, with every sum in a register."""

from collections.abc import Iterator

from heedful.kernels.instruction_sets import target
from heedful.kernels.language.control import cases, loop, subroutine, while_
from heedful.kernels.language.values import (
    F32,
    I32,
    LANES,
    Bytes,
    Floats,
    Int,
    Pointer,
    Value,
    Variable,
    constant,
)
from heedful.kernels.language.vectors import ceil_div, filled, minimum, multiply_add, select
from heedful.kernels.quantising import GROUP, group_notes, quantised_bytes
from heedful.kernels.team import LINE

PANEL = 64  # a panel holds 64 columns of weights: four features of each column, then the next four
QUAD = 4
TOP_BITS = -0x7F7F7F80  # 0x80 in each byte


def _registers_per_row(rows: int, most: int) -> int:
    """Fewer rows leave registers for more columns."""
    isa = target.get()
    return min(most, 1 << ((isa.tile_rows * isa.tile_registers // rows).bit_length() - 1))


@subroutine
def multiply_bytes(rows: Int, x: Bytes, panel: Bytes, out: Floats, ahead: Bytes, pace: Int, *, depth: int) -> None:
    """`out[rows, PANEL]` = quantised rows times a panel. For each line read, `pace` more bytes `ahead` are fetched.

    All the rows use one group's weights before the next group's are touched, so memory is read at an even rate.
    """
    tile_rows, stride, fetched = target.get().tile_rows, quantised_bytes(depth), Variable(0)
    height = ceil_div(rows, ceil_div(rows, tile_rows))
    for start in loop(0, depth, GROUP):
        for top in loop(0, rows, height):
            for count in cases(minimum(height, rows - top), range(1, tile_rows + 1)):
                tile = [x + top * stride + row * stride for row in range(count)]
                for sums, column in _group_sums(tile, start, depth, panel, ahead, fetched, pace):
                    _add_scaled(sums, tile, start, depth, out + top * PANEL + column)


def _group_sums(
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
) -> None:
    """`out[rows, columns]` = x times a matrix, for at most a tile's rows. Columns come in whole vectors."""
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
                            total.set(multiply_add(factor, weight, total))
                for row, row_sums in enumerate(sums):
                    for v, total in enumerate(row_sums):
                        (out + row * out_stride + column).store(v * LANES, total)
        column += fitting * LANES
