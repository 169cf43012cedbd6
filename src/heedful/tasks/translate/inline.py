"""The markup that plain text, Markdown and subtitles have within a line: emphasis, links, code and tags."""

import re

from heedful.tasks.translate.passages import Passage

_SIGN = re.compile(r"[*_`<\[~]|\{\\")
_MARKUP = re.compile(
    r"""
    (?P<code>``[^`\n].{0,500}?``|`[^`\n]{1,500}`|<(?:https?|mailto):[^<>\s]{1,2000}>|<(?P<verbatim>code|kbd)>.{0,500}?</(?P=verbatim)>)
    | (?P<link>!?\[)(?P<label>(?:[^\[\]\n]|\[[^\[\]\n]{0,500}\]){1,500}+)
      (?P<address>\]\((?:[^()\n]|\([^()\n]{0,500}\)){0,2000}+\)|\]\[[\w -]{0,80}\])
    | (?<![\w*\\/])(?P<mark>\*{1,3}|_|~~)(?![\s_])(?!(?P=mark))(?P<stressed>.{1,500}?)(?<![\s\\])(?P=mark)(?![\w*])
    | <(?P<closes>/?)(?P<name>\w{1,40})(?:[\s./:][^<>\n]{0,2000})?>
    | \[\^\w{1,40}\] | \{\\[^{}\n]{0,200}\}  # a footnote's mark; a subtitle's position or style
    """,
    re.VERBOSE,
)
_CLOSING = re.compile(r"</(\w{1,40})>")
_DEEPEST = 4


def text_passage(text: str) -> Passage:
    passage = Passage()
    add_marked(passage, text)
    return passage


def has_markup(text: str) -> bool:
    return _SIGN.search(text) is not None


def add_marked(passage: Passage, text: str, all_tags: bool = False, depth: int = 0) -> None:
    """Unless `all_tags`, one that is never closed is a placeholder, as in `cp <file>`, or else not markup at all."""
    closed, copied = set(_CLOSING.findall(text)), 0
    for match in _MARKUP.finditer(text) if depth < _DEEPEST else ():
        name = match["name"]
        if name and not (all_tags or name in closed or name in ("br", "img")):
            continue
        passage.add_text(text[copied : match.start()])
        copied = match.end()
        if match["code"]:
            passage.add_atom(match[0])
        elif opening := match["link"] or match["mark"]:
            passage.add_tag(opening, "opens", opening)
            add_marked(passage, match["label"] or match["stressed"], all_tags, depth + 1)
            passage.add_tag(match["address"] or opening, "closes", opening)
        elif name == "br":
            passage.add_text(" " * (not text[match.start() - 1 : match.start()].isspace()))
            passage.add_tag(match[0], "boundary")
        elif name and name != "img":
            passage.add_tag(match[0], "closes" if match["closes"] else "opens", name)
        else:
            passage.add_tag(match[0], "point")
    passage.add_text(text[copied:])
