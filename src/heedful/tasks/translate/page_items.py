"""Which parts of an HTML page end a passage or stay as they are, and the labels of its language."""

# ruff: noqa: SIM905
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from heedful.tasks.translate.page_tags import Token

_BLOCKS = frozenset(
    """address article aside base blockquote body button caption center col colgroup datalist dd details
    dialog dir div dl dt fieldset figcaption figure footer form frame frameset h1 h2 h3 h4 h5 h6 head header
    hgroup hr html iframe label legend li link main menu meta nav noembed noframes noscript ol optgroup
    option p pre section select summary table tbody td template textarea tfoot th thead title tr ul xmp br
    audio video canvas object""".split()
)
VOID = frozenset("area base br col embed frame hr img input link meta param source track wbr".split())
_KEPT = frozenset("code kbd samp var tt math script style pre textarea xmp svg iframe noembed noframes".split())
_ENDED_BY = {"p": _BLOCKS - {"br", "button", "label", "select"}, "li": {"li"}, "option": {"option", "optgroup"}}
_ENDED_BY |= {"dt": {"dt", "dd"}, "dd": {"dt", "dd"}, "td": {"td", "th", "tr"}, "th": {"td", "th", "tr"}, "tr": {"tr"}}
_RIGHT_TO_LEFT = ("ar", "fa", "he", "ur")


class Item(NamedTuple):
    token: Token
    kept: bool  # not to be translated
    block: bool  # ends a passage


class _Element(NamedTuple):
    name: str
    kept: bool  # what it holds is not to be translated
    is_word: bool  # it is kept, and lies within a sentence


def items_of(tokens: Iterable[Token], language: str | None) -> Iterator[Item]:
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
            if name not in VOID and not (token.spelling.endswith("/>") and (kept or name in ("svg", "math"))):
                inside = kept or name in _KEPT
                is_word = element.is_word or (inside and not element.kept and name not in _BLOCKS)
                stack.append(element := _Element(name, inside, is_word))
                opened[name] += 1
        elif token.kind == "closes" and opened[name]:
            while stack[-1].name != name:
                opened[stack.pop().name] -= 1
            element = stack.pop()
            opened[name] -= 1
        yield Item(token, kept or element.is_word, not element.is_word and (element.kept or name in _BLOCKS))


def _is_marked_kept(name: str, attributes: dict[str, str], inherited: bool, language: str | None) -> bool:
    """By the page's author, who may also have marked it as being in another language than the source's."""
    wish = attributes.get("translate", "inherit").lower()
    if wish == "no" or (inherited and wish not in ("", "yes")) or "notranslate" in attributes.get("class", "").split():
        return True
    return name != "html" and bool(language) and _language(attributes) not in ("", language)


def _language(attributes: dict[str, str]) -> str:
    return attributes.get("lang", "").lower().partition("-")[0]


def relabelled(items: Iterable[Item], language: str | None) -> list[Item]:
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
        result.insert(head + 1, Item(Token('<meta charset="utf-8"/>', "other"), True, True))
    return result
