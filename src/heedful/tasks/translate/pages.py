"""HTML: the text that people read is translated, and the markup is copied."""

# ruff: noqa: SIM905
import html
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

from heedful.tasks.results import Translation
from heedful.tasks.rounds import Rounds
from heedful.tasks.translate.page_tags import Token, tokens_of
from heedful.tasks.translate.passages import Passage, Translate

_BLOCKS = frozenset(
    """address article aside base blockquote body button caption center col colgroup datalist dd details
    dialog dir div dl dt fieldset figcaption figure footer form frame frameset h1 h2 h3 h4 h5 h6 head header
    hgroup hr html iframe label legend li link main menu meta nav noembed noframes noscript ol optgroup
    option p pre section select summary table tbody td template textarea tfoot th thead title tr ul xmp br
    audio video canvas object""".split()
)
_VOID = frozenset("area base br col embed frame hr img input link meta param source track wbr".split())
_KEPT = frozenset("code kbd samp var tt math script style pre textarea xmp svg iframe noembed noframes".split())
_ENDED_BY = {"p": _BLOCKS - {"br", "button", "label", "select"}, "li": {"li"}, "option": {"option", "optgroup"}}
_ENDED_BY |= {"dt": {"dt", "dd"}, "dd": {"dt", "dd"}, "td": {"td", "th", "tr"}, "th": {"td", "th", "tr"}, "tr": {"tr"}}
_READ = ("title", "alt", "placeholder", "aria-label", "label")
_DESCRIPTIONS = re.compile(r"(?:og:|twitter:)?(?:description|title)|keywords", re.IGNORECASE)
_RIGHT_TO_LEFT = ("ar", "fa", "he", "ur")
_BLANK = " \t\n\r\f"
_SPACES = re.compile(f"[{_BLANK}]+")
_BASE = re.compile(r"(?:\d|\b[A-Za-z]{1,2})$")  # what takes an exponent or an index, and not a footnote


class _Item(NamedTuple):
    token: Token
    kept: bool  # not to be translated
    block: bool  # ends a passage


def translate_page(page: str, translate: Translate, languages: tuple[str, str] | None) -> Rounds[Translation]:
    source, target = languages or (None, None)
    items = _relabelled(_items(tokens_of(page), source), target)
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


class _Element(NamedTuple):
    name: str
    kept: bool  # what it holds is not to be translated
    is_word: bool  # it is kept, and lies within a sentence


def _items(tokens: Iterable[Token], language: str | None) -> Iterator[_Item]:
    stack = [_Element("", False, False)]
    opened: Counter[str] = Counter()
    for token in tokens:
        name = token.name
        while token.kind == "opens" and name in _ENDED_BY.get(stack[-1].name, ()):
            opened[stack.pop().name] -= 1
        element = stack[-1]
        kept = element.kept
        if token.kind == "opens":
            attributes = token.attributes()
            language = language or (_language(attributes) if name == "html" else None)
            kept = element.is_word or _is_marked_kept(name, attributes, kept, language)
            if name not in _VOID and not (token.spelling.endswith("/>") and (kept or name in ("svg", "math"))):
                inside = kept or name in _KEPT
                is_word = element.is_word or (inside and not element.kept and name not in _BLOCKS)
                stack.append(element := _Element(name, inside, is_word))
                opened[name] += 1
        elif token.kind == "closes" and opened[name]:
            while stack[-1].name != name:
                opened[stack.pop().name] -= 1
            element = stack.pop()
            opened[name] -= 1
        yield _Item(token, kept or element.is_word, not element.is_word and (element.kept or name in _BLOCKS))


def _is_marked_kept(name: str, attributes: dict[str, str], inherited: bool, language: str | None) -> bool:
    """By the page's author, who may also have marked it as being in another language than the source's."""
    wish = attributes.get("translate", "inherit").lower()
    if wish == "no" or (inherited and wish not in ("", "yes")) or "notranslate" in attributes.get("class", "").split():
        return True
    return name != "html" and bool(language) and _language(attributes) not in ("", language)


def _language(attributes: dict[str, str]) -> str:
    return attributes.get("lang", "").lower().partition("-")[0]


def _relabelled(items: Iterable[_Item], language: str | None) -> list[_Item]:
    """With the result's language and encoding. An empty language means unknown, which is truer than the source's."""
    result, declared, head = list(items), False, None
    for index, (token, kept, _) in enumerate(result):
        if token.spelling[:9].lower() == "<!doctype" or (token.kind == "opens" and token.name in ("html", "head")):
            head = index
        if token.kind != "opens":
            continue
        own = token.attributes()
        changes: dict[str, str] = {key: language or "" for key in ("lang", "xml:lang") if key in own and not kept}
        if token.name == "html" and language and not kept:
            changes["lang"] = language
            if "dir" in own or language in _RIGHT_TO_LEFT:
                changes["dir"] = "rtl" if language in _RIGHT_TO_LEFT else "ltr"
        if token.name == "meta" and ("charset" in own or own.get("http-equiv", "").lower() == "content-type"):
            changes |= {"charset": "utf-8"} if "charset" in own else {"content": "text/html; charset=utf-8"}
            declared = True
        if changes:
            result[index] = result[index]._replace(token=token.with_attributes(changes))
    if head is not None and not declared:
        result.insert(head + 1, _Item(Token('<meta charset="utf-8"/>', "other"), True, True))
    return result


def _translate_attributes(items: list[_Item], translate: Translate) -> Rounds[list[str]]:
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


def _parted(run: list[_Item]) -> Iterator[list[_Item]]:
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


def _pieces(run: list[_Item]) -> list[str | Passage]:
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
        elif token.kind == "other" or token.name in _VOID:
            passage.add_tag(token.spelling, "point")
        else:
            passage.add_tag(token.spelling, "opens" if token.kind == "opens" else "closes", token.name)
        index = max(end, index + 1)
    return [before, passage, after]


def _end_of_kept(run: list[_Item], start: int) -> int:
    """Where the element at `start` ends, if it is to be copied whole, as a sub- or superscript of few letters is."""
    first = run[start].token
    if first.kind != "opens" or first.name in _VOID or not (run[start].kept or first.name in ("sup", "sub")):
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


def _spelling(items: Sequence[_Item]) -> str:
    return "".join(item.token.spelling for item in items)
