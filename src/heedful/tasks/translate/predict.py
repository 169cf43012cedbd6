"""Translating texts and documents sentence by sentence, and saying what is doubtful."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TypedDict, Unpack

import regex

from heedful.checkpoints.checkpoint import Checkpoint, Decoding
from heedful.errors import HeedfulError
from heedful.inference.request import MOST_TOKENS, Request, check_decoding, check_whole
from heedful.tasks.results import Translation
from heedful.tasks.rounds import Rounds, run_rounds, together
from heedful.tasks.translate.attempts import AT_LIMIT, Attempt, Translator
from heedful.tasks.translate.casing import is_shouted, shout
from heedful.tasks.translate.glossary import Glossary, Terms
from heedful.tasks.translate.inline import has_markup, text_passage
from heedful.tasks.translate.literals import ATOM, split_at_literals
from heedful.tasks.translate.markdown import translate_markdown
from heedful.tasks.translate.pages import translate_page
from heedful.tasks.translate.passages import Passage, assemble, stretches
from heedful.tasks.translate.placing import place_tags
from heedful.tasks.translate.repair import repaired
from heedful.tasks.translate.segments import segment
from heedful.tasks.translate.subtitles import translate_subtitles

FORMATS = ("text", "html", "markdown", "srt", "vtt")
_INNER_CAPITAL = regex.compile(r"\p{Ll}\p{Lu}")  # as in iPhone
_LETTER = regex.compile(r"[\p{L}\p{N}]")


class TranslateOptions(TypedDict, total=False):
    """None, or leaving an option out, means the model's own default."""

    beam: int | None
    prefix: str | None
    max_tokens: int | None  # for each sentence
    raw: bool  # give the model each text whole, and repair nothing
    format: str | None  # one of FORMATS
    glossary: Terms | None


def translate(checkpoint: Checkpoint, texts: Sequence[str], **options: Unpack[TranslateOptions]) -> list[Translation]:
    """Each text's translation, in the same layout."""
    return run_rounds(checkpoint, translating(checkpoint, texts, **options))


def translating(
    checkpoint: Checkpoint,
    texts: Sequence[str],
    *,
    beam: int | None = None,
    prefix: str | None = None,
    max_tokens: int | None = None,
    raw: bool = False,
    format: str | None = None,
    glossary: Terms | None = None,
) -> Rounds[list[Translation]]:
    """`translate`, for a caller that runs the requests itself."""
    defaults, format = checkpoint.decoding, format or "text"
    decoding = replace(defaults, temperature=0, beam=defaults.beam if beam is None else beam)
    check_decoding(decoding)
    if max_tokens is not None:
        check_whole("max_tokens", max_tokens, 1, MOST_TOKENS)
    if format not in FORMATS:
        raise HeedfulError(f"There is no format {format!r}. The formats are {', '.join(FORMATS)}.")
    own_task = prefix in (None, defaults.prefix)  # another prefix may ask for other languages
    prefix, languages = defaults.prefix if prefix is None else prefix, checkpoint.languages if own_task else None
    if raw:
        if glossary is not None or format != "text":
            raise HeedfulError("raw leaves the model's output as it is, so it takes no glossary and no format.")
        decoding = replace(decoding, max_tokens=max_tokens or defaults.max_tokens)
        return (yield from _whole(checkpoint, texts, prefix, decoding))

    translator = Translator(checkpoint, decoding, prefix, max_tokens or MOST_TOKENS)
    terms = None if glossary is None else Glossary.of(glossary, languages)
    if format == "text":
        marked = [text_passage(text) if has_markup(text) or ATOM.search(text) else text for text in texts]
        return (yield from _passages(translator, terms, marked))
    passages = partial(_passages, translator, terms, quote=True)
    if format == "html":
        jobs = [translate_page(text, passages, languages) for text in texts]
    else:
        jobs = [(translate_markdown if format == "markdown" else translate_subtitles)(text, passages) for text in texts]
    results = yield from together(jobs)
    return [Translation(result.text, list(dict.fromkeys(result.flags))) for result in results]


