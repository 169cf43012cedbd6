"""The commands that run a model on texts."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from typer import Option

from heedful.cli import options as o
from heedful.cli.starting import load

MaxTokens = Annotated[int | None, Option(metavar="N", help="Write at most this many tokens.")]


@dataclass
class Sampling:
    max_tokens: MaxTokens = None
    min_tokens: Annotated[int | None, Option(metavar="N", help="Do not end before this many tokens.")] = None
    temperature: Annotated[float | None, Option(metavar="T", help="0 always takes the likeliest token.")] = None
    top_k: Annotated[int | None, Option(metavar="K", help="Sample among the K likeliest tokens.")] = None
    top_p: Annotated[float | None, Option(metavar="P", help="Sample among the likeliest that add up to P.")] = None
    seed: Annotated[int | None, Option(metavar="N", help="Makes sampling repeatable.")] = None
    stop: Annotated[list[str] | None, Option(metavar="S", help="End before this string; may be repeated.")] = None
    chat: o.Chat = False


def generate(model: o.ModelName, streams: o.Streams, sampling: Sampling, loading: o.Loading) -> None:
    """Continue texts. Options left out take the model's own defaults."""
    from heedful.cli.pipeline import Pipeline

    pipeline, texts = Pipeline("generate", streams), streams.texts or []
    loaded = load(model, "generate", loading)
    if len(texts) == 1 and not (streams.output or streams.as_json) and sys.stdout.isatty():
        _show_as_written("" if sampling.chat else texts[0], loaded.stream(texts[0], **vars(sampling)))
    else:
        pipeline.run(lambda chunk: loaded.generate(chunk, **vars(sampling)))


def tag(model: o.ModelName, streams: o.Streams, loading: o.Loading) -> None:
    """Find the entities in texts, or label every word."""
    from heedful.cli.pipeline import Pipeline

    Pipeline("tag", streams).run(load(model, "tag", loading).tag)


def classify(model: o.ModelName, streams: o.Streams, loading: o.Loading) -> None:
    """Give each text a label and its probability."""
    from heedful.cli.pipeline import Pipeline

    Pipeline("classify", streams).run(load(model, "classify", loading).classify)


def translate(
    model: o.ModelName,
    streams: o.Streams,
    translating: o.Translating,
    *,
    format: Annotated[
        Literal["text", "html", "markdown", "srt", "vtt"] | None,
        Option("--format", help="Keep this format's markup.  [default: by the suffix of -i]"),
    ] = None,
    raw: Annotated[bool, Option("--raw", help="Give the model each input whole, and leave its output as is.")] = False,
    max_tokens: MaxTokens = None,
    loading: o.Loading,
) -> None:
    """Translate texts, a page or subtitles, sentence by sentence."""
    from heedful.cli.documents import Document, format_of, is_document
    from heedful.cli.pipeline import Pipeline

    by_suffix = format is None and not raw
    kind = format_of(streams.source) if by_suffix else format
    work = Document(streams) if is_document(streams, kind) else Pipeline("translate", streams, by_suffix)
    loaded = load(model, "translate", loading)
    options: dict[str, Any] = vars(translating) | {"raw": raw, "max_tokens": max_tokens}
    if translating.glossary:  # read once, not for each chunk
        from heedful.tasks.translate.glossary import Glossary

        options["glossary"] = Glossary.of(translating.glossary, loaded.languages)

    def predict(chunk: list[str], format: str | None = kind) -> list[Any]:
        return loaded.translate(chunk, format=format, **options)

    work.run(predict)


def _show_as_written(prompt: str, pieces: Iterable[str]) -> None:
    for piece in pieces:
        print(prompt + piece, end="", flush=True)  # the prompt waits, in case the first step fails
        prompt = ""
    print(prompt)
