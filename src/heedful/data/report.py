"""What `heedful check` says about data, read as training would read it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from heedful.data.examples import Columns, Document, Example, Labelled, Pair, Problem, Tagged
from heedful.data.reading import Data, Languages, merge, read_sources, refusal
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
    sources = list(read_sources(task, data, columns, languages))
    dataset = merge(sources)
    examples = dataset.examples
    held_sources = list(read_sources(task, valid, columns, languages or dataset.languages)) if valid else []
    refusals = [reason for source in sources + held_sources if (reason := refusal(task, source))]
    if not examples:
        raise HeedfulError(refusals[0])
    held = merge(held_sources)
    labels = _label_counts(examples)
    lengths = {"source" if task == "translate" else "text": _lengths([input_text(example) for example in examples])}
    if task == "translate":
        lengths["target"] = _lengths([example.target for example in examples])
    return Report(
        task=task,
        examples=len(examples),
        labels=labels,
        problems=dataset.problems + held.problems,
        lengths=lengths,
        duplicates=len(examples) - len(set(examples)),
        conflicts=_conflicts(examples),
        languages=dataset.languages or languages,
        validation=_validation(examples, held.examples, labels) if valid else None,
        first=[_preview(example) for example in examples[:_FIRST_EXAMPLES]],
        notes=dataset.notes + held.notes + _lookalike_labels(labels),
        refusals=refusals,
    )


def _label_counts(examples: Sequence[Example]) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for example in examples:
        if isinstance(example, Labelled):
            counts[example.label] += 1
        elif isinstance(example, Tagged):
            counts.update(label for label, _, _ in entity_spans(example.tags))
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


def _lengths(texts: list[str]) -> Lengths:
    words = sorted(len(text.split()) for text in texts)
    return Lengths(sum(words), words[0], words[len(words) // 2], words[len(words) * 95 // 100], words[-1])


def _conflicts(examples: Sequence[Example]) -> int:
    answers = defaultdict(set)
    for example in examples:
        if not isinstance(example, Document | Pair):  # several translations of one sentence are no conflict
            answers[input_text(example)].add(example)
    return sum(len(found) > 1 for found in answers.values())


def _validation(examples: Sequence[Example], held: Sequence[Example], labels: dict[str, int]) -> Validation:
    seen = set(map(input_key, examples))
    overlap = sum(input_key(example) in seen for example in held)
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
