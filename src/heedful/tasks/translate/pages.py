"""HTML: the text that people read is translated, and the markup is copied."""

import html
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

from heedful.tasks.results import Translation
from heedful.tasks.rounds import Rounds
from heedful.tasks.translate.page_items import VOID, Item, items_of, relabelled
from heedful.tasks.translate.page_tags import Token, tokens_of
from heedful.tasks.translate.passages import Passage, Translate

_READ = ("title", "alt", "placeholder", "aria-label", "label")
_DESCRIPTIONS = re.compile(r"(?:og:|twitter:)?(?:description|title)|keywords", re.IGNORECASE)
_BLANK = " \t\n\r\f"
_SPACES = re.compile(f"[{_BLANK}]+")
_BASE = re.compile(r"(?:\d|\b[A-Za-z]{1,2})$")  # what takes an exponent or an index, and not a footnote


def translate_page(page: str, translate: Translate, languages: tuple[str, str] | None) -> Rounds[Translation]:
    source, target = languages or (None, None)
    items = relabelled(items_of(tokens_of(page), source), target)
    flags = yield from _translate_attributes(items, translate)
    if not target and any(item.token.kind == "opens" and 'lang=""' in item.token.spelling for item in items):
        flags.append("lang is left empty, since the model does not record its target language")
    runs = [(block, list(run)) for block, run in groupby(items, lambda item: item.block)]
    pieces = [
        piece
        for block, run in runs
        for part in ([run] if block else _parted(run))
        for piece in ([_spelling(part)] if block else _pieces(part))
    ]
    results = yield from translate([piece for piece in pieces if isinstance(piece, Passage)])
    texts = (result.text for result in results)
    flags += [flag for result in results for flag in result.flags]
    return Translation("".join(each if isinstance(each, str) else next(texts) for each in pieces), flags)


def _translate_attributes(items: list[Item], translate: Translate) -> Rounds[list[str]]:
    """Those that people read, in place. Returns the flags."""
    tags = {
        index: token.attributes() for index, (token, kept, _) in enumerate(items) if token.kind == "opens" and not kept
    }
    wanted = [(index, key) for index, own in tags.items() for key in _read(items[index].token.name, own)]
    results = yield from translate([Passage(text=_SPACES.sub(" ", tags[index][key])) for index, key in wanted])
    for (index, key), result in zip(wanted, results, strict=True):
        if result.text != tags[index][key]:
            items[index] = items[index]._replace(token=items[index].token.with_attributes({key: result.text}))
    return [flag for result in results for flag in result.flags]


def _read(name: str, attributes: dict[str, str]) -> list[str]:
    """A submit button's value is shown, but if the button has a name it is also sent."""
    keys = list(_READ)
    if name == "input" and attributes.get("type", "").lower() in ("submit", "reset", "button"):
        keys += ["value"] * ("name" not in attributes)
    if name == "meta" and _DESCRIPTIONS.fullmatch(attributes.get("name") or attributes.get("property", "")):
        keys.append("content")
    return [key for key in keys if attributes.get(key, "").strip()]


def _parted(run: list[Item]) -> Iterator[list[Item]]:
    """A menu's links, and elements that only a style sheet sets apart, are not one sentence."""
    in_link, is_menu = False, True
    for token, _, _ in run:
        in_link = token.kind == "opens" if token.name == "a" else in_link
        is_menu &= in_link or token.kind != "text" or not _has_letters(token)
    start, last, cut = 0, " ", 0
    for index, (token, kept, _) in enumerate(run):
        if token.kind == "opens" and index and run[index - 1].token[1:] == ("closes", token.name) and not kept:
            cut = cut or index
        if is_menu and token.kind == "opens" and token.name == "a" and not kept:
            yield run[start:index]
            start, cut = index, 0
        elif token.kind == "text" and (text := token.spelling):
            if cut and not (last.isspace() or text[0].isspace() or text[0].islower() or text[0] in ".,;:!?)&"):
                yield run[start:cut]
                start = cut
            last, cut = text[-1], 0
    yield run[start:]


def _pieces(run: list[Item]) -> list[str | Passage]:
    """What lies between two blocks' tags. The white space round it is copied."""
    if not any(item.token.kind == "text" and not item.kept and _has_letters(item.token) for item in run):
        return [_spelling(run)]
    passage, spelling = Passage(partial(html.escape, quote=False)), _spelling(run)
    before, after = spelling.removesuffix(spelling.lstrip(_BLANK)), spelling.removeprefix(spelling.rstrip(_BLANK))
    last, index = " ", 0
    while index < len(run):
        token, end = run[index].token, _end_of_kept(run, index)
        if end > index:
            inner, hidden = run[index:end], token.name in ("script", "style", "svg")
            text = "".join(item.token.spelling for item in inner if item.token.kind == "text")
            is_footnote = token.name in ("sup", "sub") and not run[index].kept and not _BASE.search(last[-3:])
            if hidden or is_footnote or not text.strip():
                passage.add_tag(_spelling(inner), "point")
            else:
                passage.add_atom(_spelling(inner))
                last = "."
        elif token.kind == "text":
            text = token.spelling.removeprefix(before * (index == 0)).removesuffix(after * (index == len(run) - 1))
            text = _SPACES.sub(" ", html.unescape(text))
            passage.add_text(text)
            last = text or last
        elif token.kind == "other" or token.name in VOID:
            passage.add_tag(token.spelling, "point")
        else:
            passage.add_tag(token.spelling, "opens" if token.kind == "opens" else "closes", token.name)
        index = max(end, index + 1)
    return [before, passage, after]


def _end_of_kept(run: list[Item], start: int) -> int:
    """Where the element at `start` ends, if it is to be copied whole, as a sub- or superscript of few letters is."""
    first = run[start].token
    if first.kind != "opens" or first.name in VOID or not (run[start].kept or first.name in ("sup", "sub")):
        return start
    depth, letters = 0, 0
    for end in range(start, len(run) if run[start].kept else min(start + 16, len(run))):
        token = run[end].token
        if run[start].kept and not run[end].kept:
            return end
        letters += sum(map(str.isalpha, token.spelling)) * (token.kind == "text")
        depth += (token.name == first.name) * (1 if token.kind == "opens" else -1)
        if depth == 0:
            return end + 1 if run[start].kept or letters <= 2 else start
    return len(run) if run[start].kept else start


def _has_letters(token: Token) -> bool:
    return any(map(str.isalpha, html.unescape(token.spelling)))


def _spelling(items: Sequence[Item]) -> str:
    return "".join(item.token.spelling for item in items)
