"""Translating texts sentence by sentence, and saying what is doubtful."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from heedful.checkpoints.checkpoint import Checkpoint, Decoding
from heedful.errors import HeedfulError
from heedful.inference.request import MOST_TOKENS, Output, Request, check_decoding, check_whole
from heedful.tasks.results import Translation
from heedful.tasks.translate.loops import loops
from heedful.tasks.translate.repair import repaired
from heedful.tasks.translate.rounds import Rounds, run_rounds
from heedful.tasks.translate.segments import Span, segment

AT_LIMIT = "reached the length limit"
LOOP = "repeats itself"
UNTRANSLATED = "not translated"
SHORT = "much shorter than its source"
FEWEST_REPEATS = 8  # of tokens, before an unfinished output is searched for a loop

Work = tuple[list[int], Decoding, Callable[[list[int]], bool] | None]  # a source, settings, and `Request.is_lost`


def translate(checkpoint: Checkpoint, texts: Sequence[str], **options: Any) -> list[Translation]:
    return run_rounds(checkpoint, translating(checkpoint, texts, **options))


def translating(
    checkpoint: Checkpoint,
    texts: Sequence[str],
    *,
    beam: int | None = None,
    prefix: str | None = None,
    raw: bool = False,
    max_tokens: int | None = None,
) -> Rounds[list[Translation]]:
    """Each text's translation, in the same layout. `raw` gives the model each text whole and repairs nothing."""
    defaults = checkpoint.decoding
    decoding = replace(defaults, temperature=0, beam=defaults.beam if beam is None else beam)
    check_decoding(decoding)
    if max_tokens is not None:
        check_whole("max_tokens", max_tokens, 1, MOST_TOKENS)
    prefix = defaults.prefix if prefix is None else prefix
    if raw:
        return (
            yield from _translate_whole(
                checkpoint, texts, prefix, replace(decoding, max_tokens=max_tokens or defaults.max_tokens)
            )
        )
    return (yield from _translate_texts(checkpoint, prefix, decoding, max_tokens or MOST_TOKENS, texts, repair=True))


def _translate_texts(
    checkpoint: Checkpoint, prefix: str, decoding: Decoding, max_tokens: int, texts: Sequence[str], repair: bool = False
) -> Rounds[list[Translation]]:
    spans, sources = segment(checkpoint, texts, prefix)
    translations = yield from _translate_sentences(checkpoint, sources, decoding, max_tokens)
    if repair:
        cut_short = max_tokens < MOST_TOKENS  # what the user's own limit cuts off has not been lost
        whole = {key: result for key, result in translations.items() if not (cut_short and AT_LIMIT in result.flags)}
        translations |= yield from repaired(whole, partial(_translate_texts, checkpoint, prefix, decoding, max_tokens))
    return [_assemble(text, found, translations) for text, found in zip(texts, spans, strict=True)]


def _translate_whole(
    checkpoint: Checkpoint, texts: Sequence[str], prefix: str, decoding: Decoding
) -> Rounds[list[Translation]]:
    filled = [text for text in dict.fromkeys(texts) if text.strip()]
    sources = checkpoint.tokenizer.encode([prefix + text for text in filled])
    limit = checkpoint.network.config.input_limit
    for text, source in zip(filled, sources, strict=True):
        if len(source) > limit:
            raise HeedfulError(
                f"the text {text[:30]!r}... has {len(source):,} tokens, and this model reads at most {limit:,}"
            )
    results = dict(
        zip(filled, (yield from _run(checkpoint, [(source, decoding, None) for source in sources])), strict=True)
    )
    return [
        Translation(results[text][0], [AT_LIMIT] if results[text][1].finish_reason == "length" else [])
        if text in results
        else Translation()
        for text in texts
    ]


def _translate_sentences(
    checkpoint: Checkpoint, sources: dict[str, list[int]], decoding: Decoding, max_tokens: int
) -> Rounds[dict[str, Translation]]:
    """A sentence that comes out empty, in a loop or too long for its source is tried again, forbidden to repeat."""
    strict = replace(
        decoding,
        no_repeat_ngram=min(decoding.no_repeat_ngram or 3, 3),
        min_tokens=max(decoding.min_tokens, 1 + (decoding.forced_first is not None)),
    )
    translations: dict[str, Translation] = {}
    pending = list(sources)
    for settings, growth in ((decoding, 2), (strict, 3)):
        limits = [min(growth * (len(sources[sentence]) + 6), max_tokens) for sentence in pending]
        work: list[Work] = [
            (sources[key], _limited(settings, limit), None if settings is strict else partial(_loops, checkpoint, key))
            for key, limit in zip(pending, limits, strict=True)
        ]
        failed = []
        for sentence, limit, (text, output) in zip(pending, limits, (yield from _run(checkpoint, work)), strict=True):
            translation = translations[sentence] = _review(sentence, text, output)
            flags = translation.flags
            if LOOP in flags or UNTRANSLATED in flags or (AT_LIMIT in flags and limit < max_tokens):
                failed.append(sentence)
        pending = failed
    return translations


def _loops(checkpoint: Checkpoint, sentence: str, tokens: list[int]) -> bool:
    repeats = len(tokens) - len(set(tokens))
    return repeats >= FEWEST_REPEATS and loops(sentence, checkpoint.target_tokenizer.decode([tokens])[0])


@lru_cache(1024)
def _limited(decoding: Decoding, max_tokens: int) -> Decoding:
    return replace(decoding, max_tokens=max_tokens)


def _run(checkpoint: Checkpoint, work: list[Work]) -> Rounds[list[tuple[str, Output]]]:
    if not work:
        return []
    start = (checkpoint.network.config.start,)
    outputs = yield [Request(decoding, start, source, is_lost=check) for source, decoding, check in work]
    return list(zip(checkpoint.target_tokenizer.decode([output.tokens for output in outputs]), outputs, strict=True))


def _review(sentence: str, text: str, output: Output) -> Translation:
    text = " ".join(filter(None, map(str.strip, text.splitlines())))
    if not text:
        return Translation(sentence, [UNTRANSLATED])
    doubts = {
        AT_LIMIT: output.finish_reason == "length",
        LOOP: loops(sentence, text),
        SHORT: len(output.request.source or ()) > 4 * len(output.tokens) + 16,
    }
    return Translation(text, [flag for flag, raised in doubts.items() if raised])


def _assemble(text: str, spans: list[Span], translations: dict[str, Translation]) -> Translation:
    parts: list[str] = []
    flags: list[str] = []
    copied = 0
    for start, end in spans:
        translation = translations[text[start:end]]
        # A danda or an ideographic stop needs no space after it, but the full stop that replaces it does.
        crowded = parts and start == copied and parts[-1][-1] in ".,;:!?"
        parts += [" " if crowded else text[copied:start], translation.text]
        flags += translation.flags
        copied = end
    return Translation("".join(parts) + text[copied:], list(dict.fromkeys(flags)))
