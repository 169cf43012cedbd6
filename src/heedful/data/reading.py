"""The one way in: files or Python objects to a task's examples."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from heedful.data import objects
from heedful.data.columns import ROLES
from heedful.data.conll import read_conll, tagged_records
from heedful.data.examples import TASKS, Columns, Dataset, Document, Problem
from heedful.data.files import read_text, split_lines
from heedful.data.languages import language_code
from heedful.data.parallel import group_files, read_parallel
from heedful.data.rows import table_examples
from heedful.data.table import (
    TABLE_SUFFIXES,
    delimited_table,
    format_suffix,
    is_json_lines,
    json_records,
    records_table,
)
from heedful.errors import HeedfulError

Data = str | os.PathLike[str] | Iterable[Any]
Languages = tuple[str, str] | None
Source = tuple[str, Dataset[Any]]  # a file, pair of files, folder or list, and what it held

# So many bad rows mean that the file was misunderstood, and then the rest cannot be trusted either.
_MANY_ROWS, _LARGE_SHARE = 10, 0.2
_CAUSES_SHOWN = 3
_UNCHOSEN = Columns()


def read(task: str, data: Data, columns: Columns = _UNCHOSEN, languages: Languages = None) -> Dataset[Any]:
    """Read a path, several paths, or a list of examples.

    Where headers or file suffixes name languages, `languages` says which is the source.
    """
    sources = list(read_sources(task, data, columns, languages))
    for source in sources:
        if reason := refusal(task, source):
            raise HeedfulError(reason)
    return merge(sources)


def read_sources(task: str, data: Data, columns: Columns, languages: Languages = None) -> Iterator[Source]:
    """Each source with all its problems, however many."""
    _check_request(task, columns)
    if isinstance(data, str) and task == "generate" and "\n" in data:
        data = [Document(data)]
    if hasattr(data, "to_dict") and hasattr(data, "columns"):  # a pandas table iterates over its column names
        data = data.to_dict("records")
    items: list[Any] = [Path(data)] if isinstance(data, str | os.PathLike) else list(data)
    if not items:
        raise HeedfulError("No data was given.")
    if languages:
        languages = (language_code(languages[0]) or languages[0], language_code(languages[1]) or languages[1])
    if not objects.are_paths(task, items):
        yield objects.NAME, objects.read_objects(task, items, columns, languages)
        return
    paths = [Path(os.path.expanduser(item)) for item in items]  # noqa: PTH111 (pathlib's raises for `~a.csv`)
    for group in group_files(paths) if task == "translate" else [[path] for path in paths]:
        dataset: Dataset[Any]
        if len(group) == 2:
            dataset = read_parallel(group, languages)
        elif task == "generate" and group[0].is_dir():
            dataset = _read_folder(group[0], columns)
        else:
            dataset = _read_file(task, group[0], columns, languages)
        languages = languages or dataset.languages  # later files follow the first one's direction
        yield " and ".join(map(str, group)), dataset


def refusal(task: str, source: Source) -> str | None:
    """Why a source cannot be trained on, if it cannot."""
    name, dataset = source
    good, bad = len(dataset.examples), len(dataset.problems)
    causes = "".join(f"\n  {problem}" for problem in dataset.problems[:_CAUSES_SHOWN])
    if not good:
        return f"{name} holds no usable examples to {task}{':' if causes else '.'}{causes}"
    in_folder = all(problem.file != name for problem in dataset.problems) and task == "generate"
    if not in_folder and (bad > good or (bad >= _MANY_ROWS and bad > _LARGE_SHARE * (good + bad))):
        return f"{name}: {bad:,} rows cannot be used, beside {good:,} that can. The first:{causes}"
    return None


def merge(sources: list[Source]) -> Dataset[Any]:
    named = [(name, dataset.languages) for name, dataset in sources if dataset.languages]
    for name, languages in named:
        if languages != named[0][1]:
            raise HeedfulError(
                f"{named[0][0]} translate {' to '.join(named[0][1])}, but {name} {' to '.join(languages)}."
            )
    return Dataset(
        [example for _, dataset in sources for example in dataset.examples],
        [problem for _, dataset in sources for problem in dataset.problems],
        named[0][1] if named else None,
        [note for _, dataset in sources for note in dataset.notes],
    )


def _check_request(task: str, columns: Columns) -> None:
    if task not in TASKS:
        raise HeedfulError(f"There is no task {task!r}. The tasks are {', '.join(TASKS)}.")
    for role, choice in asdict(columns).items():
        if choice is not None and role not in ROLES[task]:
            flags = " and ".join(f"--{usable}" for usable in ROLES[task])
            raise HeedfulError(f"--{role} does not apply to {task}, which takes {flags}.")


def _read_file(task: str, path: Path, columns: Columns, languages: Languages) -> Dataset[Any]:
    name = str(path)
    notes: list[str] = []
    problems: list[Problem] = []
    text = read_text(path, notes)
    if not text or text.isspace():
        raise HeedfulError(f"{name} is empty.")
    if task == "generate" and columns.text is None and format_suffix(path) not in TABLE_SUFFIXES:
        return Dataset([Document(text)], notes=notes)
    lines = split_lines(text)
    del text
    found: Dataset[Any]
    if is_json_lines(name, lines):
        records = json_records(name, lines, problems)
        if task == "tag":
            found = tagged_records(name, records, columns)
        else:
            found = table_examples(task, records_table(name, records), columns, languages)
    elif task == "tag":
        found = read_conll(name, lines, columns)
    else:
        found = table_examples(task, delimited_table(name, lines, (), columns), columns, languages)
    problems = sorted(problems + found.problems, key=lambda problem: problem.line)
    return Dataset(found.examples, problems, found.languages, notes + found.notes)


def _read_folder(folder: Path, columns: Columns) -> Dataset[Document]:
    """Every file below a folder, but for hidden ones and Python's caches. One that is not text is a problem."""
    dataset: Dataset[Document] = Dataset([])
    for root, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "__pycache__")
        for path in (Path(root, name) for name in sorted(files) if not name.startswith(".")):
            if not path.is_file():
                continue
            try:
                if format_suffix(path) == ".jsonl" or columns.text is not None:
                    found = _read_file("generate", path, columns, None)
                    dataset.examples.extend(found.examples)
                    dataset.problems.extend(found.problems)
                elif (text := read_text(path, dataset.notes)).strip():
                    dataset.examples.append(Document(text))
            except HeedfulError as error:
                dataset.problems.append(Problem(str(path), 1, str(error).removeprefix(str(path)).lstrip(":, ")))
    return dataset
