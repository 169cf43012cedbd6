"""`model.trace`: everything that a model computes for one text, as labelled arrays."""

import secrets
from collections.abc import Sequence
from dataclasses import fields, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from heedful.blocks.probe import Site
from heedful.checkpoints.checkpoint import Checkpoint
from heedful.data.output import whole_file
from heedful.errors import HeedfulError
from heedful.explore import page, ranking
from heedful.explore.alignment import Alignment, align
from heedful.explore.anatomy import Head, find_patterns, side_of
from heedful.explore.arrays import LabelledArray
from heedful.explore.edits import Block, Change, Edit, Editor, changes, check_index, find_pattern, is_by_token
from heedful.explore.figure import draw, opening_choice
from heedful.explore.labelling import Classifying, Encoding, Tagging
from heedful.explore.passages import Word, merge
from heedful.explore.recording import Recording
from heedful.explore.runs import Floats, Run, Step
from heedful.explore.writing import Options, Writing

_MOST_CHARACTERS = 100_000
_LABELLERS = {None: Encoding, "classify": Classifying, "tag": Tagging}
_NOT_FOR = {"generate": {"prefix"}, "translate": {"chat"}}


def trace(checkpoint: Checkpoint, text: str, *, name: str = "", edits: Sequence[Edit] = (), **options: Any) -> "Trace":
    """Run a float32 checkpoint on one text. The `options` are those of `writing.Options`."""
    known = {field.name for field in fields(Options)} if checkpoint.task in _NOT_FOR else set()
    given = {option: value for option, value in options.items() if value is not None}
    if unknown := given.keys() - (known - _NOT_FOR.get(checkpoint.task or "", set())):
        raise HeedfulError(f"{min(unknown)} is not an option for tracing a model to {checkpoint.task or 'encode'}.")
    for value in (text, given.get("output", ""), given.get("prefix", "")):
        if not isinstance(value, str):
            raise HeedfulError(f"A trace is of one text, and {value!r:.60} is not one.")
        if len(value) > _MOST_CHARACTERS:
            raise HeedfulError(f"The text has {len(value):,} characters, far more than a trace holds.")
    if not text.strip():
        raise HeedfulError("There is no text to trace.")
    if given.get("temperature"):  # an edited trace must differ by its edits, and not by chance
        given.setdefault("seed", secrets.randbits(31))
    return Trace(checkpoint, text, name, Options(**given), tuple(edits) if isinstance(edits, Sequence) else (edits,))


