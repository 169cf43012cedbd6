"""Reports and scores for people. Users' text is printed as it is, never as markup."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple
from typing import Any

from rich.cells import cell_len

from heedful.data.examples import Example, Tagged
from heedful.data.report import Report

_LABELS_SHOWN, _PROBLEMS_SHOWN, _LEFT_OUT_SHOWN, _EXAMPLE_WIDTH = 30, 50, 5, 200


def show_report(report: Report) -> None:
    unit = {"generate": "document", "tag": "sentence", "translate": "pair"}.get(report.task, "example")
    direction = f", {' to '.join(report.languages)}" if report.languages else ""
    print(f"{_count(report.examples, unit)}{direction}; {_count(report.duplicates, 'duplicate')}")
    if report.conflicts:
        print(f"{_count(report.conflicts, 'text')} with more than one labelling")
    if held := report.validation:
        print(f"Validation: {_count(held.examples, unit)}, {held.overlap:,} also in the training data")
        if held.unseen_labels:
            print(f"Labels that only the validation data has: {', '.join(held.unseen_labels)}")
    for note in report.notes:
        print(f"Note: {note}")
    _section("First examples", map(_example, report.first))
    lengths = [(side, *astuple(words)) for side, words in report.lengths.items()]
    _section("Length in words", aligned([("", "total", "shortest", "median", "95%", "longest"), *lengths]))
    if report.labels:
        total = sum(report.labels.values())
        rows = [(label, count, f"{count / total:.1%}") for label, count in report.labels.items()]
        _section(_count(len(rows), "label"), _shortened(aligned(rows), _LABELS_SHOWN))
    problems = [str(problem) for problem in report.problems]
    _section(_count(len(problems), "problem") if problems else "No problems", _shortened(problems, _PROBLEMS_SHOWN))


def show_scores(scores: Mapping[str, Any]) -> None:
    """Single figures first, then a table for each that has parts, such as scores by label."""
    single = {name: value for name, value in scores.items() if not isinstance(value, Mapping | list)}
    width = max(map(len, single))
    for name, value in single.items():
        print(f"{name:<{width}}  {_cell(value)}")
    for name, value in scores.items():
        if name not in single and value:
            lines = aligned(_rows(value))
            _section(name, _shortened(lines, _PROBLEMS_SHOWN) if isinstance(value, list) else lines)


def show_reading(notes: Sequence[str], problems: Sequence[str]) -> None:
    """How the scored data was read. On standard error, so that it is seen when the scores go to a file or a program."""
    for note in notes:
        print(note, file=sys.stderr)
    if problems:
        more = " (--json lists them all)" if len(problems) > _LEFT_OUT_SHOWN else ""
        title = f"The scores leave out {_count(len(problems), 'row')} that could not be used{more}:"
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
    """Lines with the first column set left and the others right."""
    cells = [[_cell(value) for value in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    lines = []
    for first, *others in cells:
        padded = [" " * (width - cell_len(cell)) + cell for cell, width in zip(others, widths[1:], strict=True)]
        lines.append("  ".join([first + " " * (widths[0] - cell_len(first)), *padded]).rstrip())
    return lines


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4f}" if abs(value) < 10 else f"{value:.2f}"
    return f"{value:,}" if type(value) is int else str(value)


def _section(title: str, lines: Iterable[str]) -> None:
    print(f"\n{title}")
    for line in lines:
        print(f"  {line}")


def _shortened(lines: list[str], limit: int) -> list[str]:
    if len(lines) <= limit:
        return lines
    return [*lines[: limit - 5], f"... {len(lines) - limit:,} more; --json lists them all", *lines[-5:]]


def _example(example: Example) -> str:
    if isinstance(example, Tagged):
        pairs = zip(example.words, example.tags, strict=True)
        parts = [" ".join(word if tag == "O" else f"{word}/{tag}" for word, tag in pairs)]
    else:
        parts = list(astuple(example))
    width = _EXAMPLE_WIDTH // len(parts)
    return " -> ".join(repr(part if len(part) <= width else f"{part[:width]}...") for part in parts)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
