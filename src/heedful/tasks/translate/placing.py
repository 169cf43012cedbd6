"""Putting a sentence's tags round the words of its translation.

The sentence is translated without them, so markup costs it nothing. The words that a pair of tags belongs round are
those that are most like the translation of the pair's own words, and least like that of the rest of the sentence.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from operator import add
from typing import NamedTuple

from heedful.tasks.results import Translation
from heedful.tasks.rounds import Rounds
from heedful.tasks.translate.glossary import Glossary
from heedful.tasks.translate.hints import Hint, Phrase, find_hints, grams_of, likeness, whole_words
from heedful.tasks.translate.literals import ATOM
from heedful.tasks.translate.passages import Stretch, Tag
from heedful.tasks.translate.repair import Translate
from heedful.tasks.translate.segments import Span

GUESSED = "markup may be on the wrong words"
MOST_TAGS = 64  # in a sentence; any more keep their order, and are spread evenly
# What a word's likeness (from 0 to 1) is set against. Chosen on the gold word links of English with Hindi and French.
_REST, _EACH_WORD, _DISTANCE, _OTHER_LENGTH = 0.5, 0.1, 0.3, 0.3
_SURE, _ATOM = 0.5, 3.0


class _Node(NamedTuple):
    first: Tag
    last: Tag | None  # None for a boundary, or a tag whose partner is in another sentence
    inner: Sequence["_Node"] = ()


def place_tags(
    sentences: Sequence[Stretch],
    translations: Mapping[str, Translation],
    glossary: Glossary | None,
    translate: Translate,
) -> Rounds[dict[Stretch, tuple[list[Tag], list[str]]]]:
    """Each sentence's tags, at places in its translation and properly nested, and its flags."""
    trees = {sentence: _nested(sentence.tags) for sentence in sentences}
    phrases = list(
        dict.fromkeys(
            (sentence.text, start, end)
            for sentence, nodes in trees.items()
            for start, end in _pairs(nodes)
            if sentence.text[start:end].strip() and _has_word(sentence.text[:start] + sentence.text[end:])
        )
    )
    hints = yield from find_hints(phrases, translations, glossary, translate)
    placed = {}
    for sentence, nodes in trees.items():
        output = translations[sentence.text].text
        placer = _Placer(sentence.text, output, whole_words(output), hints)
        tags = list(placer.arranged(nodes, (0, len(sentence.text)), (0, len(output))))
        placed[sentence] = tags, [GUESSED] * placer.guessed
    return placed


