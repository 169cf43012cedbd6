"""Starting from nothing: a tokeniser learnt from the data, and a random network of a fitting size."""

import heapq
import random
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from typing import Any

from heedful.checkpoints.checkpoint import Checkpoint
from heedful.data.split import input_text
from heedful.data.spool import Mapped
from heedful.errors import HeedfulError
from heedful.networks.architectures import ARCHITECTURES, Shape, Vocabulary, architecture_name
from heedful.networks.building import build, count_parameters
from heedful.tasks.catalogue import Examples, Task
from heedful.text.tokenizer import Tokenizer
from heedful.text.vocabulary import CLS, END, START, train_tokenizer
from heedful.training.settings import Recipe, Texts, of_section
from heedful.training.sizing import LONGEST_CONTEXT, SHORTEST_CONTEXT, Workload, scratch_settings
from heedful.training.start import Start

_MOST_PARAMETERS = 2_000_000_000
_SAMPLE_CHARACTERS, _PASSAGE = 6_000_000, 2000


def from_scratch(task: Task, examples: Examples, arch: str | None, work: Workload, chosen: Mapping[str, Any]) -> Start:
    """Every architecture of a task gets the default one's vocabulary and, as nearly as it can, its size."""
    arch = architecture_name(task.name, arch)
    architecture, usual = (ARCHITECTURES[task.name][name] for name in (arch, architecture_name(task.name, None)))
    labels = task.labels_to_learn(examples)

    def usual_size(settings: dict[str, Any]) -> int:
        sizes = Vocabulary(settings["vocabulary"], settings.get("target_vocabulary"), len(labels), START, END, CLS)
        return count_parameters(usual.configure(Shape(**of_section(Shape, settings)), sizes))

    settings = scratch_settings(task.habits, work, chosen, usual_size)
    if (parameters := usual_size(settings)) > _MOST_PARAMETERS:
        raise HeedfulError(f"These settings make {parameters:,} parameters; the limit is {_MOST_PARAMETERS:,}.")
    texts = Texts(**of_section(Texts, settings))
    inputs, targets = Mapped(lambda example: texts.prefix + input_text(example), examples), task.targets(examples)
    tokenizer, target_tokenizer = _tokenizers(_sample(inputs, work), _sample(targets, work), texts)
    if labels or targets:  # running text has no length of its own
        settings["context"] = max(_context_for(tokenizer, inputs), _context_for(target_tokenizer, targets))
    settings |= chosen

    target_size = None if target_tokenizer is tokenizer else target_tokenizer.size
    vocabulary = Vocabulary(tokenizer.size, target_size, len(labels), START, END, CLS)
    parameters = usual_size(settings | {"vocabulary": tokenizer.size, "target_vocabulary": target_size})
    settings |= {**architecture.prefers, **chosen}
    shape, recipe = Shape(**of_section(Shape, settings)), Recipe(**of_section(Recipe, settings))
    if "hidden" not in chosen:
        shape = architecture.matched(shape, vocabulary, parameters)

    network = build(architecture.configure(shape, vocabulary))
    decoding = replace(task.decoding, prefix=texts.prefix)
    checkpoint = Checkpoint(
        task.name,
        network,
        tokenizer,
        target_tokenizer,
        labels,
        decoding=decoding,
        thresholds=task.thresholds(examples, labels),
    )
    record = {"architecture": arch, "settings": asdict(texts) | asdict(shape) | asdict(recipe)}
    return Start(
        checkpoint, recipe, dict.fromkeys(dict(network.named_parameters()), 1), task.habits.most_epochs, record
    )


def _sample(texts: Iterable[str], work: Workload) -> list[str]:
    """Passages from all over a large corpus, more than a vocabulary needs."""
    share, draw = _SAMPLE_CHARACTERS / max(work.characters, 1), random.Random(0).random
    if share >= 1:
        return list(texts)
    return [text[at : at + _PASSAGE] for text in texts for at in range(0, len(text), _PASSAGE) if draw() < share]


def _tokenizers(inputs: list[str], targets: list[str], texts: Texts) -> tuple[Tokenizer, Tokenizer]:
    if texts.target_vocabulary:
        return train_tokenizer(inputs, texts.vocabulary), train_tokenizer(targets, texts.target_vocabulary)
    shared = train_tokenizer(inputs + targets, texts.vocabulary)
    return shared, shared


def _context_for(tokenizer: Tokenizer, texts: Iterable[str]) -> int:
    """Room for the longest examples and little more, since a network is poor at lengths that it never saw."""
    longest = heapq.nlargest(200, (text[: 16 * LONGEST_CONTEXT] for text in texts), key=len)
    tokens = max(map(len, tokenizer.encode(longest)), default=0)
    return min(max((tokens * 5 // 4 // 32 + 1) * 32, SHORTEST_CONTEXT), LONGEST_CONTEXT)
