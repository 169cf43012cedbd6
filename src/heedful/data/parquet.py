"""A Parquet file's rows as records, and a copy of one with columns added."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from heedful.data.cells import Cell
from heedful.data.files import check_expansion, format_suffix, opened
from heedful.data.table import record_size
from heedful.errors import HeedfulError

_BATCH_ROWS, _WRITTEN_ROWS, _ROW_BYTES = 256, 16_384, 16


def is_parquet(path: Path | None) -> bool:
    return format_suffix(path or "") in (".parquet", ".pq")


def parquet_records(path: Path) -> Iterator[tuple[int, Any]]:
    """Class numbers become the names that Hugging Face stores with them."""
    try:
        import pyarrow as arrow
        from pyarrow.parquet import ParquetFile
    except ImportError:
        raise HeedfulError(f"{path}: reading Parquet needs `pip install pyarrow`.") from None
    with opened(path) as stream:
        try:
            file, packed, unpacked, line = ParquetFile(stream), path.stat().st_size, 0, 0
            declared = sum(file.metadata.row_group(at).total_byte_size for at in range(file.num_row_groups))
            check_expansion(path, packed, max(declared, file.metadata.num_rows * _ROW_BYTES))
            classes = _class_names((file.schema_arrow.metadata or {}).get(b"huggingface", b"{}"))
            # One group at a time, since pyarrow otherwise keeps what it has read of the file.
            for group in range(file.num_row_groups):
                for batch in file.iter_batches(_BATCH_ROWS, [group], use_threads=False):
                    for record in batch.to_pylist():
                        check_expansion(path, packed, unpacked := unpacked + record_size((line, record)))
                        named = {key: _named(record[key], names) for key, names in classes.items() if key in record}
                        yield (line := line + 1), record | named
        except HeedfulError:
            raise
        except (arrow.ArrowException, OSError, ValueError, OverflowError) as error:
            raise HeedfulError(f"{path} is damaged or is not a Parquet file: {str(error).strip()}") from None


@contextmanager
def extended_parquet(source: Path, stream: BinaryIO, titles: list[str]) -> Iterator[Callable[[Sequence[str]], None]]:
    """Takes the new cells of each row in turn. The other columns are copied, and so keep their types."""
    import pyarrow as arrow
    from pyarrow.parquet import ParquetFile, ParquetWriter

    with ParquetFile(source) as file, ExitStack() as stack:
        groups = (file.iter_batches(_WRITTEN_ROWS, [group], use_threads=False) for group in range(file.num_row_groups))
        batches = (batch for group in groups for batch in group if len(batch))
        batch, writer = next(batches), None
        rows: list[Sequence[str]] = []
        kinds: list[type] = []

        def add(cells: Sequence[str]) -> None:
            nonlocal batch, writer, kinds
            rows.append(cells)
            if len(rows) < len(batch):
                return
            columns = list(zip(*rows, strict=True))
            kinds = kinds or [float if any(isinstance(cell, Cell) for cell in each) else str for each in columns]
            for title, kind, column in zip(titles, kinds, columns, strict=True):
                values = [kind(cell) if cell else None for cell in column]
                batch = batch.append_column(title, arrow.array(values, "float64" if kind is float else "string"))
            writer = writer or stack.enter_context(ParquetWriter(stream, batch.schema))
            writer.write_batch(batch)
            rows.clear()
            batch = next(batches, None)

        yield add


def _class_names(metadata: bytes) -> dict[str, dict[int, Any]]:
    try:
        features = json.loads(metadata)["info"]["features"].items()
        inner = {key: kind[0] if isinstance(kind, list) else kind.get("feature", kind) for key, kind in features}
        return {key: dict(enumerate(kind["names"])) for key, kind in inner.items() if "names" in kind}
    except (ValueError, LookupError, TypeError, AttributeError):
        return {}


def _named(value: Any, names: dict[int, Any]) -> Any:
    """An unlabelled row has -1, and so no name."""
    if isinstance(value, list):
        return [_named(item, names) for item in value]
    return names.get(value) if isinstance(value, int) else value