@dataclass
class _Placer:
    source: str
    output: str
    words: list[Span]  # of the output
    hints: Mapping[Phrase, Hint]
    guessed: bool = False

    def arranged(self, nodes: Sequence[_Node], source: Span, output: Span) -> Iterator[Tag]:
        """The tags of a part of the source, placed in the matching part of the output."""
        (start, first), pairs = (source[0], output[0]), []
        for node in nodes:
            if node.last:
                pairs.append(node)
                continue
            at = self._gap(node.first.at, (start, source[1]), (first, output[1]))
            at -= node.first.role == "closes" and at > first and self.output[at - 1] == " "
            yield from self._siblings(pairs, (start, node.first.at), (first, at))
            yield node.first._replace(at=at)
            start, first, pairs = node.first.at, at, []
        yield from self._siblings(pairs, (start, source[1]), (first, output[1]))

    def _siblings(self, nodes: list[_Node], source: Span, output: Span) -> Iterator[Tag]:
        """The surest pair chooses its words first, and leaves at least one for each of the others."""
        spans = [(node.first.at, (node.last or node.first).at) for node in nodes]
        words = [word for word in self.words if output[0] <= word[0] and word[1] <= output[1]]
        choices = {
            index: self._choices(span, source, words)
            for index, span in enumerate(spans)
            if self.source[slice(*span)].strip()
        }
        free, chosen = set(range(len(words))), {}
        for rank, index in enumerate(sorted(choices, key=lambda index: choices[index][:1], reverse=True), 1):
            room = max(len(free) - (len(choices) - rank), 1)
            fitting = (
                (a, b, sure) for _, a, b, sure in choices[index] if b - a <= room and free.issuperset(range(a, b))
            )
            first, after, sure = next(fitting, (0, 0, False))
            self.guessed |= not sure
            if after:
                free.difference_update(range(first, after))
                chosen[index] = words[first][0], words[after - 1][1]
        taken = list(chosen.values())
        for index in set(range(len(nodes))) - chosen.keys():
            at = self._gap(spans[index][0], source, output)
            at = next((end for start, end in taken if start < at < end), at)
            chosen[index] = at, at
        for index in sorted(chosen, key=lambda index: (chosen[index], index)):
            first_tag, last_tag, inner = nodes[index]
            yield first_tag._replace(at=chosen[index][0])
            if last_tag and last_tag is not first_tag:
                yield from self.arranged(inner, spans[index], chosen[index])
                yield last_tag._replace(at=chosen[index][1])

    def _choices(self, span: Span, source: Span, words: list[Span]) -> list[tuple[float, int, int, bool]]:
        """Runs of words for a pair, best first: the score, the run, and whether the evidence is good."""
        (start, end), count = span, len(words)
        before, after = self.source[source[0] : start], self.source[end : source[1]]
        hint = self.hints.get((self.source, start, end))
        if hint is None or not _has_word(before + after):  # it holds all the words, and perhaps the marks round them
            worded = [index for index, word in enumerate(words) if _has_word(self.output[slice(*word)])]
            worded = worded or [0, count - 1]
            first, last = worded[0] if before.strip() else 0, worded[-1] + 1 if after.strip() else count
            return [(0.0, first, shorter, True) for shorter in range(last, first, -1)] if words else []
        grams = [grams_of(self.output[slice(*word)])[0] for word in words]
        inside = [likeness(word, hint.inside) for word in grams]
        gains = (
            near - _REST * likeness(word, hint.outside) - _EACH_WORD for word, near in zip(grams, inside, strict=True)
        )
        atoms = (ATOM.search(self.output, *word) for word in words)  # which belong inside the pair, or outside it
        certain = (_ATOM * (1 if atom[0] in self.source[start:end] else -1) if atom else 0 for atom in atoms)
        sums = [0.0, *accumulate(map(add, gains, certain))]
        length = (
            len(whole_words(self.source[start:end])) * count / max(len(whole_words(self.source[slice(*source)])), 1)
        )
        middle = ((start + end) / 2 - source[0]) / (source[1] - source[0])
        runs = [
            (
                sums[b] - sums[a] - _DISTANCE * abs((a + b) / 2 / count - middle) - _OTHER_LENGTH * abs(b - a - length),
                a,
                b,
                max(inside[a:b]) >= _SURE,
            )
            for a in range(count)
            for b in range(a + 1, min(a + int(2 * length) + 4, count + 1))
        ]
        return sorted(runs, reverse=True)

    def _gap(self, at: int, source: Span, output: Span) -> int:
        """The place between two words that divides the output as `at` divides the source; best, after a comma."""
        if not _has_word(self.source[source[0] : at]):
            return output[0]
        if not _has_word(self.source[at : source[1]]):
            return output[1]
        size = output[1] - output[0]
        even = output[0] + size * (at - source[0]) / (source[1] - source[0])
        starts = [start for start, _ in self.words if output[0] < start < output[1]]
        spaced = [start for start in starts if self.output[start - 1].isspace()]
        return min(
            spaced or starts or [output[1]],
            key=lambda start: abs(start - even) - size / 6 * (self.output[start - 2 : start - 1] in tuple(",;:")),
        )


def _nested(tags: Sequence[Tag]) -> list[_Node]:
    if len(tags) > MOST_TAGS:
        return [_Node(tag, None) for tag in tags]
    nodes: list[_Node] = []
    opened: list[int] = []
    for tag in tags:
        if tag.role == "closes" and opened and nodes[opened[-1]].first.name == tag.name:
            first = opened.pop()
            nodes[first:] = [_Node(nodes[first].first, tag, nodes[first + 1 :])]
        else:
            opened += [len(nodes)] * (tag.role == "opens")
            nodes.append(_Node(tag, tag if tag.role == "point" else None))
    return nodes


def _pairs(nodes: Sequence[_Node]) -> Iterator[Span]:
    for first, last, inner in nodes:
        if last:
            yield first.at, last.at
            yield from _pairs(inner)


def _has_word(text: str) -> bool:
    return any(map(str.isalnum, text)) or ATOM.search(text) is not None
