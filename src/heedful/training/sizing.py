"""Rules that take a network's size and its recipe from the amount of data and the budget."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from heedful.tasks.catalogue import Habits
from heedful.training.budget import Budget

_WIDTHS = (64, 96, 128, 192, 256, 384, 512, 768)
_OVERHEAD = 400_000  # what a token costs outside the matrix products, counted as parameters
_REFERENCE_SPEED = 1e11  # two cores with bfloat16; with no budget, every machine gets the same plan
_FEWEST_STEPS, _TEXT_STEPS, _GOOD_STEPS = 300, 700, 1200
_LEAST_WINDOWS = 32  # of running text in a batch: fewer and longer ones teach less
_SMALLEST_BATCH = 256
SHORTEST_CONTEXT, LONGEST_CONTEXT = 64, 256


@dataclass(frozen=True)
class Workload:
    """A corpus, a budget, and the machine's nominal speed in parameters times tokens per second."""

    characters: int  # on each side, for a corpus of pairs
    budget: Budget
    speed: float

    def tokens(self, vocabulary: int) -> float:
        """An estimate, since the tokeniser's size is among the things to be chosen."""
        return max(self.characters / max(0.75 * math.log(vocabulary / 40), 1), 1)

    def seconds_for(self, tokens: float, parameters: int) -> float:
        return tokens * (parameters + _OVERHEAD) / self.speed

    def tokens_read(self, parameters: int, batch: int, corpus_tokens: float) -> float:
        """How much a network of this size reads within the budget."""
        if self.budget.steps:
            return self.budget.steps * batch
        if self.budget.epochs:
            return self.budget.epochs * corpus_tokens
        if self.budget.seconds:
            return self.budget.seconds / self.seconds_for(1, parameters)
        return min(max(self.characters / 10_000, 15), 1200) * _REFERENCE_SPEED / (parameters + _OVERHEAD)

    def step_limit(self, parameters: int, batch: int, per_epoch: int, most_epochs: int) -> int:
        """The budget in steps. A time budget ends sooner if further passes would only overfit."""
        if self.budget.steps:
            return self.budget.steps
        if self.budget.epochs:
            return max(round(self.budget.epochs * per_epoch), 1)
        useful = max(most_epochs * per_epoch, _FEWEST_STEPS)
        if self.budget.seconds:
            return useful
        return min(useful, math.ceil(self.tokens_read(parameters, batch, batch * per_epoch) / batch))


def scratch_settings(
    habits: Habits, work: Workload, chosen: Mapping[str, Any], parameters_of: Callable[[dict[str, Any]], int]
) -> dict[str, Any]:
    """The widest network that both the budget and the data can feed. What the user has `chosen` always stands."""
    batch = chosen.get("batch_tokens") or _clip(work.characters / 140, _SMALLEST_BATCH, habits.largest_batch)
    widths = [chosen["width"]] if "width" in chosen else [w for w in _WIDTHS if w % (2 * chosen.get("heads", 1)) == 0]
    for width in reversed(widths or [32 * chosen["heads"]]):
        settings = _sized(habits, work, width) | dict(chosen)
        parameters, tokens = parameters_of(settings), work.tokens(settings["vocabulary"])
        read = min(work.tokens_read(parameters, batch, tokens), habits.most_epochs * tokens)
        if parameters <= min(read / habits.tokens_per_parameter, tokens * habits.parameters_per_token):
            break
    if not work.budget.steps:
        batch = _clip(
            read / (_TEXT_STEPS if habits.running_text else _GOOD_STEPS), min(2 * _SMALLEST_BATCH, batch), batch
        )
    passes = max(read / tokens, 1)
    if habits.running_text:  # read again and again, long tokens are learnt by heart, and new names cannot be spelt
        settings["vocabulary"] = max(round(settings["vocabulary"] * min(8 / passes, 1) ** 0.4 / 64) * 64, 448)
    gentleness = min(128 / width, 1) ** 0.5 * min(_GOOD_STEPS * batch / read, 1) ** 0.25  # for wide or long runs
    restraint = min(max(0.06 * (math.log2(passes) - 1.5), habits.least_restraint), 0.3)
    dropout, token_noise = (round(restraint * share, 2) for share in habits.restraints)
    recipe = {
        "batch_tokens": batch,
        "context": _clip(round(batch / _LEAST_WINDOWS / 32) * 32, SHORTEST_CONTEXT, 128) * (1 + (width >= 256)),
        "dropout": dropout,
        "token_noise": token_noise,
        "learning_rate": round(habits.learning_rate * gentleness, 5),
        "weight_decay": round(0.1 * max(passes / 16, 1), 2),
        "label_smoothing": habits.label_smoothing,
    }
    return settings | recipe | dict(chosen)


def _sized(habits: Habits, work: Workload, width: int) -> dict[str, Any]:
    encoder_layers, decoder_layers = (
        max(round(layers * (width / 192) ** 0.5), min(layers, 2)) for layers in habits.layers
    )
    vocabulary = min(habits.vocabulary_factor * math.sqrt(work.characters), 24 * width)
    return {
        "width": width,
        "heads": next(heads for heads in range(max(width // 64, 4), 0, -1) if width % (2 * heads) == 0 or heads == 1),
        "hidden": 3 * width,
        "encoder_layers": encoder_layers,
        "decoder_layers": decoder_layers,
        "vocabulary": max(round(vocabulary / 64) * 64, 512),
        "context": SHORTEST_CONTEXT,
        "dropout": 0.0,
    }


def _clip(value: float, least: int, most: int) -> int:
    return int(min(max(value, least), most))
