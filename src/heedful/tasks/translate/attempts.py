"""Running the model on sentences, trying again where it fails, and saying what is doubtful."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

from heedful.checkpoints.checkpoint import Checkpoint, Decoding
from heedful.inference.request import Output, Request
from heedful.tasks.results import Translation
from heedful.tasks.translate.loops import loops
from heedful.tasks.translate.rounds import Rounds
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


@dataclass(frozen=True)
class Translator:
    checkpoint: Checkpoint
    decoding: Decoding
    prefix: str
    max_tokens: int

    def translate(self, sentences: Sequence[str]) -> Rounds[list[Translation]]:
        """Each whole. One that does not fit the model is not translated."""
        sources = encode_sources(self.checkpoint, sentences, self.prefix)
        limit = self.checkpoint.network.config.input_limit
        attempts = [Attempt(*each) for each in zip(sentences, sources, strict=True) if len(each[1]) <= limit]
        results = dict(zip((each.sentence for each in attempts), (yield from self.attempt(attempts)), strict=True))
        return [results.get(sentence) or Translation(sentence, [UNTRANSLATED]) for sentence in sentences]

    def attempt(self, attempts: Sequence[Attempt]) -> Rounds[list[Translation]]:
        """Too long an output gets more room. Only an empty or looping one gets a ban, which can forbid a right one."""
        results = [Translation()] * len(attempts)
        pending = dict(enumerate(attempts))
        while pending:
            outputs = yield [self._request(each) for each in pending.values()]
            texts = self.checkpoint.target_tokenizer.decode([output.tokens for output in outputs])
            again = {}
            for (index, each), text, output in zip(pending.items(), texts, outputs, strict=True):
                results[index] = self._review(each.sentence, text, output)
                if not (flags := results[index].flags) or each.strict:
                    continue
                if LOOP in flags or UNTRANSLATED in flags:
                    again[index] = each._replace(growth=max(each.growth, 3), strict=True)
                elif AT_LIMIT in flags and self._limit(each) < self.max_tokens:
                    again[index] = each._replace(growth=4, strict=each.growth > 2)
            pending = again
        return results

    def _limit(self, attempt: Attempt) -> int:
        return min(attempt.growth * (len(attempt.source) + 6), self.max_tokens)

    def _request(self, attempt: Attempt) -> Request:
        return Request(
            _settings(self.decoding, self._limit(attempt), attempt.strict),
            (self.checkpoint.network.config.start,),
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
            LOOP: loops(sentence, text),
            SHORT: len(output.request.source or ()) > 4 * len(output.tokens) + 16,
            UNWRITABLE: not self._unknown.isdisjoint(output.tokens),
        }
        return Translation(text, [flag for flag, raised in doubts.items() if raised])


@lru_cache(1024)
def _settings(decoding: Decoding, max_tokens: int, strict: bool) -> Decoding:
    if strict:
        least = max(decoding.min_tokens, 1 + (decoding.forced_first is not None))
        decoding = replace(decoding, no_repeat_ngram=min(decoding.no_repeat_ngram or 3, 3), min_tokens=least)
    return replace(decoding, max_tokens=max_tokens)
