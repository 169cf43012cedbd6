"""The page's questions, answered from a trace. A question is a view's name and some whole numbers.

A live page asks them one by one, and a saved page carries the answers with it.
"""

import base64
import inspect
import json
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from heedful.blocks.probe import Site
from heedful.errors import HeedfulError
from heedful.explore import figure, ranking
from heedful.explore.alignment import aligning_pattern
from heedful.explore.anatomy import Pattern, side_of
from heedful.explore.edits import Block, Edit, Editor, changes, check_index, switch_off
from heedful.explore.path import Path, count_layers
from heedful.explore.recording import MASKED
from heedful.explore.runs import Floats
from heedful.explore.writing import Writing

if TYPE_CHECKING:
    from heedful.explore.tracing import Trace

Answer = dict[str, Any]

CHOICES = 10
TEMPERATURES = [tenths / 10 for tenths in range(21)]
_VIEWS = (
    *("summary", "sketches", "matrix", "figure", "entry", "layer", "exit", "memory", "step"),
    *("heads", "words", "compare"),
)


def to_json(answer: object) -> str:
    """Arrays travel as their bytes, so the page shows the very numbers that the model computed."""

    def pack(array: np.ndarray) -> Answer:
        kind = "bytes" if array.dtype == np.uint8 else "floats"
        data = array.astype("u1" if kind == "bytes" else "<f4").tobytes()
        return {"shape": array.shape, kind: base64.b64encode(data).decode()}

    return json.dumps(answer, default=pack, ensure_ascii=False, separators=(",", ":"))


