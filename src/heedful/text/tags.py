"""Tagging schemes: one tag per word in, entities out."""

from collections.abc import Sequence
from functools import lru_cache

OUTSIDE = ("O", "OTHER")
_ROLES = {"B": "B", "I": "I", "E": "E", "L": "E", "S": "S", "U": "S"}  # BILOU is BIOES by other letters


@lru_cache(maxsize=4096)
def split_tag(tag: str) -> tuple[str, str]:
    """A tag's role (B, I, E or S; empty for a bare label or an outside tag) and its label."""
    if len(tag) > 2 and tag[1] == "-" and tag[0] in _ROLES:
        return _ROLES[tag[0]], tag[2:]
    return "", tag


def entity_spans(tags: Sequence[str]) -> list[tuple[str, int, int]]:
    """Each entity's label, first word and the word after its last.

    As in the CoNLL scorer, an I tag that continues nothing begins an entity. A run of one bare label is one entity.
    """
    spans: list[tuple[str, int, int]] = []
    open_label = None
    for index, tag in enumerate(tags):
        if tag in OUTSIDE:
            open_label = None
            continue
        role, label = split_tag(tag)
        if label == open_label and role not in ("B", "S"):
            spans[-1] = (label, spans[-1][1], index + 1)
        else:
            spans.append((label, index, index + 1))
        open_label = None if role in ("E", "S") else label
    return spans


def to_iob2(tags: Sequence[str]) -> tuple[str, ...]:
    """IOB1, IOB2, BIOES or BILOU tags as IOB2. Bare labels stay as they are."""
    converted = list(tags)
    for label, first, end in entity_spans(tags):
        for index in range(first, end):
            if split_tag(tags[index])[0]:
                converted[index] = f"{'B' if index == first else 'I'}-{label}"
    return tuple(converted)
