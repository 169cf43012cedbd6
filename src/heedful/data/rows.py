"""A table's rows as examples to generate, classify or translate."""

import unicodedata
from typing import Any

from heedful.data import names
from heedful.data.columns import ROLES, choose_columns
from heedful.data.delimited import Row
from heedful.data.examples import Columns, Dataset, Document, Labelled, Pair, Problem
from heedful.data.header import is_number
from heedful.data.table import Table


def table_examples(task: str, table: Table, columns: Columns, languages: tuple[str, str] | None) -> Dataset[Any]:
    rows = [row for row in table.rows if any(map(str.strip, row[1]))]
    if not rows:
        return Dataset([])
    chosen = choose_columns(task, table, rows, columns, languages)
    roles, first, last, needed = ROLES[task], chosen[0], chosen[-1], max(chosen) + 1
    examples: list[Any] = []
    problems = []
    totals = rows[-1][0] if task == "classify" and _ends_in_totals(rows, last) else None
    for line, cells in rows:
        if len(cells) < needed or (len(cells) > table.width and any(map(str.strip, cells[table.width :]))):
            fault = f"has {len(cells)} {'cell' if len(cells) == 1 else 'cells'} where the table has {table.width}"
        elif cells == table.header:
            fault = "repeats the header"
        elif line == totals:
            fault = "is a row of totals"
        elif not (one := cells[first].strip()):
            fault = _lacks(roles[0], table)
        elif not (other := cells[last].strip()):
            fault = _lacks(roles[-1], table)
        else:
            if task == "translate":
                examples.append(Pair(one, other))
            elif task == "classify":
                examples.append(Labelled(one, unicodedata.normalize("NFC", other)))
            else:
                examples.append(Document(cells[first]))
            continue
        problems.append(Problem(table.name, line, fault))
    return Dataset(
        examples, problems, _languages(table, chosen) if task == "translate" else None, _notes(table, roles, chosen)
    )


def _ends_in_totals(rows: list[Row], label: int) -> bool:
    last = rows[-1][1]
    if last[0].strip().casefold() not in ("total", "grand total") or label >= len(last) or not is_number(last[label]):
        return False
    return all(cells[label : label + 1] != [last[label]] for _, cells in rows[:-1])


def _lacks(role: str, table: Table) -> str:
    return f"the {role} is empty" if table.dialect else f"the {role} is missing, empty or not a single value"


def _languages(table: Table, chosen: list[int]) -> tuple[str, str] | None:
    source, target = (names.header_language(table.header[column]) if table.header else None for column in chosen)
    return (source, target) if source and target else None


def _notes(table: Table, roles: tuple[str, ...], chosen: list[int]) -> list[str]:
    if table.header is None and chosen == list(range(table.width)):
        return []  # every cell was used, in order
    parts = [f"{role} in column {table.describe(column)}" for role, column in zip(roles, chosen, strict=True)]
    if table.dialect and table.header and not any(map(names.is_usual, table.header)):
        parts.append("taking these for a header")
    if above := [line for line, cells in table.above if any(map(str.strip, cells))]:
        parts.append(f"skipped what stands above the header (to line {above[-1]})")
    return [f"{table.name}: {', '.join(parts)}"]
