"""A Parquet file's rows as records."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from heedful.data.files import check_expansion, opened
from heedful.data.table import record_size
from heedful.errors import HeedfulError

_BATCH_ROWS, _ROW_BYTES = 256, 16


def parquet_records(path: Path) -> Iterator[tuple[int, Any]]:
    """Class numbers become the names that Hugging Face stores with them."""
    try:
        import pyarrow as arrow
        from pyarrow.parquet import ParquetFile
    except ImportError:
        raise HeedfulError(f"{path}: reading Parquet needs `pip install 'heedful[parquet]'`.") from None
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
