"""The product that follows a wide ReLU layer, nearly all of whose results are zero: only the others are multiplied.

A listed row holds, for each group of features, how many are not zero and then those, as floats whose lowest byte is
the feature's place in the group.
"""

import math

from heedful.kernels.instruction_sets import target
from heedful.kernels.language.control import loop
from heedful.kernels.language.values import F32, I32, LANES, Bytes, Floats, Int, Ints, Pointer, Value, Variable
from heedful.kernels.language.vectors import Size, ceil_div, compress, filled, lane_numbers, minimum, multiply_add
from heedful.kernels.quantising import GROUP
from heedful.kernels.rows import ROWS_PER_TASK
from heedful.kernels.step import kernel
from heedful.kernels.team import LINE, Team

LISTED_GROUP = GROUP + LANES  # room for the count, and for a last vector that is stored whole
LOOK_AHEAD = 16  # features


def listed_bytes(depth: Size) -> Size:
    return 4 * LISTED_GROUP * ceil_div(depth, GROUP)


def list_group(floats: Pointer, rows: Value, start: Value, depth: Value, factors: Pointer, listed: Pointer) -> None:
    """List, for a few rows, the group that begins at feature `start`. `floats` is `[rows, GROUP]`."""
    for row in loop(0, rows):
        group, count = (listed + row * listed_bytes(depth)).view(I32) + start // GROUP * LISTED_GROUP, Variable(0)
        for place in loop(0, minimum(depth - start, GROUP), LANES):
            bits = (floats.load(row * GROUP + place) * factors.load(start + place)).view(I32)
            entries, found = compress(bits & -GROUP | (lane_numbers() + place), bits.differs(0))
            group.store(1 + count, entries)
            count += found
        group[0] = count


@kernel
def sparse_linear(
    team: Team,
    rows: Int,
    x: Ints,
    out: Floats,
    residual: Floats,
    weights: Bytes,
    scales: Floats,
    biases: Floats,
    *,
    depth: int,
    width: int,
) -> None:
    """`out = matrix(x) + residual`, where `x` is listed and `weights` is `[depth, width]` signed bytes."""
    isa, stride = target.get(), listed_bytes(depth) // 4
    strip = math.gcd(width, 1 << (isa.tile_rows * isa.tile_registers * isa.lanes).bit_length() - 1)
    factors, places = Pointer.on_stack(depth + LANES), Pointer.on_stack(depth + LANES, I32)
    for row in team.rows(rows, ROWS_PER_TASK):
        count = Variable(0)
        for start in loop(0, depth, GROUP):
            group = x + row * stride + start // GROUP * LISTED_GROUP
            for line in (0, LANES):
                group.prefetch(stride + line)
            for index in loop(0, group[0], LANES):
                entries = group.load(1 + index)
                factors.store(count + index, (entries & -GROUP).view(F32))
                places.store(count + index, ((entries & GROUP - 1) + start) * width)
            count += group[0]

        for column in loop(0, width, strip):
            sums = {offset: Variable(filled(0.0)) for offset in range(0, strip, LANES)}
            for offset in sums:
                for floats in (residual, out):
                    floats.prefetch(row * width + column + offset)
            for index in loop(0, count):
                later, own = (weights + column + places[i] for i in (minimum(index + LOOK_AHEAD, count - 1), index))
                for offset in range(0, 2 * strip, LINE):  # the next strip's too
                    later.prefetch(offset)
                factor = factors[index]
                for offset, total in sums.items():
                    total.set(multiply_add(factor, own.load(offset).to(I32).to(F32), total))
            for offset, total in sums.items():
                y = multiply_add(total, scales.load(column + offset), biases.load(column + offset))
                out.store(row * width + column + offset, y + residual.load(row * width + column + offset))
