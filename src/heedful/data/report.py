"""What `heedful check` says about data, read as training would read it."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from heedful.data.examples import Columns, Dataset, Document, Example, Labelled, Problem, Tagged, is_multi_label
from heedful.data.languages import Languages
from heedful.data.reading import Data, read_all
from heedful.data.split import input_key, input_text
from heedful.errors import HeedfulError
from heedful.text.tags import entity_spans

_FIRST_EXAMPLES, _DOCUMENT_PREVIEW = 3, 200


@dataclass(frozen=True, slots=True)
class Lengths:
    """In words."""

    total: int
    shortest: int
    median: int
    p95: int
    longest: int


@dataclass(frozen=True, slots=True)
class Validation:
    examples: int
    overlap: int  # examples whose input is in the training data too
    unseen_labels: list[str]


@dataclass(frozen=True, slots=True)
class Report:
    task: str
    examples: int
    labels: dict[str, int]  # for tagging, entities of each label
    multi_label: bool
    problems: list[Problem]
    lengths: dict[str, Lengths]
    duplicates: int  # examples that repeat an earlier one
    conflicts: int  # inputs that occur with different labels
    languages: Languages
    validation: Validation | None
    first: list[Example]
    notes: list[str]
    refusals: list[str]  # why training would stop; empty if it would not


def check(task: str, data: Data, columns: Columns, valid: Data | None = None, languages: Languages = None) -> Report:
    """Unlike `read`, this lists every problem of a file that has too many. It fails only if nothing is usable."""
    dataset = read_all(task, data, columns, languages)
    examples = dataset.examples
    if not examples:
        raise HeedfulError(dataset.refusals[0])
    held = read_all(task, valid, columns, languages or dataset.languages) if valid else Dataset()
    labels = _label_counts(examples)
    lengths = {"source" if task == "translate" else "text": _lengths(map(input_text, examples))}
    if task == "translate":
        lengths["target"] = _lengths(example.target for example in examples)
    duplicates, conflicts = _repeats(examples)
    return Report(
        task=task,
        examples=len(examples),
        labels=labels,
        multi_label=task == "classify" and is_multi_label(examples),
        problems=dataset.problems + held.problems,
        lengths=lengths,
        duplicates=duplicates,
        conflicts=0 if task == "translate" else conflicts,  # several translations of one sentence are no conflict
        languages=dataset.languages or languages,
        validation=_validation(examples, held.examples, labels) if valid else None,
        first=[_preview(example) for example in examples[:_FIRST_EXAMPLES]],
        notes=dataset.notes + held.notes + _lookalike_labels(labels),
        refusals=dataset.refusals + held.refusals,
    )


def _label_counts(examples: Sequence[Example]) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for example in examples:
        if isinstance(example, Labelled):
            counts.update(example.labels)
        elif isinstance(example, Tagged):
            counts.update(label for label, _, _ in entity_spans(example.tags))
        else:
            break
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


def _lengths(texts: Iterable[str]) -> Lengths:
    counts = Counter(len(text.split()) for text in texts)
    lengths = sorted(counts)
    reached = list(accumulate(map(counts.__getitem__, lengths)))
    median, p95 = (lengths[bisect_right(reached, counts.total() * share // 100)] for share in (50, 95))
    return Lengths(sum(length * count for length, count in counts.items()), lengths[0], median, p95, lengths[-1])


def _repeats(examples: Sequence[Example]) -> tuple[int, int]:
    """How many examples repeat an earlier one, and how many inputs have several answers. Only hashes are kept."""
    answers: dict[int, int] = {}
    others = set()
    for example in examples:
        given, whole = hash(input_text(example)), hash(example)
        if answers.setdefault(given, whole) != whole:
            others.add((given, whole))
    return len(examples) - len(answers) - len(others), len({given for given, _ in others})


def _validation(examples: Sequence[Example], held: Sequence[Example], labels: dict[str, int]) -> Validation:
    unseen = Counter(hash(input_key(example)) for example in held)
    overlap = sum(unseen.pop(hash(input_key(example)), 0) for example in examples)
    return Validation(len(held), overlap, [label for label in _label_counts(held) if label not in labels])


def _preview(example: Example) -> Example:
    return Document(example.text[:_DOCUMENT_PREVIEW]) if isinstance(example, Document) else example


def _lookalike_labels(labels: dict[str, int]) -> list[str]:
    spellings = defaultdict(list)
    for label in labels:
        spellings[label.casefold().removesuffix(".0").rstrip(".")].append(label)
    return [
        f"the labels {' and '.join(map(repr, group))} look alike but are kept apart"
        for group in spellings.values()
        if len(group) > 1
    ]
