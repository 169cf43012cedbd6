"""The linear layer's kernel, with its bias, activation, gate, residual and the next layer's quantising fused in."""

from heedful.kernels.activations import ACTIVATIONS
from heedful.kernels.instruction_sets import target
from heedful.kernels.language.control import loop
from heedful.kernels.language.values import F32, LANES, Bytes, Floats, Int, Pointer, Value
from heedful.kernels.language.vectors import ceil_div, maximum, minimum, multiply_add, select
from heedful.kernels.matrices import Matrix
from heedful.kernels.quantising import BLOCK_VECTORS, GROUP, Storage, padded, quantise_group, quantised_bytes
from heedful.kernels.sparse import list_group, listed_bytes, sparse_linear
from heedful.kernels.step import Buffer, Late, Step, kernel
from heedful.kernels.team import LINE, Team
from heedful.kernels.tiles import PANEL, multiply_bytes, multiply_floats, stored_depth

CHUNK_BYTES = 300_000  # of input rows that stay in a core's own cache while the weights pass by
ROWS_WORTH_OWNING = 96  # with this many for each thread, threads divide rows instead of columns
BAND = 24  # rows that use a weight while it is in the nearest cache
STREAM_DISTANCE = 16384  # how far ahead to fetch weights that are read only once


def linear(
    matrix: Matrix,
    rows: Late,
    x: Buffer,
    out: Buffer,
    activation: str = "none",
    residual: Buffer | None = None,
    reader: Matrix | None = None,
) -> Step:
    """`out = activation(matrix(x)) + residual`, quantised for `reader` if given. `x` must suit the storage."""
    shape = matrix.shape
    if shape.storage == "sparse":
        assert activation == "none" and residual is not None and reader is None
        return sparse_linear(
            rows=rows, x=x, out=out, residual=residual, weights=matrix.weights, scales=matrix.scales,
            biases=matrix.biases, depth=shape.depth, width=shape.columns,
        )  # fmt: skip
    return _linear(
        rows=rows, inputs=shape.inputs, width=padded(shape.outputs), x=x, out=out, residual=residual,
        weights=matrix.weights, scales=matrix.scales, biases=matrix.biases, balance=reader and reader.balance,
        depth=shape.depth, activation=activation, gated=shape.gated, adds=residual is not None,
        storage=shape.storage, reader=reader and reader.shape.storage,
    )  # fmt: skip


def _row_chunks(rows: Value, row_bytes: int, spans: Value, threads: Value) -> Value:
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
    depth: int,
    activation: str,
    gated: bool,
    adds: bool,
    storage: Storage,
    reader: Storage | None,
) -> None:
    """A task is a chunk of rows by a span of outputs, and is done one band of rows at a time."""
    in_floats, paired, quantises = storage == "floats", storage == "paired", reader is not None
    tile_rows, span, parts = target.get().tile_rows, GROUP if quantises else PANEL, 2 if gated else 1
    row_bytes, lines = (4 * depth, 4 * depth) if in_floats else (quantised_bytes(depth), stored_depth(depth, paired))
    panel_bytes = lines * PANEL
    spans, tiles = ceil_div(width, span), ceil_div(rows, tile_rows)
    chunks = minimum(_row_chunks(rows, row_bytes, spans, team.size), tiles)
    band_tiles = 1 if in_floats else BAND // tile_rows
    band = band_tiles * tile_rows
    sums, group = Pointer.on_stack(band * span * parts), Pointer.on_stack(band * GROUP)

    for task in team.tasks(chunks * spans):
        chunk, start = task // spans, task % spans * span
        size = minimum(span, width - start)
        first_tile, last_tile = tiles * chunk // chunks, tiles * (chunk + 1) // chunks
        panels, own_weights = size // PANEL * parts, weights + start // PANEL * parts * panel_bytes
        own_scales, own_biases = scales + start * parts, biases + start * parts
        for offset in loop(0, size * parts, LANES):
            for numbers in (own_scales, own_biases, *([balance + start, balance + width + start] if quantises else [])):
                numbers.prefetch(offset)

        # The next task's weights arrive at an even pace while this one's are in use.
        passes = last_tile - first_tile
        pace, distance = ceil_div(LINE, passes), select(passes > band_tiles, panels * panel_bytes, STREAM_DISTANCE)
        for tile in loop(first_tile, last_tile, band_tiles):
            top, band_passes = rows * tile // tiles, minimum(band_tiles, last_tile - tile)
            count, source = rows * (tile + band_passes) // tiles - top, x + top * row_bytes
            for index in loop(0, panels):
                panel, result = own_weights + index * panel_bytes, sums + index * (band * PANEL)
                if in_floats:
                    multiply_floats(count, PANEL, inputs, source, depth, panel, LANES, LANES * depth, result, PANEL)
                else:
                    ahead = own_weights + distance + ((tile - first_tile) * panels + index * band_passes) * lines * pace
                    multiply_bytes(count, source, panel, result, ahead, pace, depth=depth, paired=paired)

            for block in loop(0, size, PANEL):
                for row in loop(0, count):
                    totals, place = sums + (block * parts * band + row * PANEL), (top + row) * width + start + block
                    for i in BLOCK_VECTORS:
                        first, *second = (
                            multiply_add(
                                totals.load(column * band + i),
                                own_scales.load(block * parts + column + i),
                                own_biases.load(block * parts + column + i),
                            )
                            for column in range(0, parts * PANEL, PANEL)
                        )
                        y = ACTIVATIONS[activation](first) * second[0] if gated else ACTIVATIONS[activation](first)
                        y = y + residual.load(place + i) if adds else y
                        (group + row * GROUP + block if quantises else out.view(F32) + place).store(i, y)
            if reader == "sparse":
                list_group(group, count, start, width, balance, out + top * listed_bytes(width))
            elif quantises:
                quantised = out + top * quantised_bytes(width)
                quantise_group(group, count, start, width, balance, quantised, paired=reader == "paired")
