"""The inner loops of matrix products: a few rows times a few columns, with every sum in a register."""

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
from heedful.kernels.language.vectors import filled, minimum, multiply_add, select
from heedful.kernels.quantising import GROUP, quantised_bytes
from heedful.kernels.team import LINE

PANEL = 64  # a panel holds 64 columns of weights: four features of each column, then the next four
QUAD = 4
TOP_BITS = -0x7F7F7F80  # 0x80 in each byte


def _registers_per_row(rows: int, most: int) -> int:
    """Fewer rows leave registers for more columns."""
    isa = target.get()
    return min(most, 1 << ((isa.tile_rows * isa.tile_registers // rows).bit_length() - 1))


@subroutine
def multiply_bytes(rows: Int, x: Bytes, depth: Int, panel: Bytes, out: Floats, ahead: Bytes, pace: Int) -> None:
    """`out[rows, PANEL]` = quantised rows times a panel. For each line of it, `pace` more bytes `ahead` are fetched."""
    for count in cases(rows, range(1, target.get().tile_rows + 1)):
        _byte_tile([x + row * quantised_bytes(depth) for row in range(count)], depth, panel, out, ahead, pace)


def _byte_tile(rows: list[Pointer], depth: Value, panel: Pointer, out: Pointer, ahead: Pointer, pace: Value) -> None:
    isa = target.get()
    lanes, registers = isa.lanes, _registers_per_row(len(rows), PANEL // isa.lanes)
    lines, fetched = registers * lanes * QUAD // LINE, Variable(0)
    for start in loop(0, depth, GROUP):
        notes = [row + depth + start // GROUP * 8 for row in rows]
        for column in loop(0, PANEL, registers * lanes):
            initial = [
                note.view(I32).load(1, 1).lane(0) if isa.unsigned_weights else constant(0, I32) for note in notes
            ]
            sums = [[Variable(offset.splat(lanes)) for _ in range(registers)] for offset in initial]
            for feature in loop(start, minimum(start + GROUP, depth), QUAD):
                stored = (panel + feature * PANEL + column * QUAD).view(I32)
                weights = [stored.load(register * lanes, lanes) for register in range(registers)]
                if not isa.unsigned_weights:
                    weights = [weight ^ TOP_BITS for weight in weights]
                for _ in range(lines):
                    ahead.prefetch(fetched)
                    fetched += pace
                for row, row_sums in zip(rows, sums, strict=True):
                    inputs = (row + feature).view(I32).load(0, 1).lane(0).splat(lanes)
                    for weight, total in zip(weights, row_sums, strict=True):
                        total.set(isa.dot(total, weight, inputs))
            for first in cases(start.equals(0), (True, False)):
                for row_index, (note, row_sums) in enumerate(zip(notes, sums, strict=True)):
                    scale, place = note.view(F32)[0], out + (row_index * PANEL + column)
                    for i, total in zip(range(0, PANEL, lanes), row_sums, strict=False):
                        real = total.to(F32)
                        place.store(i, real * scale if first else multiply_add(real, scale, place.load(i, lanes)))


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
