"""Arguments and options that several commands share. The fields of a group are named as in the Python interface."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from heedful.errors import HeedfulError

Task = Annotated[
    Literal["generate", "tag", "classify", "translate"],
    Argument(metavar="TASK", help="generate, tag, classify or translate."),
]
Files = Annotated[
    list[Path],
    Argument(metavar="FILE", help="Text, CSV, TSV, XLSX, JSON, Parquet, CoNLL, TMX, two parallel files or a folder."),
]
ModelName = Annotated[str, Argument(metavar="MODEL", help="A model's folder, or a Hugging Face Hub name.")]

Valid = Annotated[list[Path] | None, Option(metavar="FILE", help="Validation data; may be repeated.")]
Languages = Annotated[str | None, Option(metavar="en,hi", help="The source and target languages.")]
Threads = Annotated[int | None, Option(metavar="N", help="CPU threads.  [default: the usable cores]")]
Revision = Annotated[str | None, Option(metavar="REV", help="The branch, tag or commit of a Hub model.")]
Beam = Annotated[int | None, Option(metavar="N", help="Beam size; 1 is greedy.  [default: the model's]")]
Prefix = Annotated[str | None, Option(metavar="TEXT", help="Put, verbatim, before each source sentence.")]
Glossary = Annotated[Path | None, Option(metavar="FILE", help="A table of terms and the translations they must get.")]
Chat = Annotated[bool, Option("--chat", help="Apply the model's chat template.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object per line.")]
_Text = Annotated[str | None, Option("--text", metavar="COL", help="The text's column: a header, or a number from 1.")]


@dataclass
class Machine:
    precision: Annotated[
        Literal["auto", "int8", "bfloat16", "float32"],
        Option(help="auto is the fastest that stays faithful to float32."),
    ] = "auto"
    device: Annotated[str, Option(metavar="NAME", help="auto, cpu, cuda or cuda:N.")] = "auto"
    threads: Threads = None


@dataclass
class Loading(Machine):
    revision: Revision = None


@dataclass
class Columns:
    text: _Text = None
    label: Annotated[
        str | None, Option(metavar="COL", help="The column of labels or tags; A,B for several of 0 and 1.")
    ] = None
    source: Annotated[str | None, Option(metavar="COL", help="The column to translate from.")] = None
    target: Annotated[str | None, Option(metavar="COL", help="The column to translate into.")] = None


@dataclass
class Training:
    steps: Annotated[int | None, Option(metavar="N", help="Train for this many steps.")] = None
    epochs: Annotated[int | None, Option(metavar="N", help="Train for this many passes over the data.")] = None
    valid: Valid = None
    preset: Annotated[str | None, Option(metavar="NAME", help="A named set of settings, such as textbook.")] = None
    config: Annotated[Path | None, Option(metavar="FILE.toml", help="Settings of the network and training.")] = None
    languages: Languages = None


@dataclass
class Translating:
    beam: Beam = None
    prefix: Prefix = None
    glossary: Glossary = None


@dataclass
class Streams:
    """Where a prediction's texts come from, and its results go. None is standard input or output."""

    texts: Annotated[
        list[str] | None,
        Argument(metavar="TEXT", help="Without any, texts come from -i or standard input, one a line."),
    ] = None
    source: Annotated[
        Path | None, Option("--input", "-i", metavar="FILE", help="One text a line, a table or a folder.")
    ] = None
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Write the results here.")] = None
    column: _Text = None
    as_json: Json = False

    def __post_init__(self) -> None:
        if self.texts and self.source:
            raise HeedfulError("Give texts as arguments or in a file with -i, not both.")
        if self.texts and self.column is not None:
            raise HeedfulError("--text names a column of the table given with -i or on standard input.")
        for number, text in enumerate(self.texts or (), 1):
            if any("\ud800" <= character <= "\udfff" for character in text):
                raise HeedfulError(f"Text {number} holds bytes that are not valid in this terminal's encoding.")
        self.source, self.output = (None if path == Path("-") else path for path in (self.source, self.output))
