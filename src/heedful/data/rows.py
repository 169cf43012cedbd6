"""A table's rows as examples to generate, classify or translate."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from heedful.data import names
from heedful.data.cells import Cell, Row, column_values, is_blank, is_number, text_of
from heedful.data.columns import ROLES, Choice, choose_columns
from heedful.data.examples import Columns, Dataset, Document, Pair
from heedful.data.labels import Marked, add_labelled, labels_in
from heedful.data.languages import Languages
from heedful.data.spool import Spool
from heedful.data.table import SAMPLE_ROWS, Table, row_size, take_sample

_LISTS = {"labels", "tags", "categories", "classes", "topics", "intents", "emotions", "genres"}


def read_table(dataset: Dataset[Any], task: str, table: Table, columns: Columns, languages: Languages) -> None:
    filled = (row for row in table.rows if table.keyed or not is_blank(row[1]))
    if not (head := take_sample(filled, row_size)):
        return
    rows: Iterable[Row] = chain(head, filled)

    def spread() -> list[Row]:
        nonlocal rows
        rows = kept = Spool(rows)
        return take_sample(islice(kept, 0, None, len(kept) // SAMPLE_ROWS + 1), row_size)

    choice = choose_columns(task, table, head, spread, columns, languages)
    dataset.notes.extend(_notes(table, ROLES[task], choice))
    texts = _texts(dataset, table, rows, choice, ROLES[task][0])
    if task == "generate":
        dataset.examples.extend(Document(text) for _, text, _ in texts)
    elif task == "translate":
        _add_pairs(dataset, table, texts, choice)
    elif len(choice.answers) > 1:
        add_labelled(dataset, table.name, _flagged(dataset, table, texts, choice.answers, head), several=True)
    else:
        title = names.plain_name(table.header[choice.answers[0]]) if table.header else ""
        add_labelled(dataset, table.name, _labelled(dataset, table, texts, choice.answers[0]), title in _LISTS)


Text = tuple[int, str, list[str]]  # a row's line, its text or source, and all its cells


def _texts(dataset: Dataset[Any], table: Table, rows: Iterable[Row], choice: Choice, role: str) -> Iterator[Text]:
    needed = max(choice.given, *choice.answers) + 1
    for line, cells in rows:
        if len(cells) < needed or (len(cells) > table.width and not is_blank(cells[table.width :])):
            fault = f"has {len(cells)} {'cell' if len(cells) == 1 else 'cells'} where the table has {table.width}"
        elif cells == table.header:
            fault = "repeats the header"
        elif not (text := text_of(cells[choice.given])).strip():
            fault = _lacks(role, table)
        else:
            yield line, text, cells
            continue
        dataset.leave_out(table.name, line, fault)


def _add_pairs(dataset: Dataset[Pair], table: Table, texts: Iterable[Text], choice: Choice) -> None:
    column = choice.answers[0]
    first, second = (names.header_language(table.header[at]) if table.header else None for at in (choice.given, column))
    if first and second:
        dataset.set_languages(table.name, (first, second))
    for line, source, cells in texts:
        if target := text_of(cells[column]).strip():
            dataset.examples.append(Pair(source.strip(), target, dataset.sources))
        else:
            dataset.leave_out(table.name, line, _lacks("target", table))


def _labelled(dataset: Dataset[Any], table: Table, texts: Iterable[Text], column: int) -> Iterator[Marked]:
    numbers: set[str] = set()
    for line, text, cells in texts:
        cell = cells[column]
        if (label := labels_in(cell)) is None:
            dataset.leave_out(table.name, line, "the label is a list of something other than names")
        elif not cell and isinstance(cell, Cell) and label != ():  # absent, which is not the same as having none
            dataset.leave_out(table.name, line, "the label is missing")
        elif numbers and cell not in numbers and is_number(cell) and _is_total(cells):
            dataset.leave_out(table.name, line, "is a row of totals")
        else:
            if cell[:1].isdecimal():
                numbers.add(cell)
            yield line, text.strip(), label


def _is_total(cells: list[str]) -> bool:
    return cells[0].strip().casefold() in ("total", "grand total")


def _flagged(
    dataset: Dataset[Any], table: Table, texts: Iterable[Text], columns: list[int], head: list[Row]
) -> Iterator[Marked]:
    titles = [table.header[column].strip() if table.header else str(column + 1) for column in columns]
    # Where nobody wrote a no, an empty cell is one. Elsewhere it is a gap.
    typed = {cell.casefold() for column in columns for cell in column_values(head, column)}
    flags = names.FLAGS if False in map(names.FLAGS.get, typed) else names.FLAGS | {"": False}
    for line, text, cells in texts:
        found = [flags.get(cells[column].strip().casefold()) for column in columns]
        if None in found:
            column = columns[found.index(None)]
            dataset.leave_out(
                table.name, line, f"column {table.describe(column)} has {cells[column][:30]!r}, not 0 or 1"
            )
        else:
            yield line, text.strip(), tuple(title for title, flag in zip(titles, found, strict=True) if flag)


def _lacks(role: str, table: Table) -> str:
    return f"the {role} is missing, empty or not a single value" if table.keyed else f"the {role} is empty"


def _notes(table: Table, roles: tuple[str, ...], choice: Choice) -> list[str]:
    uses_every_column = len({choice.given, *choice.answers}) == table.width
    if table.header is None and uses_every_column and choice.given == 0:
        return []
    parts = [f"{roles[0]} in column {table.describe(choice.given)}"]
    if len(choice.answers) > 1:
        parts.append(f"a label for each of the columns {', '.join(map(table.describe, choice.answers))}")
    elif len(roles) > 1:
        parts.append(f"{roles[1]} in column {table.describe(choice.answers[0])}")
    if not table.keyed and table.header and not any(map(names.is_usual, table.header)):
        parts.append("taking these for a header")
    if above := [line for line, cells in table.above if not is_blank(cells)]:
        parts.append(f"skipped what stands above the header (to line {above[-1]})")
    return [f"{table.name}: {', '.join(parts)}"]
