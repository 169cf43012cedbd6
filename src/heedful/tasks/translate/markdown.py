"""Markdown: paragraphs, headings and tables are translated; code, front matter and link definitions are copied."""

import re
from typing import Any

from heedful.tasks.results import Translation
from heedful.tasks.rounds import Rounds, together
from heedful.tasks.translate.inline import text_passage
from heedful.tasks.translate.pages import translate_page
from heedful.tasks.translate.passages import Translate

_SHORT_LINK = re.compile(r"`[^`]{1,500}`|(?<!\])\[([\w -]{1,80})\](?:\[\])?(?![\[(])")
_FRONT_MATTER = re.compile(r"(?s)\ufeff?(---|\+\+\+)\n\w.*?\n\1\n")


def translate_markdown(text: str, translate: Translate) -> Rounds[Translation]:
    """A paragraph that was wrapped comes out as one line."""
    from markdown_it import MarkdownIt  # only here, to keep start-up short
    from markdown_it.common.utils import normalizeReference

    newline, text = "\r\n" if "\r\n" in text else "\n", re.sub(r"\r\n?", "\n", text)
    front = found[0] if (found := _FRONT_MATTER.match(text)) else ""
    lines = text[len(front) :].split("\n")
    prose: dict[int, tuple[int, str]] = {}  # by first line: the line after, and the text
    markup: dict[int, tuple[int, str]] = {}
    found_in_text: dict[str, Any] = {"references": {}}
    for token in MarkdownIt("commonmark").enable("table").disable("inline").parse("\n".join(lines), found_in_text):
        first, after = token.map or (0, 0)
        if token.type == "html_block":
            markup[first] = after, "\n".join(lines[first:after])
        elif token.type == "inline" and token.map:
            prose[first] = after, _unwrapped(lines[first:after], token.content.split("\n"))

    def in_full(link: re.Match[str]) -> str:
        """The label that finds a link's address must outlive the translation of its text."""
        name = link[1] or ""
        return f"[{name}][{name}]" if normalizeReference(name) in found_in_text["references"] else link[0]

    results = yield from translate([text_passage(_SHORT_LINK.sub(in_full, words)) for _, words in prose.values()])
    results += yield from together([translate_page(page, translate, None) for _, page in markup.values()])
    for (first, (after, _)), result in zip([*prose.items(), *markup.items()], results, strict=True):
        lines[first:after] = [result.text] + ["\r"] * (after - first - 1)
    body = "\n".join(line for line in lines if line != "\r")
    return Translation((front + body).replace("\n", newline), [flag for result in results for flag in result.flags])


def _unwrapped(lines: list[str], contents: list[str]) -> str:
    """A hard line break stays."""
    parts = lines[:1]
    for line, content in zip(lines[1:], contents[1:], strict=False):
        parts.append("\n" + line if parts[-1].endswith(("  ", "\\")) else " " + content.lstrip())
    return "".join(parts)
