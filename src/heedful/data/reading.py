"""The one way in: files or Python objects to a task's examples."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from heedful.data import names, objects
from heedful.data.cells import column_values, is_blank
from heedful.data.columns import ROLES
from heedful.data.conll import read_conll, sentence_column, table_lines
from heedful.data.documents import add_classes, add_document, skipping_unreadable
from heedful.data.examples import TASKS, Columns, Dataset, Document
from heedful.data.exports import plain_records
from heedful.data.files import files_below, format_suffix
from heedful.data.formats import Lines, is_table, open_data
from heedful.data.labels import add_labelled, fasttext_rows, is_fasttext
from heedful.data.languages import Languages, language_pair
from heedful.data.parallel import group_files, read_parallel
from heedful.data.records import Records
from heedful.data.rows import read_table
from heedful.data.spans import read_tagged
from heedful.data.table import Table, delimited_table, records_table, row_size, take_sample
from heedful.errors import HeedfulError

Data = str | os.PathLike[str] | Iterable[Any]

# So many bad rows mean that the file was misunderstood, and then the rest cannot be trusted either.
_MANY_ROWS, _LARGE_SHARE = 10, 0.2
_CAUSES_SHOWN, _FIRST_ITEMS, _FIRST_LINES = 3, 1000, 50
_LIST_CELL = re.compile(r"""(?:^|\t)"?\[(?:[\[(]\d|\{["']|['"][^\t]*['"]\])""")
_UNCHOSEN = Columns()


def read(task: str, data: Data, columns: Columns = _UNCHOSEN, languages: Languages = None) -> Dataset[Any]:
    """Read a path, several paths, or any iterable of examples. The examples need not fit in memory.

    Where headers or file suffixes name languages, `languages` says which is the source.
    """
    dataset = read_all(task, data, columns, languages)
    if dataset.refusals:
        raise HeedfulError(dataset.refusals[0])
    return dataset


def read_all(task: str, data: Data, columns: Columns, languages: Languages = None) -> Dataset[Any]:
    """Like `read`, but too many bad rows are no error."""
    _check_request(task, columns)
    if isinstance(data, str) and task == "generate" and "\n" in data:
        data = [Document(data)]
    if hasattr(data, "to_dict") and hasattr(data, "columns"):  # a pandas table iterates over its column names
        data = data.to_dict("records")
    later: Iterator[Any] = iter([Path(data)] if isinstance(data, str | os.PathLike) else data)
    if not (first := list(islice(later, _FIRST_ITEMS))):
        raise HeedfulError("No data was given.")
    languages = language_pair(languages)
    dataset: Dataset[Any] = Dataset()
    if objects.are_paths(task, first):
        paths = [Path(os.path.expanduser(item)) for item in chain(first, later)]  # noqa: PTH111 (pathlib's raises for `~a.csv`)
        _read_paths(dataset, task, paths, columns, languages)
        return dataset
    with _judging(dataset, task, objects.NAME):
        _read_opened(dataset, task, objects.object_records(task, chain(first, later)), columns, languages)
    dataset.notes[:] = [note for note in dataset.notes if " in column " not in note]
    return dataset


def _check_request(task: str, columns: Columns) -> None:
    if task not in TASKS:
        raise HeedfulError(f"There is no task {task!r}. The tasks are {', '.join(TASKS)}.")
    for role, choice in asdict(columns).items():
        if choice is not None and role not in ROLES[task]:
            flags = " and ".join(f"--{usable}" for usable in ROLES[task])
            raise HeedfulError(f"--{role} does not apply to {task}, which takes {flags}.")


@contextmanager
def _judging(dataset: Dataset[Any], task: str, name: str, tolerant: bool = False) -> Iterator[None]:
    """Adds a refusal if too little of what the block reads can be used."""
    examples, earlier = len(dataset.examples), len(dataset.problems)
    yield
    dataset.sources += 1
    problems = dataset.problems[earlier:]
    if all(problem.file == name for problem in problems):
        dataset.problems[earlier:] = problems = sorted(problems, key=lambda problem: problem.line)
    good, bad = len(dataset.examples) - examples, len(problems)
    causes = "".join(f"\n  {problem}" for problem in problems[:_CAUSES_SHOWN])
    if not good:
        dataset.refusals.append(f"{name} holds no usable examples to {task}{':' if causes else '.'}{causes}")
    elif not tolerant and (bad > good or (bad >= _MANY_ROWS and bad > _LARGE_SHARE * (good + bad))):
        dataset.refusals.append(f"{name}: {bad:,} rows cannot be used, beside {good:,} that can. The first:{causes}")


def _read_paths(dataset: Dataset[Any], task: str, paths: list[Path], columns: Columns, languages: Languages) -> None:
    for group in group_files(paths) if task == "translate" else [[path] for path in paths]:
        languages = languages or dataset.languages  # later files follow the first one's direction
        path, is_folder = group[0], group[0].is_dir()
        if is_folder and task != "generate" and (files := _data_files(task, path)):
            dataset.notes.append(f"{path}: read {', '.join(str(file.relative_to(path)) for file in files)}")
            _read_paths(dataset, task, files, columns, languages)
            continue
        with _judging(dataset, task, " and ".join(map(str, group)), tolerant=is_folder and task == "generate"):
            if len(group) == 2:
                read_parallel(dataset, group, languages)
            elif not is_folder:
                _read_file(dataset, task, path, columns, languages, is_table(path))
            elif task == "classify":
                add_classes(dataset, path)
            else:
                for file in files_below(path):  # among source code, a .json or .csv file is text like any other
                    with skipping_unreadable(dataset, file):
                        has_rows = format_suffix(file) in (".jsonl", ".parquet")
                        _read_file(dataset, task, file, columns, languages, has_rows)


def _data_files(task: str, folder: Path) -> list[Path]:
    """A folder's files, if each holds many examples."""
    files = [path for path in files_below(folder) if not path.name.upper().startswith(("README", "LICEN"))]
    return files if task != "classify" or all(map(is_table, files)) else []


