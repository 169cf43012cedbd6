"""Which format a file is in, for training and prediction alike."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from heedful.data.examples import Columns
from heedful.data.files import STANDARD_INPUT, format_suffix, joined, split_lines, text_blocks
from heedful.data.parquet import is_parquet, parquet_records
from heedful.data.records import Records, json_document, json_lines
from heedful.data.table import Table, grid_table
from heedful.data.tmx import tmx_records
from heedful.data.workbooks import WORKBOOK_NAME, workbook_rows
from heedful.errors import HeedfulError

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_HEAD_CHARACTERS = 1 << 20
_JSON_START = re.compile(r'\s*+(?:\[\s*+)?\{\s*+"(?:[^"\\]|\\.)*+"\s*+:')
_JSON_LINES = re.compile(r"\s*+[\[{][^\n]*[]}][ \r]*+\n\s*+[^\s,]")


@dataclass(frozen=True, slots=True)
class Lines:
    """Text that is not JSON: CSV, TSV, CoNLL or fastText."""

    name: str
    lines: Iterator[str]


def is_table(path: Path) -> bool:
    """Whether the name says that a file holds rows, and not running text."""
    suffixes = (".csv", ".tsv", ".tmx", *JSON_SUFFIXES)
    return format_suffix(path) in suffixes or is_parquet(path) or bool(WORKBOOK_NAME.fullmatch(str(path)))


def open_data(path: Path | None, columns: Columns, notes: list[str]) -> Table | Records | Lines:
    """A file, or standard input for None."""
    name = str(path or STANDARD_INPUT)
    suffix = format_suffix(name)
    if book := WORKBOOK_NAME.fullmatch(name):
        return grid_table(name, workbook_rows(Path(book[1]), book[2], notes), columns)
    if path and is_parquet(path):
        return Records(name, parquet_records(path))
    if path and suffix in (".tmx", ".xml"):
        return Records(name, tmx_records(path, notes))
    later, head = text_blocks(path, notes), ""
    for block in later:
        head += block
        if len(head) > _HEAD_CHARACTERS:
            break
    else:
        if not head.strip():
            raise HeedfulError(f"{name} is empty.")
    blocks = chain([head], later)
    if suffix not in JSON_SUFFIXES and not _JSON_START.match(head):
        return Lines(name, split_lines(name, blocks))
    first = head.lstrip()[:100].partition("\n")[0].strip()
    said_to_be_lines = suffix in (".jsonl", ".ndjson") and first not in ("[", "{") and not first.startswith("[{")
    if said_to_be_lines or _JSON_LINES.match(head):
        return Records(name, json_lines(name, split_lines(name, blocks)))
    return Records(name, json_document(name, joined(name, blocks), notes))