class Trace:
    """`trace[stack, layer, kind, tensor]` is the array at one of the `sites`. In a notebook it draws itself."""

    def __init__(self, checkpoint: Checkpoint, text: str, name: str, options: Options, edits: tuple[Edit, ...]) -> None:
        self.checkpoint, self.text, self.name, self.options, self.edits = checkpoint, text, name, options, edits
        self.patterns = find_patterns(checkpoint.network)
        self.changes()  # a wrong edit is refused before any work
        self.run: Run
        if checkpoint.task in _LABELLERS:
            self.run = _LABELLERS[checkpoint.task](checkpoint, text)
        else:
            options = replace(options, beam=1) if any(map(is_by_token, edits)) else options
            self.run = Writing(checkpoint, text, options, lambda: Editor(self.changes()))
        self.tokens = {side: passage.tokens for side, passage in self.run.passages.items()}
        self.words = {side: passage.labels(words=True) for side, passage in self.run.passages.items()}
        blocked = {(edit.side or self.run.side, edit.position) for edit in edits if isinstance(edit, Block)}
        for side, position in blocked:
            check_index("position", position, len(self.tokens[side]))
        if sum(side == "encoder" for side, _ in blocked) == len(self.tokens.get("encoder", [None])):
            raise HeedfulError("Attention needs something to read, so not every position can be blocked.")

    def __repr__(self) -> str:
        return f"<heedful.Trace of {self.text!r:.60}: {self.output!r:.60}>"

    def changes(self) -> dict[Site, Change]:
        return changes(self.edits, self.patterns)

    @cached_property
    def recording(self) -> Recording[Tensor]:
        run, edits, patterns = self.run, self.edits, self.patterns  # not `self`: a cycle would hold on to the memory
        return Recording(lambda probe: run.forward([run.everything], probe)[0], lambda: changes(edits, patterns))

    @property
    def sites(self) -> list[Site]:
        """In the order in which the model reaches them."""
        return list(self.recording.pages)

    @cached_property
    def heads(self) -> list[Head]:
        layers = [(pattern, layer) for pattern in self.patterns for layer in range(pattern.layers)]
        return [Head(p.stack, layer, p.kind, head) for p, layer in layers for head in range(p.heads)]

    @cached_property
    def steps(self) -> list[Step]:
        return self.run.steps(self.recording.output)

    @property
    def answer(self) -> list[Step]:
        """The steps that are not part of a prompt."""
        return self.steps[len(self.steps) - self.run.answers :]

    @cached_property
    def output(self) -> str:
        """The continuation, the translation, the label or the entities."""
        return self.run.result(self.recording.output)

    @property
    def probabilities(self) -> LabelledArray:
        """For each step, the probability of every label, or of every token by its id."""
        labels = {"steps": [step.about for step in self.steps]}
        labels |= {"labels": list(self.checkpoint.labels)} if self.checkpoint.labels else {}
        values = self.run.probabilities([self.recording.output], slice(None))[0]
        return LabelledArray(values, ("steps", "labels" if self.checkpoint.labels else "vocabulary"), labels)

    def top(self, step: int = -1, count: int = 10) -> list[tuple[str, float]]:
        """The likeliest tokens or labels at one step."""
        step = step + len(self.steps) if step < 0 else step
        check_index("step", step, len(self.steps))
        [[chances]] = self.run.probabilities([self.recording.output], slice(step, step + 1))
        return [(self.run.name(best), float(chances[best])) for best in (-chances).argsort()[:count].tolist()]

    def __getitem__(self, key: tuple[str, int, str, str]) -> LabelledArray:
        if not isinstance(key, tuple) or key not in self.recording.pages:
            raise HeedfulError(f"There is no site {key!r}. The trace's `sites` lists them all.")
        site = Site(*key)
        values, tokens = self.recording[site].numpy(), self.tokens[side_of(site.stack)]
        keys = self.tokens["encoder"] if site.kind == "cross" else tokens
        if site.tensor in ("scores", "weights"):
            return LabelledArray(values, ("heads", "queries", "keys"), {"queries": tokens, "keys": keys})
        if site.kind in ("bridge", "readout"):
            return LabelledArray(values, ("texts", "features"), {})
        if site.tensor in ("keys", "values"):
            return LabelledArray(values, ("tokens", "heads", "features"), {"tokens": keys})
        places = self.positions(site)
        axes = ("tokens", "heads", "features") if values.ndim == 3 else ("tokens", "features")
        return LabelledArray(values[len(values) - len(places) :], axes, {"tokens": tokens[places.start : places.stop]})

    def positions(self, site: Site) -> range:
        """The tokens that a site has vectors for. The last sites have only those whose states are scored."""
        count, rows = len(self.tokens[side_of(site.stack)]), len(self.recording[site])
        if site.kind == "output" and isinstance(self.run, Tagging):
            return self.run.input
        if site.kind == "output" and self.checkpoint.network.config.readout == "first":
            return range(rows)
        return range(max(count - rows, 0), count)

    def attention(
        self, layer: int, head: int | None = None, *, stack: str | None = None, kind: str = "self", words: bool = False
    ) -> LabelledArray:
        """One head's weights, or the mean of a layer's heads; between tokens, or merged into `words`."""
        pattern = find_pattern(self.patterns, stack, kind, layer, head)
        weights = self[pattern.stack, layer, kind, "weights"].values
        values = weights.mean(0) if head is None else weights[head]
        queries, keys = self.run.passages[pattern.queries], self.run.passages[pattern.keys]
        labels = {"queries": queries.labels(words), "keys": keys.labels(words)}
        values = merge(values, queries.rows(pattern.crosses), keys.words) if words else values
        return LabelledArray(values, ("queries", "keys"), labels)

    def alignment(self, layer: int | None = None, shift: int = 0) -> Alignment:
        """Links between the words of a translation and those of its source."""
        return align(self, layer, shift)

    def edited(self, *edits: Edit) -> "Trace":
        """The same text with these edits as well. A writer writes anew, unless its output was given."""
        return Trace(self.checkpoint, self.text, self.name, self.options, self.edits + edits)

    def rank_heads(self, step: int | None = None) -> list[tuple[Head, float]]:
        """Each head, and how the probability of the answer changes without it, the greatest change first."""
        self._check_answer(step)
        passes = (ranking.without_heads(self, self.patterns[at], *rest) for at, *rest in ranking.head_passes(self))
        return self._ranked(self.heads, [row for rows in passes for row in rows], step)

    def rank_words(self, step: int | None = None) -> list[tuple[Word, float]]:
        """Each word of the input, and how the probability of the answer changes when it is left out."""
        self._check_answer(step)
        chances = [row for first in ranking.word_passes(self) for row in ranking.without_words(self, first)]
        return self._ranked(ranking.input_words(self), chances, step)

    def save(self, path: str | PathLike[str], **figure: Any) -> None:
        """Write the page as `.html`, or one attention matrix as `.svg`, chosen by the arguments of `attention`."""
        path = Path(path).expanduser()
        content = draw(self, **opening_choice(self, **figure)) if is_figure(path, figure) else page.saved(self)
        with whole_file(path) as stream:
            stream.write(content)

    def _repr_html_(self) -> str:
        return page.framed(self)

    @cached_property
    def chances(self) -> Floats:
        """The probability of what was chosen, at each step of the answer."""
        return self.chances_in([self.recording.output])[0]

    def chances_in(self, outputs: Sequence[Tensor]) -> Floats:
        """`[rows, answer's steps]`: the probability that other passes give to this trace's choices."""
        steps = zip(self.answer, self.run.by_step(outputs), strict=True)
        return np.stack([chances[:, step.chosen].copy() for step, chances in steps], 1)

    def _check_answer(self, step: int | None) -> None:
        if not self.answer:
            raise HeedfulError("This model is a bare encoder, so it has no answer that could change.")
        if step is not None:
            check_index("step of the answer", step, len(self.answer))

    def _ranked(self, parts: Sequence[Any], chances: list[Floats], step: int | None) -> list[tuple[Any, float]]:
        """With no `step`, the answer's probability is the geometric mean over its steps."""

        def overall(row: Floats) -> float:
            with np.errstate(divide="ignore"):
                return float(np.exp(np.nanmean(np.log(row))) if step is None else row[step])

        before = [np.where(np.isnan(row), np.nan, self.chances) for row in chances]
        found = [(part, overall(row) - overall(was)) for part, row, was in zip(parts, chances, before, strict=True)]
        return sorted((pair for pair in found if not np.isnan(pair[1])), key=lambda pair: -abs(pair[1]))


def is_figure(path: Path, choices: dict[str, Any]) -> bool:
    """Whether a trace is saved there as a figure rather than a page."""
    if path.suffix.lower() not in (".html", ".htm", ".svg"):
        raise HeedfulError(f"{path}: a trace is saved as a page, FILE.html, or as a figure, FILE.svg.")
    if choices and path.suffix.lower() != ".svg":
        raise HeedfulError(f"{min(choices)} chooses what a figure shows, and {path} is a page, which shows all.")
    return path.suffix.lower() == ".svg"