def _passages(
    translator: Translator,
    glossary: Glossary | None,
    passages: Sequence[Passage | str],
    quote: bool = False,
    repair: bool = True,
) -> Rounds[list[Translation]]:
    texts = [passage if isinstance(passage, str) else passage.text for passage in passages]
    spans, sources = segment(translator.checkpoint, texts, translator.prefix)
    readable = [Attempt(sentence, source) for sentence, source in sources.items() if not ATOM.search(sentence)]
    translations = dict.fromkeys(sources, Translation())
    translations.update(
        zip((each.sentence for each in readable), (yield from translator.attempt(readable)), strict=True)
    )
    if repair:
        whole = translations
        if translator.max_tokens < MOST_TOKENS:  # what the user's own limit cuts off has not been lost
            whole = {sentence: result for sentence, result in whole.items() if AT_LIMIT not in result.flags}
        translations |= yield from repaired(
            translator, whole, glossary, partial(_passages, translator, None, repair=False)
        )
        _finish(translator.checkpoint, translations, glossary)

    results = {  # most texts are one plain sentence
        index: translations[text]
        for index, text in enumerate(passages)
        if isinstance(text, str) and spans[index] == [(0, len(text))]
    }
    parts = {
        index: (passage, list(stretches(passage, spans[index])))
        for index, given in enumerate(passages)
        if index not in results
        for passage in [Passage(text=given) if isinstance(given, str) else given]
    }
    tagged = dict.fromkeys(part for _, found in parts.values() for part in found if part.is_sentence and part.tags)
    roughly = partial(_passages, replace(translator, retries=False), None, repair=False)  # no reader sees a hint
    placed = (yield from place_tags(list(tagged), translations, glossary, roughly)) if tagged else {}
    for index, (passage, found) in parts.items():
        results[index] = assemble(passage, found, translations, placed, quote)
    return [results[index] for index in range(len(texts))]


def _finish(checkpoint: Checkpoint, translations: dict[str, Translation], glossary: Glossary | None) -> None:
    """Give capitals back to the sentences that had them, and flag letters that never reached the model."""
    foreign = [sentence for sentence in translations if not sentence.isascii()]
    unread = set(filter(_LETTER.match, checkpoint.tokenizer.unwritable(foreign))) if foreign else set()
    for sentence in foreign if unread else ():
        result = translations[sentence]
        if lost := "".join(sorted(unread.intersection(sentence).difference(result.text))):
            translations[sentence] = replace(result, flags=[*result.flags, f"the model cannot read {lost[:20]}"])
    for sentence in filter(is_shouted, list(translations)):
        terms = [term.target for term in glossary.find(sentence)] if glossary else []
        terms = [term for term in terms if _INNER_CAPITAL.search(term)]
        result = translations[sentence]
        translations[sentence] = replace(result, text=shout(result.text, [*split_at_literals(sentence)[1::2], *terms]))


def _whole(checkpoint: Checkpoint, texts: Sequence[str], prefix: str, decoding: Decoding) -> Rounds[list[Translation]]:
    config, filled = checkpoint.network.config, [text for text in dict.fromkeys(texts) if text.strip()]
    sources = checkpoint.tokenizer.encode([prefix + text for text in filled])
    for text, source in zip(filled, sources, strict=True):
        if len(source) > (limit := config.input_limit):
            raise HeedfulError(
                f"the text {text[:30]!r}... has {len(source):,} tokens, and this model reads at most {limit:,}"
            )
    outputs = (yield [Request(decoding, (config.start,), source) for source in sources]) if sources else []
    written = checkpoint.target_tokenizer.decode([output.tokens for output in outputs])
    results = {
        text: Translation(translation, [AT_LIMIT] * (output.finish_reason == "length"))
        for text, translation, output in zip(filled, written, outputs, strict=True)
    }
    return [results.get(text) or Translation() for text in texts]
