"""The commands that run a model on texts."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from heedful.cli import options as o
from heedful.cli.starting import load

if TYPE_CHECKING:
    from heedful.cli.pipeline import Pipeline

Texts = Annotated[
    list[str] | None,
    Argument(metavar="TEXT", help="Without any, texts come from -i or standard input, one a line."),
]
Input = Annotated[Path | None, Option("--input", "-i", metavar="FILE", help="One text a line, a table or a folder.")]
Output = Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Write the results here.")]
MaxTokens = Annotated[int | None, Option("--max-tokens", metavar="N", help="Write at most this many tokens.")]


def generate(
    model: o.ModelName,
    texts: Texts = None,
    source: Input = None,
    output: Output = None,
    column: o.TextColumn = None,
    as_json: o.Json = False,
    max_tokens: MaxTokens = None,
    min_tokens: Annotated[int | None, Option(metavar="N", help="Do not end before this many tokens.")] = None,
    temperature: Annotated[float | None, Option(metavar="T", help="0 always takes the likeliest token.")] = None,
    top_k: Annotated[int | None, Option(metavar="K", help="Sample among the K likeliest tokens.")] = None,
    top_p: Annotated[float | None, Option(metavar="P", help="Sample among the likeliest that add up to P.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Makes sampling repeatable.")] = None,
    stop: Annotated[list[str] | None, Option(metavar="S", help="End before this string; may be repeated.")] = None,
    chat: Annotated[bool, Option("--chat", help="Apply the model's chat template.")] = False,
    precision: o.Precision = "auto",
    device: o.Device = "auto",
    threads: o.Threads = None,
    revision: o.Revision = None,
) -> None:
    """Continue texts. Options left out take the model's own defaults."""
    pipeline = _pipeline("generate", texts, source, column, output, as_json)
    loaded = load(model, "generate", precision, device, threads, revision)
    search: dict[str, Any] = {
        "max_tokens": max_tokens,
        "min_tokens": min_tokens,
        "temperature": temperature,
        "top_k": top_k,
        "top_p": top_p,
        "seed": seed,
        "stop": stop or (),
        "chat": chat,
    }
    if texts and len(texts) == 1 and not (output or as_json) and sys.stdout.isatty():
        _show_as_written("" if chat else texts[0], loaded.stream(texts[0], **search))
    else:
        pipeline.run(lambda chunk: loaded.generate(chunk, **search))


def tag(
    model: o.ModelName,
    texts: Texts = None,
    source: Input = None,
    output: Output = None,
    column: o.TextColumn = None,
    as_json: o.Json = False,
    precision: o.Precision = "auto",
    device: o.Device = "auto",
    threads: o.Threads = None,
    revision: o.Revision = None,
) -> None:
    """Find the entities in texts, or label every word."""
    pipeline = _pipeline("tag", texts, source, column, output, as_json)
    pipeline.run(load(model, "tag", precision, device, threads, revision).tag)


def classify(
    model: o.ModelName,
    texts: Texts = None,
    source: Input = None,
    output: Output = None,
    column: o.TextColumn = None,
    as_json: o.Json = False,
    precision: o.Precision = "auto",
    device: o.Device = "auto",
    threads: o.Threads = None,
    revision: o.Revision = None,
) -> None:
    """Give each text a label and its probability."""
    pipeline = _pipeline("classify", texts, source, column, output, as_json)
    pipeline.run(load(model, "classify", precision, device, threads, revision).classify)


def translate(
    model: o.ModelName,
    texts: Texts = None,
    source: Input = None,
    output: Output = None,
    column: o.TextColumn = None,
    as_json: o.Json = False,
    beam: o.Beam = None,
    prefix: o.Prefix = None,
    glossary: o.Glossary = None,
    format: Annotated[
        Literal["text", "html", "markdown", "srt", "vtt"] | None,
        Option("--format", help="Keep this format's markup.  [default: by the suffix of -i]"),
    ] = None,
    raw: Annotated[bool, Option("--raw", help="Give the model each input whole, and leave its output as is.")] = False,
    max_tokens: MaxTokens = None,
    precision: o.Precision = "auto",
    device: o.Device = "auto",
    threads: o.Threads = None,
    revision: o.Revision = None,
) -> None:
    """Translate texts, a page or subtitles, sentence by sentence."""
    from heedful.cli.documents import Document, format_of, is_document
    from heedful.cli.pipeline import Pipeline

    by_suffix = format is None and not raw
    kind = format_of(source) if by_suffix else format
    work = (
        Document(source, output, as_json)
        if not texts and column is None and is_document(source, kind)
        else Pipeline("translate", texts or [], source, column, output, as_json, by_suffix)
    )
    loaded = load(model, "translate", precision, device, threads, revision)
    from heedful.tasks.translate.glossary import Glossary

    terms = glossary and Glossary.of(glossary, loaded.languages)  # read once, not for each chunk
    options: dict[str, Any] = {"beam": beam, "prefix": prefix, "raw": raw, "max_tokens": max_tokens, "glossary": terms}

    def predict(chunk: list[str], format: str | None = kind) -> list[Any]:
        return loaded.translate(chunk, format=format, **options)

    work.run(predict)


def _pipeline(
    task: str, texts: list[str] | None, source: Path | None, column: str | None, output: Path | None, as_json: bool
) -> "Pipeline":
    from heedful.cli.pipeline import Pipeline

    return Pipeline(task, texts or [], source, column, output, as_json)


def _show_as_written(prompt: str, pieces: Iterable[str]) -> None:
    for piece in pieces:
        print(prompt + piece, end="", flush=True)  # the prompt waits, in case the first step fails
        prompt = ""
    print(prompt)
