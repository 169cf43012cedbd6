"""Starting from a trained model: a new head where the labels differ, and gentle steps for the rest."""

from collections.abc import Mapping
from dataclasses import asdict, fields, replace
from statistics import median
from typing import Any

import torch
from torch import Tensor

from heedful.checkpoints.checkpoint import Checkpoint
from heedful.data.split import input_text
from heedful.errors import HeedfulError
from heedful.networks.building import Network, assemble
from heedful.networks.encoders import Encoder, Labeller
from heedful.tasks.catalogue import Examples, Task
from heedful.training.new_head import NewHead
from heedful.training.settings import Recipe, of_section
from heedful.training.sizing import Workload
from heedful.training.start import Start

_RELATIVE_RATE = 4e-3  # times the size of the weights, which differs tenfold between families
_BATCH = 512
_FIT_PASSES = 2  # tokens that a new head reads, for each that the budget could train on: about a quarter of its time
_LEAST_FIT_TOKENS = 20_000
_NARROW = 384  # a wider encoder takes smaller steps
_FEW_PASSES = 2.5  # with time for fewer, more steps are worth more than the lowest layers
_MOST_EPOCHS = 10
_FROZEN_TABLE = 2_000_000  # a table larger than this costs much to update and gains little
_UNWRITABLE_SHARE, _MOST_CHECKED = 0.01, 50_000
_SETTINGS = {field.name for field in fields(Recipe)} | {"dropout", "prefix"}


def from_model(
    task: Task,
    examples: Examples,
    base: Checkpoint,
    name: str,
    languages: tuple[str, str] | None,
    work: Workload,
    chosen: Mapping[str, Any],
    device: torch.device,
) -> Start:
    if fixed := sorted(chosen.keys() - _SETTINGS):
        raise HeedfulError(f"{name} has a shape of its own, so {', '.join(fixed)} cannot be set with --from.")
    labels = task.labels_to_learn(examples)
    renamed = {own: given for given, own in task.match_labels(set(labels), base.labels).items()}
    if base.task == task.name and renamed.keys() == set(base.labels):  # the same labels, such as 0 for NEGATIVE
        base = replace(base, labels=tuple(renamed[label] for label in base.labels))
    able = base.task == task.name and set(labels) <= set(base.labels)
    able = able and (bool(base.thresholds) or not task.several_labels(examples))
    if not able and (task.writes or not isinstance(base.network, Encoder | Labeller)):
        kind = f"a model to {base.task}" if base.task else "an encoder, which can learn to tag or classify"
        raise HeedfulError(f"Cannot learn to {task.name} from {name}: it is {kind}.")
    notes = check_vocabulary(task, examples, base, name) if task.writes else []

    corpus = work.tokens(base.tokenizer.size)
    head, gentleness, validations, frozen_layers = None, 1.0, 5, 0
    if not able:
        body = sum(weights.numel() for name, weights in base.network.named_parameters() if ".table." not in f".{name}")
        tokens = max(_FIT_PASSES * work.tokens_read(body, _BATCH, corpus), _LEAST_FIT_TOKENS)
        head = NewHead(task, examples, base, labels, work.characters * tokens / corpus, str(device))
        base, stack = head.first, head.first.network.config.reader
        gentleness = task.habits.tuning_rate * min(_NARROW / stack.width, 1) ** 1.5
        passes = work.tokens_read(body, _BATCH, head.corpus_tokens) / head.corpus_tokens
        validations = min(max(int(passes / 2), 1), validations)  # nothing is overfitted in the first passes
        if passes < _FEW_PASSES and not (work.budget.steps or work.budget.epochs):
            frozen_layers = min(stack.layers // 3, 2)

    network = _tunable(base, chosen.get("dropout"))
    weights = {name: x for name, x in network.named_parameters() if not _frozen(name, x, frozen_layers)}
    for tensor in weights.values():
        tensor.data = tensor.data.clone()  # the base model's memory is not ours to change
    sizes = {
        name: float(tensor.detach().square().mean().sqrt()) for name, tensor in weights.items() if tensor.ndim == 2
    }
    # A resumed run must get the same rate, though a fitted head and a sum's last bits vary with the threads.
    usual = median(size for name, size in sizes.items() if not name.startswith("head.out."))
    rate = float(f"{_RELATIVE_RATE * usual * gentleness:.3g}")
    defaults = Recipe(_BATCH, rate, "adam", weight_decay=0.01, validations=validations)
    recipe = replace(defaults, **of_section(Recipe, chosen))
    rates = {name: min(max(sizes.get(name, usual) / usual, 0.1), 2) for name in weights}

    # The new examples teach when to stop, whatever least length suited the old job.
    decoding = replace(base.decoding, prefix=chosen.get("prefix", _usual_prefix(base, languages)), min_tokens=0)
    checkpoint = replace(base, network=network, decoding=decoding)
    record = {"from": name, "frozen_layers": frozen_layers, "settings": asdict(recipe) | dict(chosen)}
    return Start(checkpoint, recipe, rates, _MOST_EPOCHS, record, able=able, notes=notes, head=head)


def _usual_prefix(base: Checkpoint, languages: tuple[str, str] | None) -> str:
    """T5 lists the words that ask it for each direction that it knows."""
    known = base.origin.get("config", {}).get("task_specific_params") or {}
    listed = known.get("translation_{}_to_{}".format(*languages), {}) if languages else {}
    return base.decoding.prefix or listed.get("prefix", "")


def _tunable(base: Checkpoint, dropout: float | None) -> Network:
    config = base.network.config
    if dropout is not None:
        stacks = {
            side: replace(stack, dropout=dropout) for side in ("encoder", "decoder") if (stack := getattr(config, side))
        }
        config = replace(config, **stacks)
    return assemble(config, {name: tensor.detach() for name, tensor in base.network.named_parameters()})


def _frozen(name: str, weights: Tensor, layers: int) -> bool:
    """A frozen layer costs a third of one that learns, if all below it is frozen too."""
    if name.startswith("encoder.base."):  # the pretrained layers under a translator, which never learn
        return True
    if layers and name.startswith(("encoder.inputs.", *(f"encoder.stack.layers.{layer}." for layer in range(layers)))):
        return True
    return name.endswith("table.weight") and weights.numel() > _FROZEN_TABLE


def check_vocabulary(task: Task, examples: Examples, base: Checkpoint, name: str) -> list[str]:
    """Stops if the model's tokens lose much of the texts, and returns notes if they lose a little."""
    examples = examples[:: -(-len(examples) // _MOST_CHECKED)]
    inputs, targets = [input_text(example) for example in examples], task.targets(examples)
    sides = [("write", base.target_tokenizer, targets or inputs), ("read", base.tokenizer, inputs if targets else [])]
    notes = []
    for verb, tokenizer, texts in sides:
        if lost := tokenizer.unwritable(texts):
            total, commonest = sum(map(len, texts)), " ".join(_visible(letter) for letter, _ in lost.most_common(8))
            notes.append(
                f"The vocabulary of {name} cannot {verb} {lost.total():,} of the {total:,} characters in these texts, "
                f"such as {commonest}."
            )
            if lost.total() > _UNWRITABLE_SHARE * total:
                raise HeedfulError(f"{notes[-1]} Start from a model that knows the script, or train without --from.")
    return notes


def _visible(character: str) -> str:
    return character if character.isprintable() and character.strip() else f"U+{ord(character):04X}"
