"""SRT and WebVTT: only the cues' text changes, and a sentence may run over several lines and cues."""

import html
import re
from typing import NamedTuple

import regex

from heedful.errors import HeedfulError
from heedful.tasks.results import Translation
from heedful.tasks.rounds import Rounds
from heedful.tasks.translate.inline import add_marked
from heedful.tasks.translate.passages import Passage, Translate

_TIME = r"(?:\d{1,3}:)?\d\d?:\d\d?(?:[.,:]\d{1,3})?"
_TIMING = rf"[ \t]*({_TIME})[ \t]*-->[ \t]*({_TIME})"
# The text ends at a blank line, or where a careless file begins the next cue without one.
_CUE = re.compile(rf"^{_TIMING}.*((?:\n+(?!(?:[ \t]*\d+[ \t]*\n)?{_TIMING}|NOTE\b|STYLE\b)[ \t]*\S.*)*)", re.MULTILINE)
_STYLE = re.compile(r"<[^<>]*>|\{\\[^{}]*\}")
_ENDED = regex.compile(r"[\p{Sentence_Terminal}…♪\])][\p{Pf}\"']*\s*$")
_NEW_SPEAKER = re.compile(r"\s*(?:[-–—♪\[(]|>>|<v |[A-Z ]{2,30}:)")
_CUE_END = "\ud800"  # which no valid text holds
_MOST_CUES, _LONGEST_PAUSE = 4, 3  # that a sentence is followed over; in seconds


class _Cue(NamedTuple):
    start: int  # of its text in the file
    end: int
    shown: float
    hidden: float


def translate_subtitles(text: str, translate: Translate) -> Rounds[Translation]:
    newline, text = "\r\n" if "\r\n" in text else "\n", re.sub(r"\r\n?", "\n", text)
    is_vtt = text.lstrip("\ufeff").startswith("WEBVTT")
    cues = _cues(text, is_vtt)
    if not cues and text.strip() and not (is_vtt or _CUE.search(text)):
        raise HeedfulError("These are not subtitles: no line has times such as 00:00:01,000 --> 00:00:04,000.")
    passage, joined, last = _Entities() if is_vtt else Passage(), 0, ""
    for index, cue in enumerate(cues):
        for number, line in enumerate(text[cue.start : cue.end].split("\n")):
            words = _STYLE.sub("", line)
            goes_on = not (_ENDED.search(last[-20:]) or _NEW_SPEAKER.match(line) or _NEW_SPEAKER.match(words))
            if number:
                passage.add_text(" " if goes_on else "\n")
                passage.add_tag("\n", "point")
            elif index:
                goes_on &= joined + 1 < _MOST_CUES and cue.shown - cues[index - 1].hidden < _LONGEST_PAUSE
                joined = joined + 1 if goes_on else 0
                passage.add_text(" " if goes_on else "\n")
                passage.add_tag(_CUE_END, "boundary")
            add_marked(passage, line.strip(), all_tags=True)
            last = words
    [result] = yield from translate([passage])
    parts, copied, shown = [], 0, ""
    for cue, written in zip(cues, result.text.split(_CUE_END), strict=False):
        written = "\n".join(filter(None, map(str.strip, written.replace("-->", "->").split("\n"))))
        shown = written if _STYLE.sub("", written).strip() else written + shown  # a short translation stays up
        parts += [text[copied : cue.start], shown]
        copied = cue.end
    return Translation(("".join(parts) + text[copied:]).replace("\n", newline), result.flags)


class _Entities(Passage):
    """WebVTT spells & and < as HTML does."""

    def __init__(self) -> None:
        super().__init__(lambda text: html.escape(text, quote=False))

    def add_text(self, text: str) -> None:
        super().add_text(html.unescape(text))


def _cues(text: str, is_vtt: bool) -> list[_Cue]:
    """In SRT, text after a blank line still belongs to the cue. In WebVTT it is the next cue's name."""
    cues = []
    for match in _CUE.finditer(text):
        body = match[3].split("\n\n")[0] if is_vtt else match[3]
        if body:
            start = match.start(3) + len(body) - len(body.lstrip("\n"))
            cues.append(_Cue(start, match.start(3) + len(body), _seconds(match[1]), _seconds(match[2])))
    return cues


def _seconds(time: str) -> float:
    parts = time.replace(",", ".").split(":")[:3]
    return sum(float(part) * 60**power for power, part in enumerate(reversed(parts)))
