"""A translation memory's units as records, with a key for each language."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.parsers import expat

from heedful.data.files import MAX_LINE_CHARACTERS, byte_blocks
from heedful.data.records import MAX_NESTING
from heedful.errors import HeedfulError

_CODES = {"bpt", "ept", "it", "ph", "ut"}  # these hold the original document's formatting, not its words


class _Units:
    def __init__(self, path: Path):
        self.path, self.parser = path, expat.ParserCreate()
        self.parser.buffer_text = True
        self.parser.StartElementHandler, self.parser.EndElementHandler = self._start, self._end
        self.parser.CharacterDataHandler = self._text
        self.parser.EntityDeclHandler = self.parser.SkippedEntityHandler = self._entity
        self.finished: list[tuple[int, Any]] = []
        self.open: list[str] = []
        self.unit: dict[str, list[str]] = {}
        self.line, self.codes, self.size = 0, 0, 0
        self.source = self.language = ""

    def fault(self, cause: str) -> HeedfulError:
        return HeedfulError(f"{self.path}, line {self.parser.CurrentLineNumber}: {cause}.")

    def _entity(self, name: str, *_: Any) -> None:
        raise self.fault(f"uses the entity {name!r}; TMX allows only XML's own five")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if not self.open and tag != "tmx":
            raise self.fault(f"starts with <{tag}>, so it is not TMX")
        self.open.append(tag)
        if len(self.open) > MAX_NESTING:
            raise self.fault(f"nested more than {MAX_NESTING} deep, the limit")
        if tag == "header":
            self.source = _language(attributes.get("srclang", ""))
        elif tag == "tu":
            self.unit, self.line, self.size = {}, self.parser.CurrentLineNumber, 0
        elif tag == "tuv":
            typed = attributes.get("xml:lang") or attributes.get("lang", "")
            self.language = typed if _language(typed) in self.unit else _language(typed)  # as in en-US and en-GB
            self.unit[self.language] = []
        self.codes += tag in _CODES

    def _text(self, text: str) -> None:
        if "seg" in self.open and self.language in self.unit and _CODES.isdisjoint(self.open):
            self.unit[self.language].append(text)
            self.size += len(text)
            if self.size > MAX_LINE_CHARACTERS:
                raise self.fault(f"a unit is longer than {MAX_LINE_CHARACTERS:,} characters, the limit")

    def _end(self, _: str) -> None:
        if self.open.pop() == "tu":
            languages = sorted(self.unit, key=lambda language: language != self.source)
            self.finished.append((self.line, {language: "".join(self.unit[language]) for language in languages}))


def _language(tag: str) -> str:
    return re.split("[-_]", tag)[0].lower()


def tmx_records(path: Path, notes: list[str]) -> Iterator[tuple[int, Any]]:
    """The header's source language comes first. Entities are refused, so nothing expands and nothing is fetched."""
    units, fed = _Units(path), 0
    try:
        for block in byte_blocks(path):
            units.parser.Parse(block)
            if (fed := fed + len(block)) - units.parser.CurrentByteIndex > MAX_LINE_CHARACTERS:
                raise units.fault(f"a tag or comment is longer than {MAX_LINE_CHARACTERS:,} characters, the limit")
            yield from units.finished
            units.finished.clear()
        units.parser.Parse(b"", True)
    except HeedfulError:
        raise
    except expat.ExpatError as error:
        raise units.fault(f"not valid XML: {expat.ErrorString(error.code)}") from None
    except (ValueError, LookupError):
        raise units.fault("its encoding cannot be read; save it as UTF-8") from None
    yield from units.finished
    if units.codes:
        notes.append(f"{path}: left {units.codes:,} formatting codes, such as <bpt> and <ph>, out of the texts")
