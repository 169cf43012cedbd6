"""Lining up a corpus's own words and tags with the words that a tagger sees."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate

from heedful.blocks.layout import Integers
from heedful.checkpoints.checkpoint import Checkpoint
from heedful.data.examples import Tagged
from heedful.errors import HeedfulError
from heedful.tasks.tag.predict import Words
from heedful.text.tags import OUTSIDE, split_tag, to_iob2


def tag_labels(examples: Iterable[Tagged]) -> tuple[str, ...]:
    """The labels that a tagger of these examples needs, the outside tag first."""
    tags = {tag for example in examples for tag in to_iob2(example.tags)}
    tags |= {_continuing(tag) for tag in tags}
    return tuple(sorted(tags, key=lambda tag: (tag not in OUTSIDE, *reversed(split_tag(tag)))))


class Gold:
    """Examples as a tagger reads them. A corpus's word such as `@raghav` or `U.S.` is several words to a tagger."""

    def __init__(self, checkpoint: Checkpoint, examples: Sequence[Tagged], as_published: bool) -> None:
        for number, example in enumerate(examples, 1):
            if len(example.words) != len(example.tags):
                raise HeedfulError(f"example {number} has {len(example.words)} words but {len(example.tags)} tags")
        self.tags = [to_iob2(example.tags) for example in examples]
        self.words = Words(checkpoint, [" ".join(example.words) for example in examples], as_published)
        self.owners = []  # for each word that the tagger sees, the example's word that it is part of
        for example, reading in zip(examples, self.words.readings, strict=True):
            ends = list(accumulate(len(word) + 1 for word in example.words))
            self.owners.append([bisect_right(ends, start) for start, _ in reading.spans])

    def targets(self) -> list[int]:
        """The right label of each word that the tagger sees, or -1 if the tagger has no such label."""
        numbers = {label: number for number, label in enumerate(self.words.labels)}
        for outside, synonym in (OUTSIDE, OUTSIDE[::-1]):
            numbers.setdefault(synonym, numbers.get(outside, -1))
        return [
            numbers.get(_continuing(tags[owner]) if owner == previous else tags[owner], -1)
            for tags, owners in zip(self.tags, self.owners, strict=True)
            for previous, owner in zip([-1, *owners], owners, strict=False)
        ]

    def as_given(self, predicted: Integers) -> list[list[str]]:
        """The predicted tags, one for each of the examples' own words: that of its first part."""
        numbers = iter(predicted.tolist())
        sentences = []
        for tags, owners in zip(self.tags, self.owners, strict=True):
            first: dict[int, str] = {}
            for owner in owners:
                first.setdefault(owner, self.words.labels[next(numbers)])
            sentences.append([first.get(word, "O") for word in range(len(tags))])
        return sentences


def _continuing(tag: str) -> str:
    role, label = split_tag(tag)
    return f"I-{label}" if role else tag