def _read_file(
    dataset: Dataset[Any], task: str, path: Path, columns: Columns, languages: Languages, has_rows: bool
) -> None:
    if task == "generate" and columns.text is None and not has_rows:
        add_document(dataset, path)
    else:
        _read_opened(dataset, task, open_data(path, columns, dataset.notes), columns, languages)


def _read_opened(
    dataset: Dataset[Any], task: str, source: Table | Records | Lines, columns: Columns, languages: Languages
) -> None:
    name = source.name
    if isinstance(source, Lines):
        head = take_sample(source.lines, len, _FIRST_LINES)
        lines = chain(head, source.lines)
        if task == "classify" and is_fasttext(head):
            return add_labelled(dataset, name, fasttext_rows(dataset, name, lines))
        if task == "tag" and not _is_delimited(name, head):
            return read_conll(dataset, name, enumerate(lines, 1), columns)
        source = delimited_table(name, lines, columns)
    if isinstance(source, Records):
        records = plain_records(dataset, task, source)
        if task == "tag":
            return read_tagged(dataset, name, records, columns)
        source = records_table(name, records)
    if task == "tag":
        return _read_tagged_table(dataset, source, columns)
    return read_table(dataset, task, source, columns, languages)


def _is_delimited(name: str, head: list[str]) -> bool:
    """Whether a file to tag is a table, and not CoNLL, where quotes and commas are words."""
    filled = [line for line in head if line.strip()]
    if format_suffix(name) == ".csv":
        return sum("," in line or ";" in line for line in filled) * 2 > len(filled) or "\t" in "".join(filled)
    titles = filled[0].split("\t") if filled else []
    if names.best_named(titles, "tags") and (names.best_named(titles, "text") or sentence_column(titles) is not None):
        return True
    return sum(bool(_LIST_CELL.search(line)) for line in filled) * 4 > len(filled) and format_suffix(name) == ".tsv"


def _read_tagged_table(dataset: Dataset[Any], table: Table, columns: Columns) -> None:
    head = take_sample(table.rows, row_size)
    rows, header = chain(head, table.rows), [*map(names.plain_name, table.header or ["text", "label"])]
    tags = names.best_named(header, "tags") if columns.label is None else [table.find(columns.label, "label")]
    cells = [cell for column in tags for cell in column_values(head, column)]
    word_rows = sum(" " in cell or cell.startswith("[") for cell in cells) * 2 <= len(cells)
    if word_rows and "annotation_id" not in header:  # Label Studio's cells of spans may all be empty
        return read_conll(dataset, table.name, table_lines(replace(table, rows=rows)), columns)
    records = ((line, dict(zip(header, row, strict=False))) for line, row in rows if not is_blank(row))
    return read_tagged(dataset, table.name, plain_records(dataset, "tag", Records(table.name, records)), columns)
