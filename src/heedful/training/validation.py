"""Choosing the examples that judge a run, and checking that they can."""

import random
from collections.abc import Iterable, Sequence

from heedful.data.examples import Document, Example
from heedful.data.split import input_text
from heedful.errors import HeedfulError
from heedful.tasks.catalogue import Examples, Task
from heedful.training.progress import Progress
from heedful.training.sizing import Workload
from heedful.training.start import Start

_MOST_EXAMPLES = 2000
_LEAST_CHARACTERS, _MOST_CHARACTERS = 20_000, 4_000_000
_SHARE_OF_TIME = 1 / 8  # for one validation
_LABELS_SHOWN = 10


def affordable(examples: Examples, start: Start, work: Workload, seed: int, progress: Progress) -> Examples:
    """All of the examples, or a random part where all would take too long."""
    places = random.Random(seed).sample(range(len(examples)), min(len(examples), _MOST_EXAMPLES))
    shuffled = map(examples.__getitem__, places)
    sample = _first_characters(shuffled, _most_characters(start, work))
    if (kept := _characters(sample)) == (given := _characters(examples)):
        return examples
    progress.note(f"To save time, validating on a part of the examples given: {kept:,} of {given:,} characters.")
    return sample


def can_rank_models(task: Task, examples: Examples, known: Sequence[str], progress: Progress) -> bool:
    """Names the labels that the model lacks. Sentences without entities would favour a tagger that finds none."""
    labels = task.labels(examples)
    unknown = [label for label in labels if label not in known and label not in task.outside_labels]
    named = ", ".join(map(repr, unknown[:_LABELS_SHOWN])) + ", …" * (len(unknown) > _LABELS_SHOWN)
    if unknown and len(unknown) == len(labels):
        raise HeedfulError(f"None of the validation examples' labels is among those to be learnt: {named}.")
    if unknown:
        progress.note(f"Validation has labels that training lacks, which count as misses: {named}.")
    if labels and set(labels) <= {*unknown, *task.outside_labels}:
        progress.note("The validation examples have no entities to find, so the last model is kept, not the best.")
        return False
    return True


def _most_characters(start: Start, work: Workload) -> float:
    if work.budget.seconds is None:
        return _MOST_CHARACTERS
    per_token = work.seconds_for(1, start.cost) / 3  # the backward pass is two thirds of a step
    tokens = _SHARE_OF_TIME * work.budget.seconds / per_token
    characters = tokens * work.characters / work.tokens(start.checkpoint.tokenizer.size)
    return min(max(characters, _LEAST_CHARACTERS), _MOST_CHARACTERS)


def _first_characters(examples: Iterable[Example], room: float) -> Examples:
    """Only running text can be cut short."""
    kept: list[Example] = []
    for example in examples:
        length = len(input_text(example))
        kept.append(
            Document(example.text[: int(room) + 1]) if isinstance(example, Document) and length > room else example
        )
        if (room := room - length) <= 0:
            break
    return kept


def _characters(examples: Examples) -> int:
    return sum(len(input_text(example)) for example in examples)
