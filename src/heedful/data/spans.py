"""Records to tagged sentences: a text with character spans, or lists of words and tags."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

from heedful.data import names
from heedful.data.cells import cell_of
from heedful.data.examples import Columns, Dataset, Tagged
from heedful.data.records import list_in
from heedful.data.table import Record
from heedful.text.tags import split_tag, to_iob2
from heedful.text.words import word_spans

_FAULTS_SHOWN = 20
_NEEDS = (
    "needs `tokens` and `tags`, or a `text` and its `spans`, under these names or those given to --text and --label"
)


class Span(NamedTuple):
    start: int
    end: int
    label: str
    quoted: Any = None  # the text that the tool says it covers


def read_tagged(dataset: Dataset[Tagged], name: str, records: Iterable[Record], columns: Columns) -> None:
    for line, record in records:
        words, text, tags = _keys(tuple(record), columns.text, str(columns.label or ""))
        values = [_listed(record[key]) for key in tags] or [None]
        # Spans may stand beside a class for the whole text, under a likelier name.
        spanned = (value for value in values if text and isinstance(value, list) and value and _are_spans(value))
        found = _example(record.get(words), record.get(text), next(spanned, values[0]))
        if isinstance(found, str):
            dataset.leave_out(name, line, found)
        else:
            dataset.examples.append(found)


@lru_cache(maxsize=64)
def _keys(keys: tuple[str, ...], text: str | int | None, label: str) -> tuple[str, str, list[str]]:
    def find(role: str, choice: str) -> list[str]:
        if choice.isdecimal():
            return list(keys[int(choice) - 1 : int(choice)])
        if choice:
            return [key for key in keys if names.plain_name(key) == names.plain_name(choice)]
        ranks = {key: rank for key in keys if (rank := names.rank(key, role)) is not None}
        return sorted(ranks, key=ranks.__getitem__)

    words, texts = (next(iter(find(role, str(text or ""))), "") for role in ("words", "text"))
    return words, texts, [key for key in find("tags", label) if key != texts]


def _listed(value: Any) -> Any:
    if isinstance(value, dict):  # spaCy's groups of spans
        return [span for group in value.values() if isinstance(group, list) for span in group]
    if isinstance(value, str):
        return value.split() if (found := list_in(value)) is None else found
    return value


def _are_spans(values: Sequence[Any]) -> bool:
    return all(isinstance(value, list | tuple | Mapping) for value in values)


def _example(words: Any, text: Any, tags: Any) -> Tagged | str:
    """The example, or why there is none."""
    if not isinstance(tags, list | tuple):
        return _NEEDS
    if isinstance(text, str) and _are_spans(tags):
        return tag_spans(text, tags)
    words = _listed(text if words is None else words)
    if not isinstance(words, list | tuple):
        return _NEEDS
    if len(words) != len(tags) or not words:
        return f"has {len(words)} words and {len(tags)} tags"
    if not all(isinstance(tag, str) and tag.strip() and not tag.isdecimal() for tag in tags):
        return "each tag must be a name such as B-PER or O, not a number or a blank"
    if "-" in tags and any(split_tag(tag)[0] for tag in tags):
        return "has the tag -, which spaCy gives to a word whose tag is not known"
    if not all(isinstance(word, str) for word in words):
        return "has a word that is not text"
    # spaCy makes tokens of line breaks and of runs of spaces.
    kept = [(word.strip(), tag.strip()) for word, tag in zip(words, tags, strict=True) if word.strip() or tag != "O"]
    if not kept or not all(word for word, _ in kept):
        return "has a word that is empty"
    return Tagged(tuple(word for word, _ in kept), to_iob2([tag for _, tag in kept]))


def tag_spans(text: str, marked: Sequence[Any]) -> Tagged | str:
    """The words that prediction would see, tagged; or what is wrong with the spans."""
    spans = [_span(item) for item in marked]
    if None in spans:
        return f"{str(marked[spans.index(None)])[:80]} is not a span with a start, an end and one label"
    words = word_spans(text)
    if not words:
        return "the text is empty"
    found = sorted(filter(None, spans), key=lambda span: span[:3])
    tags, faults = _tags(text, words, found)
    if faults and max(text) > "\uffff":  # browsers count an emoji as two
        units = list(accumulate((1 + (character > "\uffff") for character in text), initial=0))
        moved = [
            span._replace(start=bisect_left(units, span.start), end=bisect_left(units, span.end)) for span in found
        ]
        tags, still_faulty = _tags(text, words, moved)
        faults = faults if still_faulty else []
    if faults:
        more = [f"{len(faults) - _FAULTS_SHOWN:,} more"] if len(faults) > _FAULTS_SHOWN else []
        return "; ".join(faults[:_FAULTS_SHOWN] + more)
    return Tagged(tuple(text[start:end] for start, end in words), tuple(tags))


def _span(item: Any) -> Span | None:
    if isinstance(item, Mapping):
        start, end = (item.get(key, item.get(f"{key}_offset", item.get(f"{key}_char"))) for key in ("start", "end"))
        label = next((item[key] for key in ("label", "labels", "type", "entity", "entity_group") if key in item), None)
        item = start, end, label, item.get("text")
    offsets = [int(typed) for value in item[:2] if (typed := cell_of(value)).isdecimal() and len(typed) < 19]
    if len(item) < 3 or len(offsets) < 2:
        return None
    label = item[2][0] if isinstance(item[2], list) and len(item[2]) == 1 else item[2]
    name = str(cell_of(label)).strip() if isinstance(label, str | int) else ""
    return Span(offsets[0], offsets[1], name, *item[3:4]) if name else None


def _tags(text: str, words: list[tuple[int, int]], spans: list[Span]) -> tuple[list[str], list[str]]:
    starts, ends = [start for start, _ in words], [end for _, end in words]
    tags, faults = ["O"] * len(words), []
    previous, taken = None, (0, 0, "")

    def shown(span: Span) -> str:
        return f"{span.label} {span.start}-{span.end} {text[span.start : min(span.end, span.start + 40)]!r}"

    for span in spans:
        first, after = bisect_left(ends, span.start + 1), bisect_left(starts, span.end)
        if not 0 <= span.start < span.end <= len(text):
            fault = f"lies outside the text, which has {len(text):,} characters"
        elif isinstance(span.quoted, str) and _squeezed(span.quoted) != _squeezed(text[span.start : span.end]):
            fault = f"should cover {span.quoted[:40]!r}"
        elif first >= after:
            fault = "holds no word"
        elif starts[first] < span.start or ends[after - 1] > span.end:
            start, end = words[first if starts[first] < span.start else after - 1]
            fault = f"cuts the word {text[start : min(end, start + 40)]!r}"
        elif (first, after, span.label) == taken:
            continue  # marked twice
        elif previous and first < taken[1]:
            fault = f"overlaps {shown(previous)}"
        else:
            tags[first:after] = [f"B-{span.label}"] + [f"I-{span.label}"] * (after - first - 1)
            previous, taken = span, (first, after, span.label)
            continue
        faults.append(f"the span {shown(span)} {fault}")
    return tags, faults


def _squeezed(text: str) -> str:
    return "".join(text.replace("\\n", "").split())  # Label Studio quotes a line break as two characters
