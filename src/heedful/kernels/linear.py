"""The linear layer's kernel, with its bias, activation, gate, residual and the next layer's quantising fused in."""

from heedful.kernels.activations import ACTIVATIONS
from heedful.kernels.instruction_sets import target
from heedful.kernels.language.control import loop
from heedful.kernels.language.values import F32, LANES, Bytes, Floats, Int, Pointer, Value
from heedful.kernels.language.vectors import ceil_div, maximum, minimum, multiply_add, select
from heedful.kernels.matrices import Matrix
from heedful.kernels.quantising import GROUP, padded, quantise_group, quantised_bytes
from heedful.kernels.step import Buffer, Late, Step, kernel
from heedful.kernels.team import LINE, Team
from heedful.kernels.tiles import PANEL, multiply_bytes, multiply_floats

CHUNK_BYTES = 300_000  # of input rows that stay in a core's own cache while the weights pass by
ROWS_WORTH_OWNING = 96  # with this many for each thread, threads divide rows instead of columns
STREAM_DISTANCE = 4096  # how far ahead to fetch weights that are read only once


def linear(
    matrix: Matrix,
    rows: Late,
    x: Buffer,
    out: Buffer,
    activation: str = "none",
    residual: Buffer | None = None,
    reader: Matrix | None = None,
) -> Step:
    """`out = activation(matrix(x)) + residual`, quantised for `reader` if given. `x` is quantised unless precise."""
    shape = matrix.shape
    return _linear(
        rows=rows, inputs=shape.inputs, width=padded(shape.outputs), x=x, out=out, residual=residual,
        weights=matrix.weights, scales=matrix.scales, biases=matrix.biases, balance=reader and reader.balance,
        activation=activation, gated=shape.gated, precise=shape.precise,
        adds=residual is not None, quantises=reader is not None,
    )  # fmt: skip


def _row_chunks(rows: Value, row_bytes: Value, spans: Value, threads: Value) -> Value:
    """Into how many parts to cut the rows: each must fit the cache, and there must be tasks for every thread."""
    chunks = ceil_div(rows * row_bytes, CHUNK_BYTES)
    chunks = select(rows >= ROWS_WORTH_OWNING * threads, ceil_div(chunks, threads) * threads, chunks)
    return maximum(chunks, minimum(ceil_div(2 * threads, spans), rows // 12))


@kernel
def _linear(
    team: Team,
    rows: Int,
    inputs: Int,
    width: Int,
    x: Bytes,
    out: Bytes,
    residual: Floats,
    weights: Bytes,
    scales: Floats,
    biases: Floats,
    balance: Floats,
    *,
    activation: str,
    gated: bool,
    precise: bool,
    adds: bool,
    quantises: bool,
) -> None:
    """A task is a chunk of rows by a span of outputs, and is done one tile of rows at a time."""
    tile_rows, span, parts = target.get().tile_rows, GROUP if quantises else PANEL, 2 if gated else 1
    depth = padded(inputs)
    row_bytes = 4 * depth if precise else quantised_bytes(depth)
    panel_bytes = depth * PANEL * (4 if precise else 1)
    spans, tiles = ceil_div(width, span), ceil_div(rows, tile_rows)
    chunks = minimum(_row_chunks(rows, row_bytes, spans, team.size), tiles)
    sums = Pointer.on_stack(tile_rows * span * parts)

    for task in team.tasks(chunks * spans):
        chunk, start = task // spans, task % spans * span
        first_tile, last_tile = tiles * chunk // chunks, tiles * (chunk + 1) // chunks
        first_panel, panels = start // PANEL * parts, minimum(span, width - start) // PANEL * parts
        own_weights = weights + first_panel * panel_bytes
        # The next task's weights arrive at an even pace while this one's are in use.
        passes = last_tile - first_tile
        pace, distance = ceil_div(LINE, passes), select(passes > 1, panels * panel_bytes, STREAM_DISTANCE)
        for tile in loop(first_tile, last_tile):
            top, bottom = rows * tile // tiles, rows * (tile + 1) // tiles
            for index in loop(0, panels):
                source, panel = x + top * row_bytes, own_weights + index * panel_bytes
                result = sums + index * (tile_rows * PANEL)
                if precise:
                    multiply_floats(
                        bottom - top, PANEL, inputs, source, depth, panel, LANES, LANES * depth, result, PANEL
                    )
                else:
                    ahead = own_weights + distance + ((tile - first_tile) * panels + index) * depth * pace
                    multiply_bytes(bottom - top, source, depth, panel, result, ahead, pace)

            for row in loop(top, bottom):

                def finished(offset: int) -> Value:
                    def scaled(part: int) -> Value:
                        panel, lane = offset // PANEL * parts + part, offset % PANEL
                        column = (first_panel + panel) * PANEL + lane
                        total = sums.load((panel * tile_rows + row - top) * PANEL + lane)
                        return multiply_add(total, scales.load(column), biases.load(column))

                    y = ACTIVATIONS[activation](scaled(0))
                    y = y * scaled(1) if gated else y
                    return y + residual.load(row * width + start + offset) if adds else y

                if quantises:
                    quantise_group(finished, start, width, balance, out + row * quantised_bytes(width))
                else:
                    for offset in range(0, span, LANES):
                        out.view(F32).store(row * width + start + offset, finished(offset))
