"""How each task's result reads as a line for people, and as cells of a table."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from heedful.data.cells import Cell


@dataclass(frozen=True, slots=True)
class Form:
    line: Callable[[str, Any], str]  # from the input and its result
    columns: tuple[str, ...]
    cells: Callable[[Any], tuple[str, ...]]


def _bracketed(text: str, tagging: Any) -> str:
    pieces, at = [], 0
    for entity in tagging.entities:
        pieces += [text[at : entity.start], f"[{entity.text} {entity.label}]"]
        at = entity.end
    return "".join(pieces) + text[at:]


def _class_cells(result: Any) -> tuple[str, str]:
    if result.labels is not None:  # in the form that is read back as several
        return "|".join(result.labels), "|".join(f"{result.scores[label]:.4f}" for label in result.labels)
    return ("", "") if result.label is None else (result.label, Cell(f"{result.score:.4f}", round(result.score, 4)))


FORMS = {
    "generate": Form(lambda _, result: result.text, ("continuation",), lambda result: (result.text,)),
    "tag": Form(
        _bracketed,
        ("entities",),
        lambda result: ("; ".join(f"{entity.text} ({entity.label})" for entity in result.entities),),
    ),
    "classify": Form(lambda _, result: "\t".join(_class_cells(result)), ("label", "score"), _class_cells),
    "translate": Form(
        lambda _, result: result.text, ("translation", "flags"), lambda result: (result.text, "; ".join(result.flags))
    ),
}
