"""Running the model on sentences, trying again where it fails, and saying what is doubtful."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from itertools import pairwise
from typing import NamedTuple

from heedful.checkpoints.checkpoint import Checkpoint, Decoding
from heedful.inference.request import Output, Request
from heedful.tasks.results import Translation
from heedful.tasks.rounds import Rounds
from heedful.tasks.translate.loops import loops, rambles
from heedful.tasks.translate.segments import encode_sources

AT_LIMIT = "reached the length limit"
LOOP = "repeats itself"
UNTRANSLATED = "not translated"
SHORT = "much shorter than its source"
UNWRITABLE = "lacks a character that the model cannot write"
FEWEST_REPEATS = 8  # of tokens, before an unfinished output is searched for a loop


class Attempt(NamedTuple):
    sentence: str
    source: list[int]
    growth: int = 2  # how many times its source's length the output may have
    strict: bool = False  # forbidden to be empty or to repeat itself
    begun: Sequence[int] = ()  # the sound beginning of an earlier output, which need not be searched for again


@dataclass(frozen=True)
class Translator:
    checkpoint: Checkpoint
    decoding: Decoding
    prefix: str
    max_tokens: int
    retries: bool = True

    def once(self, sentences: Sequence[str], strict: bool) -> Rounds[dict[str, Translation]]:
        """Those that fit the model, each whole and with no second try."""
        sources = zip(sentences, encode_sources(self.checkpoint, sentences, self.prefix), strict=True)
        limit = self.checkpoint.network.config.input_limit
        attempts = [Attempt(sentence, source, strict=strict) for sentence, source in sources if len(source) <= limit]
        found = yield from self._run(attempts)
        return {each.sentence: result for each, (result, _) in zip(attempts, found, strict=True)}

    def attempt(self, attempts: Sequence[Attempt]) -> Rounds[list[Translation]]:
        """Too long an output gets more room. A ban can forbid a right one, so it is for the empty and repetitive."""
        results = [Translation()] * len(attempts)
        pending = dict(enumerate(attempts))
        while pending:
            found = yield from self._run(list(pending.values()))
            again = {}
            for (index, each), (result, tokens) in zip(pending.items(), found, strict=True):
                results[index] = result
                if not (flags := result.flags) or each.strict or not self.retries:
                    continue
                at_limit = AT_LIMIT in flags and self._limit(each) < self.max_tokens
                if LOOP in flags or UNTRANSLATED in flags or (at_limit and rambles(each.sentence, result.text)):
                    again[index] = each._replace(growth=max(each.growth, 3), strict=True, begun=_before_repeat(tokens))
                elif at_limit:
                    again[index] = each._replace(growth=4, strict=each.growth > 2)
            pending = again
        return results

    def _run(self, attempts: Sequence[Attempt]) -> Rounds[list[tuple[Translation, list[int]]]]:
        outputs = (yield list(map(self._request, attempts))) if attempts else []
        outputs = [output._replace(tokens=[*output.request.prompt[1:], *output.tokens]) for output in outputs]
        texts = self.checkpoint.target_tokenizer.decode([output.tokens for output in outputs])
        reviews = map(self._review, [each.sentence for each in attempts], texts, outputs)
        return [(review, output.tokens) for review, output in zip(reviews, outputs, strict=True)]

    def _limit(self, attempt: Attempt) -> int:
        return min(attempt.growth * (len(attempt.source) + 6), self.max_tokens)

    def _request(self, attempt: Attempt) -> Request:
        return Request(
            _settings(self.decoding, self._limit(attempt), attempt.strict, len(attempt.begun)),
            (self.checkpoint.network.config.start, *attempt.begun),
            attempt.source,
            is_lost=None if attempt.strict else partial(self._loops, attempt.sentence),
        )

    def _loops(self, sentence: str, tokens: list[int]) -> bool:
        repeats = len(tokens) - len(set(tokens))
        return repeats >= FEWEST_REPEATS and loops(sentence, self.checkpoint.target_tokenizer.decode([tokens])[0])

    @cached_property
    def _unknown(self) -> set[int]:
        """The token for what the vocabulary lacks, which leaves no trace in the text."""
        tokenizer = self.checkpoint.target_tokenizer
        return {token for token in tokenizer.encode_words(["\U0010fffd"])[0] if not tokenizer.token_bytes(token)}

    def _review(self, sentence: str, text: str, output: Output) -> Translation:
        text = " ".join(filter(None, map(str.strip, text.splitlines())))
        if not text:
            return Translation(sentence, [UNTRANSLATED])
        doubts = {
            AT_LIMIT: output.finish_reason == "length",
            LOOP: (len(output.tokens) < 16 or _has_pair_twice(output.tokens)) and loops(sentence, text),
            SHORT: len(output.request.source or ()) > 4 * len(output.tokens) + 16,
            UNWRITABLE: not self._unknown.isdisjoint(output.tokens),
        }
        return Translation(text, [flag for flag, raised in doubts.items() if raised])


def _has_pair_twice(tokens: list[int]) -> bool:
    """As a loop has. Most outputs do not, and this is far quicker than searching their words."""
    return len(set(pairwise(tokens))) < len(tokens) - 1


def _before_repeat(tokens: list[int]) -> list[int]:
    """Up to where a run of three tokens begins for the second time; nothing if none does."""
    first: dict[tuple[int, ...], int] = {}
    runs = enumerate(zip(tokens, tokens[1:], tokens[2:], strict=False))
    return next((tokens[:at] for at, run in runs if first.setdefault(run, at) < at), [])


@lru_cache(1024)
def _settings(decoding: Decoding, max_tokens: int, strict: bool, begun: int) -> Decoding:
    """For what follows the first `begun` tokens of an output."""
    if strict:
        least = max(decoding.min_tokens, 1 + (decoding.forced_first is not None))
        decoding = replace(decoding, no_repeat_ngram=min(decoding.no_repeat_ngram or 3, 3), min_tokens=least)
    if begun:
        decoding = replace(decoding, forced_first=None, min_tokens=max(decoding.min_tokens - begun, 0))
    return replace(decoding, max_tokens=max_tokens - begun)