class Views:
    """A switch is a number: the heads come first, in order, and then the positions of the input's side."""

    def __init__(self, trace: "Trace") -> None:
        self.trace, self.run = trace, trace.run
        self._switched: tuple[Sequence[int], Views] | None = None

    @cached_property
    def stacks(self) -> dict[str, int]:
        return count_layers(self.trace)

    def answer(self, view: str, at: Sequence[int]) -> Answer:
        try:
            method = getattr(self, view if view in _VIEWS else "")
            inspect.signature(method).bind(*at)
        except (AttributeError, TypeError):
            raise HeedfulError(f"There is no view {view!r:.40} that takes {len(at)} numbers.") from None
        return method(*at)

    def switched(self, switches: Sequence[int]) -> "Views":
        """The views of the model with these switches off."""
        if not (switches := sorted(set(switches))):
            return self
        if self._switched is None or self._switched[0] != switches:
            self._switched = None  # its memory is free before the next is made
            self._switched = switches, Views(self.trace.edited(*self._edits(switches)))
        return self._switched[1]

    def summary(self) -> Answer:
        trace, run, opening = self.trace, self.run, figure.opening_choice(self.trace)
        aligned = trace.alignment() if aligning_pattern(trace) else None
        writes, network = isinstance(run, Writing), trace.checkpoint.network.config
        return {
            "task": trace.checkpoint.task,
            "text": trace.text,
            "output": trace.output,
            "given": trace.options.output,
            "beam": run.beam if isinstance(run, Writing) else 1,
            "canChat": trace.checkpoint.task == "generate" and bool(trace.checkpoint.chat_template),
            "thresholds": trace.checkpoint.thresholds,
            "averaged": network.kind == "classifier" and network.readout == "mean",
            "sampledAt": trace.options.temperature,
            "unfinished": isinstance(run, Writing) and run.translates and not run.ends,
            "edits": len(trace.edits),
            "passages": {side: {"tokens": p.tokens, "words": p.words} for side, p in run.passages.items()},
            "input": {"side": run.side, "start": run.input.start, "stop": run.input.stop},
            "removable": ranking.input_words(trace),
            "headPasses": ranking.head_passes(trace),
            "wordPasses": list(ranking.word_passes(trace)),
            "stacks": [{"name": name, "side": side_of(name), "layers": count} for name, count in self.stacks.items()],
            "patterns": [
                {name: getattr(p, name) for name in ("stack", "title", "note", "layers", "heads", "queries", "keys")}
                for p in trace.patterns
            ],
            "opening": {"pattern": trace.patterns.index(opening["pattern"]), "layer": opening["layer"]},
            "steps": [step._asdict() | {"name": run.name(step.chosen)} for step in trace.steps],
            "firstAnswer": len(trace.steps) - run.answers,
            "chances": trace.chances if run.answers else None,
            "temperatures": TEMPERATURES if writes else [1.0],
            "alignment": aligned and aligned._asdict(),
        }

    def sketches(self, pattern: int) -> Answer:
        """`[layers, heads and their mean, rows, columns]`, from 0 to 254, and 255 where masked."""
        found, sketches = self._pattern(pattern, 0, 0), self.trace.recording.sketches
        sites = [Site(found.stack, layer, found.kind, "weights") for layer in range(found.layers)]
        weights = np.stack([sketches[site].numpy() for site in sites])
        return {"weights": np.where(weights == MASKED, 255, np.rint(weights.clip(0, 1) * 254)).astype(np.uint8)}

    def matrix(self, pattern: int, layer: int, head: int, words: int) -> Answer:
        """The head after the last is the mean of them all."""
        choice = self._choice(pattern, layer, head)
        return {
            "weights": figure.matrix(self.trace, *choice, bool(words)),
            "writes": figure.written(self.trace, choice[0], bool(words)),
        }

    def figure(self, pattern: int, layer: int, head: int, words: int) -> Answer:
        return {"file": figure.draw(self.trace, *self._choice(pattern, layer, head), bool(words))}

    def entry(self, stack: int, token: int) -> Answer:
        return {"stages": list(self._path(stack, token).entry())}

    def layer(self, stack: int, token: int, layer: int) -> Answer:
        path = self._path(stack, token)
        check_index("layer", layer, self.stacks[path.stack])
        return {"stages": list(path.layer(layer))}

    def exit(self, stack: int, token: int) -> Answer:
        return {"stages": list(self._path(stack, token).exit())}

    def memory(self, pattern: int, layer: int, head: int) -> Answer:
        """The keys and values that one head reads."""
        found = self._pattern(pattern, layer, head)
        shared = head // found.config.shared_heads if found.config else 0
        return {name: self.trace[found.stack, layer, found.kind, name][:, shared] for name in ("keys", "values")}

    def step(self, step: int) -> Answer:
        """The likeliest choices and the chosen one, with their probabilities at each temperature."""
        check_index("step", step, len(self.trace.steps))
        output, one = self.trace.recording.output, slice(step, step + 1)
        [scores], [[chances]] = self.run.scores(output, one), self.run.probabilities([output], one)
        shown = self._likeliest(chances, CHOICES, self.trace.steps[step].chosen)
        tempered = (
            np.stack([_tempered(scores, t) for t in TEMPERATURES]) if isinstance(self.run, Writing) else [chances]
        )
        return {
            "choices": [{"id": choice, "name": self.run.name(choice)} for choice in shown],
            "scores": scores[shown],
            "chances": np.take(tempered, shown, 1),
            "rest": np.delete(tempered, shown, 1).sum(1),
            "others": len(scores) - len(shown),
        }

    def heads(self, pattern: int, layer: int, first: int) -> Answer:
        """One pass's worth, so that the page's next question never waits long."""
        check_index("step", 0, self.run.answers)
        return {"chances": ranking.without_heads(self.trace, self._pattern(pattern, layer, first), layer, first)}

    def words(self, first: int) -> Answer:
        check_index("step", 0, self.run.answers)
        check_index("word", first, len(ranking.input_words(self.trace)))
        return {"chances": ranking.without_words(self.trace, first)}

    def compare(self, *switches: int) -> Answer:
        """What the switches do to each step of this answer, and the answer that the model then gives instead."""
        trace, run = self.trace, self.run
        check_index("step", 0, run.answers)
        editor = Editor(changes([*trace.edits, *self._edits(switches)], trace.patterns))
        [output] = run.forward([run.everything], editor) if switches else [trace.recording.output]
        steps = []
        for step, (before, after) in zip(trace.answer, run.by_step([trace.recording.output, output]), strict=True):
            shown = self._likeliest(before, 5, step.chosen, *self._likeliest(after, 3))
            choices = [{"id": choice, "name": run.name(choice)} for choice in shown]
            steps.append({"choices": choices, "before": before[shown], "after": after[shown]})
        return {"steps": steps, "output": self.switched(switches).run.result(output)}

    def _edits(self, switches: Sequence[int]) -> list[Edit]:
        heads = len(self.trace.heads)
        for switch in switches:
            check_index("switch", switch, heads + len(self.run.passages[self.run.side]))
        return [switch_off(self.trace.heads[at]) if at < heads else Block(at - heads) for at in set(switches)]

    def _pattern(self, pattern: int, layer: int, head: int) -> Pattern:
        check_index("pattern", pattern, len(self.trace.patterns))
        found = self.trace.patterns[pattern]
        check_index("layer", layer, found.layers)
        check_index("head", head, found.heads)
        return found

    def _choice(self, pattern: int, layer: int, head: int) -> tuple[Pattern, int, int | None]:
        check_index("pattern", pattern, len(self.trace.patterns))
        found = self.trace.patterns[pattern]
        return found, layer, None if head == found.heads else head

    def _path(self, stack: int, token: int) -> Path:
        check_index("stack", stack, len(self.stacks))
        name = list(self.stacks)[stack]
        check_index("token", token, len(self.run.passages[side_of(name)]))
        return Path(self.trace, name, token)

    def _likeliest(self, chances: Floats, count: int, *also: int) -> list[int]:
        """Where a text may have several labels, all those past their thresholds are among them."""
        best = np.argpartition(-chances, min(count, len(chances)) - 1)[:count].tolist()
        best += [label for label, least in enumerate(self.trace.checkpoint.thresholds) if chances[label] >= least]
        return sorted({*best, *also}, key=lambda choice: (-chances[choice], choice))


def _tempered(scores: Floats, temperature: float) -> Floats:
    """softmax(z / T), which at T = 0 is the greedy choice."""
    if temperature == 0:
        return (np.arange(len(scores)) == scores.argmax()).astype(np.float32)
    powers = np.exp((scores - scores.max()) / np.float32(temperature))
    return powers / powers.sum()
