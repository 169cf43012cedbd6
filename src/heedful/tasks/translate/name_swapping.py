"""More pairs to learn from, made by swapping names, so that a translator learns to spell them in another script."""

import random
import sys
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import regex
from anyascii import anyascii

from heedful.data.examples import Pair

MADE_UP = -1  # the corpus of such a pair

_MOST_PAIRS, _MOST_CHARACTERS = 150_000, 40_000_000  # that are searched for names
_LONGEST_PAIR = 2000  # characters; a longer one hardly fits a model, and its words match by chance
_FEWEST_NAMES = 100
_SHARE, _MOST_USES = 0.08, 8  # of the corpus's characters; of one name
_SHORT_SHARE = 1 / 6  # of the pairs with names: the shortest, which teach the most for their cost
_WORD = regex.compile(r"[\p{L}\p{M}]+")
_OTHER_SCRIPT = regex.compile(r"[^\P{L}\p{Latin}]")
_ALIKE = str.maketrans("cqwzfm", "kkvjpn", "aeiouhy'`")

Spellings = tuple[str, str]  # in Latin letters, and in the other script


def with_names_swapped(pairs: Sequence[Pair]) -> list[Pair]:
    """Short pairs, with other names from the corpus. There are none unless just one side is in Latin letters."""
    glance = pairs[:: len(pairs) // 200 + 1]
    source_other, target_other = (
        sum(bool(_OTHER_SCRIPT.search(getattr(pair, side))) for pair in glance) > len(glance) / 2
        for side in ("source", "target")
    )
    if source_other == target_other:
        return []
    characters = len(pairs) * sum(min(_length(pair), _LONGEST_PAIR) for pair in glance) // len(glance)
    stride, order = max(len(pairs) // _MOST_PAIRS, characters // _MOST_CHARACTERS) + 1, 1 if target_other else -1
    searched = (pairs[row] for row in range(0, len(pairs), stride))
    texts = [(pair.source, pair.target)[::order] for pair in searched if _length(pair) <= _LONGEST_PAIR]
    found = _names_in(texts)
    names = sorted({name for own in found.values() for name in own})
    if len(names) < _FEWEST_NAMES:
        return []
    short = sorted(found, key=lambda row: len(texts[row][0]))[: max(round(_SHORT_SHARE * len(found)), 1)]
    room, draw, made = _SHARE * stride * sum(len(latin) for latin, _ in texts), random.Random(0).choice, list[Pair]()
    while room > 0 and len(made) < _MOST_USES * len(names):
        row = draw(short)
        swaps = {old: new for name in found[row] for old, new in zip(name, draw(names), strict=True)}
        sides = [_replaced(text, swaps) for text in texts[row]]
        room -= len(sides[0])
        source, target = sides[::order]
        made.append(Pair(source, target, MADE_UP))
    return made


def _length(pair: Pair) -> int:
    return len(pair.source) + len(pair.target)


def _names_in(texts: Sequence[tuple[str, ...]]) -> dict[int, list[Spellings]]:
    """By row. A name is never in lower case, and one word of the other side has its consonants."""
    words = [[*map(sys.intern, _WORD.findall(latin))] for latin, _ in texts]
    known = set().union(*words)
    capitalised = {word for word in known if len(word) > 3 and word.istitle() and word.lower() not in known}
    matches = []
    for row, own in enumerate(words):
        if names := [word for word in own if word in capitalised and own.count(word) == 1]:
            others = [(word, _consonants(word)) for word in _WORD.findall(texts[row][1]) if not word.isascii()]
            for name in names:
                wanted = _consonants(name)
                alike = [word for word, consonants in others if consonants == wanted and 2 * len(word) >= len(name)]
                if len(alike) == 1 and len(wanted) > 1:
                    matches.append((row, (name, alike[0])))
    # Other spellings than the commonest may be inflected, and so unfit for another sentence.
    usual = dict(spellings for spellings, _ in reversed(Counter(spellings for _, spellings in matches).most_common()))
    found: dict[int, list[Spellings]] = {}
    for row, (name, spelt) in matches:
        if usual[name] == spelt and spelt not in (other for _, other in found.get(row, [])):
            found.setdefault(row, []).append((name, spelt))
    return found


@lru_cache(maxsize=1 << 16)
def _consonants(word: str) -> str:
    """What two spellings of one sound have in common."""
    return regex.sub(r"(.)\1+", r"\1", anyascii(word).lower().replace("x", "ks").translate(_ALIKE))


def _replaced(text: str, words: dict[str, str]) -> str:
    return _WORD.sub(lambda match: words.get(match[0], match[0]), text)
