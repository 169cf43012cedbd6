"""Which of a trace's answers go into a page that has no model behind it, and what had to be left out."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from heedful.explore import ranking
from heedful.explore.anatomy import side_of
from heedful.explore.figure import opening_choice
from heedful.explore.views import Views, to_json
from heedful.explore.writing import Writing
from heedful.networks.building import count_parameters

Question = tuple[str, tuple[int, ...]]
_MOST_COMPARISONS, _MOST_COMPARING_WORK = 48, 2e11  # each writes the answer anew
_STEP_OVERHEAD = 50_000_000  # the fixed cost of one decoding step, as so many multiplications
_STEP_TOKENS = 15  # a decoding step waits for memory, and takes as long as so many tokens of a whole pass


class Budget(NamedTuple):
    bytes: int
    work: float  # multiplications that may go into running the model again, with heads and words left out


class Packing:
    def __init__(self, views: Views, budget: Budget) -> None:
        self.views, self.room = views, budget.bytes
        self.index: dict[str, int] = {}  # equal answers, such as a matrix of words that are all tokens, share one place
        self.answers: dict[str, int] = {}
        self.left_out: list[str] = []
        trace, run = views.trace, views.run
        weights = count_parameters(trace.checkpoint.network.config)
        one_pass = weights * max(map(len, run.passages.values()))
        one_answer = 2 * one_pass + isinstance(run, Writing) * run.answers * (_STEP_TOKENS * weights + _STEP_OVERHEAD)
        attending = [at for at, pattern in enumerate(trace.patterns) if pattern.heads]

        self.add("the overview", [("summary", ()), *(("sketches", (at,)) for at in attending)])
        self.add("steps", [("step", (step,)) for step in reversed(range(len(trace.steps)))], 0.1)
        work, chances = budget.work, []
        if run.answers:
            self.add("the answer's probabilities", [("compare", ())], 0.1)
            work -= one_pass * (len(trace.heads) + len(ranking.input_words(trace)))
            if work > 0:
                ranked = self.add("rankings of heads", [("heads", at) for at in ranking.head_passes(trace)], 0.1)
                chances = [answer["chances"] for answer in ranked]
                self.add("rankings of words", [("words", (first,)) for first in ranking.word_passes(trace)], 0.1)
            else:
                self.left_out.append("the rankings of heads and words")
        if chances:
            order = (-np.abs(np.concatenate(chances) - trace.chances).max(1)).argsort().tolist()
            affordable = order[: min(int(min(work, _MOST_COMPARING_WORK) // one_answer), _MOST_COMPARISONS)]
            self.add("switched-off heads", [("compare", (head,)) for head in affordable], 0.15, of=len(order))
        self.add("attention matrices", list(self._matrices()), 0.6)
        self.add("parts of tokens' paths", list(self._paths()))

    def add(self, what: str, questions: list[Question], share: float = 1.0, of: int = 0) -> list[dict]:
        """Answer the questions in order, until they have filled this share of the room that is left."""
        floor, added = self.room * (1 - share), []
        for view, at in questions:
            answer, key = self.views.answer(view, at), "/".join([view, *map(str, at)])
            text = to_json(answer).replace("<", "\\u003c")  # so that no text can end the element that holds it
            size = len(key) + 10 + (0 if text in self.answers else len(text.encode()))
            if self.room - size < floor:
                break
            self.room -= size
            self.index[key] = self.answers.setdefault(text, len(self.answers))
            added.append(answer)
        if (total := of or len(questions)) > len(added):
            self.left_out.append(f"{total - len(added):,} of {total:,} {what}")
        return added

    def _matrices(self) -> Iterator[Question]:
        """The one that the page opens with; then the means of heads; then single heads. Words come before tokens."""
        patterns, opening = self.views.trace.patterns, opening_choice(self.views.trace)
        first = (patterns.index(opening["pattern"]), opening["layer"], opening["pattern"].heads)
        layers = [(at, layer) for at, pattern in enumerate(patterns) for layer in range(pattern.layers or 1)]
        means = [(at, layer, patterns[at].heads) for at, layer in layers]
        heads = [(at, layer, head) for at, layer in layers for head in range(patterns[at].heads)]
        order = [(*choice, words) for group in ([first], means, heads) for words in (1, 0) for choice in group]
        return (("matrix", at) for at in dict.fromkeys(order))

    def _paths(self) -> Iterable[Question]:
        """Layer by layer, the token that the page opens with first, so that it can be followed from end to end."""
        trace, stacks = self.views.trace, list(enumerate(self.views.stacks.items()))
        opening = trace.answer[0].position if trace.answer else 0
        questions: list[Question] = []
        for only_opening in (True, False):
            for at, (name, layers) in stacks[-1:] if only_opening else reversed(stacks):
                tokens = [opening] if only_opening else range(len(trace.tokens[side_of(name)]))
                questions += [(view, (at, token)) for token in tokens for view in ("entry", "exit")]
                for layer in range(layers):
                    for number, pattern in enumerate(trace.patterns):
                        heads = range(pattern.heads if pattern.stack == name else 0)
                        questions += [
                            ("memory", (number, layer, head)) for head in heads[: 1 if only_opening else None]
                        ]
                    questions += [("layer", (at, token, layer)) for token in tokens]
        return dict.fromkeys(questions)
