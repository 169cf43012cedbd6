"""An HTML page as a list of its tags and texts, each with its own spelling."""

import html
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

_ATTRIBUTE = r"""(?P<key>[^\s/>][^\s/>=]*+)(?:\s*+=\s*+(?P<value>"[^"]*+"?|'[^']*+'?|[^\s>]*+))?"""
# As in browsers, what is never closed runs to the end. So no match fails late, and the time is linear.
_MARKUP = re.compile(
    rf"<!--(?:-?>|.*?(?:--!?>|\Z))|<(?P<closes>/?)(?P<name>[A-Za-z][^\s/>]*+)(?:[\s/]++|{_ATTRIBUTE})*+>?|<[!?/][^>]*+>?",
    re.DOTALL | re.ASCII,
)
_ATTRIBUTES = re.compile(_ATTRIBUTE, re.ASCII)
_NO_TAGS_INSIDE = ("script", "style", "title", "textarea", "xmp", "iframe", "noembed", "noframes")


class Token(NamedTuple):
    spelling: str
    kind: str  # "text", "opens", "closes" or "other"
    name: str = ""

    def attributes(self) -> dict[str, str]:
        return {key: html.unescape(value) for key, value, _ in reversed(list(self._attributes()))}

    def with_attributes(self, values: Mapping[str, str]) -> "Token":
        """These attributes set, and all else as it was."""
        spelling, new = self.spelling, dict(values)
        for key, _, (start, end) in reversed(list(self._attributes())):
            if key in values:
                spelling = f'{spelling[:start]}{key}="{html.escape(values[key])}"{spelling[end:]}'
                new.pop(key, None)
        after_name = 1 + len(self.name)
        added = "".join(f' {key}="{html.escape(value)}"' for key, value in new.items())
        return self._replace(spelling=spelling[:after_name] + added + spelling[after_name:])

    def _attributes(self) -> Iterator[tuple[str, str, tuple[int, int]]]:
        for match in _ATTRIBUTES.finditer(self.spelling, 1 + len(self.name)):
            value = match["value"] or ""
            yield match["key"].lower(), value[1:-1] if value[:1] in "\"'" else value, match.span()


def tokens_of(page: str) -> Iterator[Token]:
    """Their spellings add up to the page, which no parser that builds a tree promises."""
    at = 0
    while match := _MARKUP.search(page, at):
        if match.start() > at:
            yield Token(page[at : match.start()], "text")
        name, at = (match["name"] or "").lower(), match.end()
        yield Token(match[0], "closes" if match["closes"] else "opens" if name else "other", name)
        if name in _NO_TAGS_INSIDE and not match["closes"]:
            closing = re.compile(rf"</{name}[\s/>]", re.IGNORECASE).search(page, at)
            start, at = at, closing.start() if closing else len(page)
            yield Token(page[start:at], "text")
    if at < len(page):
        yield Token(page[at:], "text")
