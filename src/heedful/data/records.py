"""JSON Lines and JSON documents as records, each with its line."""

import ast
import json
import re
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from heedful.data import names
from heedful.data.examples import Problem
from heedful.errors import HeedfulError

MAX_NESTING = 100
_DECODER = json.JSONDecoder()
_BETWEEN = re.compile(r"[ \t\r\n,:]*+")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_LITERAL = re.compile(r"""\s*+(?:\[\s*+(?:[\[({'"]|[\d, ]*+\]\s*+\Z).*|\{"choices".*)(?<=[]}])\s*+""", re.DOTALL)
_SPACED_STRINGS = re.compile(r"""['"]\s+['"]""")
_LONGEST_PYTHON_LITERAL = 1 << 20


@dataclass(frozen=True, slots=True)
class Records:
    """Values that are mostly dicts. A blank line is None, and one that cannot be decoded is a Problem."""

    name: str
    values: Iterator[tuple[int, Any]]


def json_lines(name: str, lines: Iterable[str]) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(lines, 1):
        try:
            value = json.loads(line) if line.strip() else None
        except (ValueError, RecursionError) as error:
            yield number, Problem(name, number, _invalid(error))
            continue
        doubtful = line.count("[") + line.count("{") > MAX_NESTING or _SURROGATE.search(line)
        yield number, _checked(name, number, value) if doubtful else value


def json_document(name: str, text: str, notes: list[str]) -> Iterator[tuple[int, Any]]:
    """The records of an array, of an object that wraps one, of objects one after another, or of a pandas table."""
    try:
        found = iter(_elements(text) if text.startswith("[", _skip(text, 0)) else _records(name, text))
        first = list(islice(found, 2))
        if counted := len(first) > 1 and text.find("\n", first[0][0], first[1][0]) < 0:
            notes.append(f"{name}: its records do not have lines of their own, so line numbers count records")
        line, at = 1, 0
        for number, (start, value) in enumerate(chain(first, found), 1):
            line, at = number if counted else line + text.count("\n", at, start), start
            yield line, _checked(name, line, value)
    except HeedfulError:
        raise
    except (ValueError, RecursionError) as error:
        raise HeedfulError(f"{name}, line {getattr(error, 'lineno', 1)}: {_invalid(error)}.") from None


def _elements(text: str) -> Iterator[tuple[int, Any]]:
    """Those of one array, or of several that were joined with `cat`."""
    at = 0
    while text.startswith("[", at := _skip(text, at)):
        at = yield from _values(text, at + 1, "]")
    yield from _values(text, at, "")


def _records(name: str, text: str) -> Iterable[tuple[int, Any]]:
    top = list(_values(text, 0, ""))
    if len(top) != 1 or not isinstance(top[0][1], dict):
        return top
    start, whole = top[0]
    if isinstance(whole.get("text"), str) or "tokens" in whole or isinstance(whole.get("data"), dict):
        return top
    if isinstance(whole.get("columns"), list) and isinstance(whole.get("data"), list):
        return [
            (0, dict(zip(map(str, whole["columns"]), row, strict=False)))
            for row in whole["data"]
            if isinstance(row, list)
        ]
    parts = list(whole.values())
    if any(map(names.is_usual, whole)) or any(map(names.header_language, whole)):
        if all(isinstance(part, dict) and part.keys() == parts[0].keys() for part in parts) and len(parts) > 1:
            parts = [[part[key] for key in parts[0]] for part in parts]
        if len(parts) > 1 and all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts):
            return [(0, dict(zip(whole, row, strict=True))) for row in zip(*parts, strict=True)]
    members = list(_values(text, start + 1, "}"))
    arrays = {
        key: at
        for (_, key), (at, value) in zip(members[::2], members[1::2], strict=True)
        if isinstance(value, list) and any(isinstance(item, list | dict) for item in value)
    }
    if len(arrays) > 1:
        raise HeedfulError(f"{name} holds several lists of records ({', '.join(arrays)}). Save each in its own file.")
    if arrays:
        return _values(text, arrays.popitem()[1] + 1, "]")
    return members[1::2] if len(parts) > 1 and all(isinstance(part, dict) for part in parts) else top


def _values(text: str, at: int, end: str) -> Generator[tuple[int, Any], None, int]:
    """Each value from `at` to the mark `end`, with its position. Returns the position past the mark."""
    while text[(at := _skip(text, at)) : at + 1] != end:
        value, after = _DECODER.raw_decode(text, at)
        yield at, value
        at = after
    return at + 1


def _skip(text: str, at: int) -> int:
    return _BETWEEN.match(text, at).end()  # type: ignore[union-attr]


def _checked(name: str, line: int, value: Any) -> Any:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        try:
            "".join(item for item in level if isinstance(item, str)).encode()
        except UnicodeEncodeError:
            return Problem(name, line, "not valid JSON: it holds half of a surrogate pair")
        nested = [[*item, *item.values()] if isinstance(item, dict) else item for item in level]
        if not (level := [inner for item in nested if isinstance(item, list) for inner in item]):
            return value
    return Problem(name, line, _invalid(RecursionError()))


def _invalid(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return f"nested more than {MAX_NESTING} deep, the limit"
    return f"not valid JSON: {getattr(error, 'msg', 'it cannot be decoded').removesuffix(' starting at')}"


def list_in(cell: str) -> list[Any] | None:
    """The list that a cell of a CSV file spells, as JSON, Python, NumPy or Label Studio write it."""
    if not _LITERAL.fullmatch(cell):
        return None
    try:
        try:
            value = json.loads(cell)
        except ValueError:
            # NumPy prints no commas, and Python would join its strings into one.
            spaced = "', '" not in cell and _SPACED_STRINGS.search(cell)
            cell = _SPACED_STRINGS.sub(lambda gap: f"{gap[0][0]},{gap[0][-1]}", cell) if spaced else cell
            value = ast.literal_eval(cell.strip()) if len(cell) <= _LONGEST_PYTHON_LITERAL else None
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
    value = value.get("choices") if isinstance(value, dict) else value
    return value if isinstance(value, list) and not isinstance(_checked("", 0, value), Problem) else None
