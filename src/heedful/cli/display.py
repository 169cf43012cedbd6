"""Scores and tables for people. Users' text is printed as it is, never as markup."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich.cells import cell_len

_ROWS_SHOWN, _LEFT_OUT_SHOWN = 50, 5


def show_scores(scores: Mapping[str, Any]) -> None:
    """Single figures first, then a table for each that has parts, such as scores by label."""
    single = {name: value for name, value in scores.items() if not isinstance(value, Mapping | list)}
    baseline = single.pop("majority_baseline", None)
    width = max(map(len, single))
    for name, value in single.items():
        beside = f"  (majority baseline {_cell(baseline)})" if baseline and name.endswith("accuracy") else ""
        print(f"{name:<{width}}  {_cell(value)}{beside}")
    for name, value in scores.items():
        if isinstance(value, Mapping | list) and value:
            lines = aligned(_rows(value))
            section(name, shortened(lines, _ROWS_SHOWN) if isinstance(value, list) else lines)


def show_reading(notes: Sequence[str], problems: Sequence[str]) -> None:
    """How the scored data was read. On standard error, so that it is seen when the scores go to a file or a program."""
    for note in notes:
        print(note, file=sys.stderr)
    if problems:
        more = " (--json lists them all)" if len(problems) > _LEFT_OUT_SHOWN else ""
        title = f"The scores leave out {counted(len(problems), 'row')} that could not be used{more}:"
        print(title, *problems[:_LEFT_OUT_SHOWN], sep="\n  ", file=sys.stderr)


def _rows(parts: Mapping[str, Any] | list[Any]) -> list[Sequence[Any]]:
    named = (
        [((name,), part) for name, part in parts.items()] if isinstance(parts, Mapping) else [((), p) for p in parts]
    )
    lead, first = named[0]
    if isinstance(first, Mapping):
        return [(*[""] * len(lead), *first), *((*name, *part.values()) for name, part in named)]
    return [(*name, *(part if isinstance(part, list | tuple) else [part])) for name, part in named]


def aligned(rows: Sequence[Sequence[Any]]) -> list[str]:
    """Lines with the first column and those of words set left, and the others right."""
    columns = []
    for number, values in enumerate(zip(*rows, strict=True)):
        cells = list(map(_cell, values))
        width, left = max(map(cell_len, cells)), number == 0 or all(cell[:1].isalpha() for cell in cells)
        gaps = [" " * (width - cell_len(cell)) for cell in cells]
        columns.append([cell + gap if left else gap + cell for cell, gap in zip(cells, gaps, strict=True)])
    return ["  ".join(line).rstrip() for line in zip(*columns, strict=True)]


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4f}" if abs(value) < 10 else f"{value:.2f}"
    return f"{value:,}" if type(value) is int else str(value)


def section(title: str, lines: Iterable[str]) -> None:
    print(f"\n{title}")
    for line in lines:
        print(f"  {line}")


def shortened(lines: list[str], limit: int) -> list[str]:
    if len(lines) <= limit:
        return lines
    return [*lines[: limit - 5], f"... {len(lines) - limit:,} more; --json lists them all", *lines[-5:]]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
