"""Running text with its markup held apart, so that the model reads whole sentences and nothing else."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from heedful.tasks.results import Translation
from heedful.tasks.rounds import Rounds
from heedful.tasks.translate.literals import ATOM, ATOMS, FIRST_ATOM
from heedful.tasks.translate.segments import Span

Role = Literal["opens", "closes", "point", "boundary"]  # other tags may move past a point, but not past a boundary
_QUOTED = 40  # characters of a sentence that its flags repeat


class Tag(NamedTuple):
    at: int  # in the text
    markup: str
    role: Role
    name: str = ""  # which tags make a pair


class Passage:
    def __init__(self, escape: Callable[[str], str] = str, text: str = "") -> None:
        self.escape = escape  # turns text, the model's or the user's, back into the document's format
        self.tags: list[Tag] = []
        self.atoms: list[str] = []
        self._parts: list[str] = []
        self._length = 0
        self.add_text(text)

    @property
    def text(self) -> str:
        return "".join(self._parts)

    def add_text(self, text: str) -> None:
        self.atoms += ATOM.findall(text)  # should the user have such a character, it stands for itself
        self._append(text)

    def add_tag(self, markup: str, role: Role, name: str = "") -> None:
        self.tags.append(Tag(self._length, markup, role, name))

    def add_atom(self, markup: str) -> None:
        """Markup that is a word of its sentence, such as a piece of code."""
        self._append(chr(FIRST_ATOM + len(self.atoms) % ATOMS))
        self.atoms.append(markup)

    def _append(self, text: str) -> None:
        self._parts.append(text)
        self._length += len(text)


Translate = Callable[[Sequence[Passage]], Rounds[list[Translation]]]


class Stretch(NamedTuple):
    """A sentence, or what lies between two."""

    text: str
    tags: Sequence[Tag]  # a tuple, so that it can be a key
    is_sentence: bool


def stretches(passage: Passage, spans: Sequence[Span]) -> Iterator[Stretch]:
    """A tag at a sentence's edge belongs to the sentence, unless it closes at the start or opens at the end."""
    text, tags, copied, taken = passage.text, passage.tags, 0, 0

    def take(start: int, end: int, roles_at_end: Sequence[Role], is_sentence: bool) -> Stretch:
        nonlocal taken
        first = taken
        while taken < len(tags) and (
            tags[taken].at < end or (tags[taken].at == end and tags[taken].role in roles_at_end)
        ):
            taken += 1
        own = tuple(tag._replace(at=tag.at - start) for tag in tags[first:taken])
        return Stretch(text[start:end], own, is_sentence)

    for start, end in spans:
        yield take(copied, start, ("closes", "point", "boundary"), False)
        yield take(start, end, ("closes",), True)
        copied = end
    yield take(copied, len(text), ("opens", "closes", "point", "boundary"), False)


def assemble(
    passage: Passage,
    parts: Sequence[Stretch],
    translations: Mapping[str, Translation],
    placed: Mapping[Stretch, tuple[Sequence[Tag], list[str]]],
    quote: bool,
) -> Translation:
    """The passage with its sentences replaced. With `quote`, each flag says which sentence it is about."""
    written: list[str] = []
    flags: list[str] = []
    atoms, last = iter(passage.atoms), " "
    for part in parts:
        text, tags = part.text, part.tags
        if part.is_sentence:
            text, (tags, doubts) = translations[part.text].text, placed.get(part, ((), []))
            where = f": {ATOM.sub('...', part.text[:_QUOTED])!r}" if quote else ""
            flags += [flag + where for flag in translations[part.text].flags + doubts]
            # A danda or an ideographic stop needs no space after it, but the full stop that replaces it does.
            written += [" "] * (last in ".,;:!?")
        if text:
            last = text[-1] if part.is_sentence else " "
        meanings = {ord(atom): next(atoms) for atom in ATOM.findall(part.text)} if passage.atoms else {}
        copied = 0
        for tag in (*tags, Tag(len(text), "", "point")):
            escaped = passage.escape(text[copied : tag.at])
            written += [escaped.translate(meanings) if meanings else escaped, tag.markup]
            copied = tag.at
    return Translation("".join(written), list(dict.fromkeys(flags)))
