"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

Task = Annotated[
    Literal["generate", "tag", "classify", "translate"],
    Argument(metavar="TASK", help="generate, tag, classify or translate."),
]
Files = Annotated[
    list[Path],
    Argument(metavar="FILE", help="Text, CSV, TSV, XLSX, JSON, Parquet, CoNLL, TMX, two parallel files or a folder."),
]
ModelName = Annotated[str, Argument(metavar="MODEL", help="A model's folder, or a Hugging Face Hub name.")]

Valid = Annotated[list[Path] | None, Option("--valid", metavar="FILE", help="Validation data; may be repeated.")]
TextColumn = Annotated[
    str | None, Option("--text", metavar="COL", help="The text's column: a header, or a number from 1.")
]
LabelColumn = Annotated[
    str | None, Option("--label", metavar="COL", help="The column of labels or tags; A,B for several of 0 and 1.")
]
SourceColumn = Annotated[str | None, Option("--source", metavar="COL", help="The column to translate from.")]
TargetColumn = Annotated[str | None, Option("--target", metavar="COL", help="The column to translate into.")]
Languages = Annotated[str | None, Option("--languages", metavar="en,hi", help="The source and target languages.")]

Time = Annotated[str | None, Option("--time", metavar="90s|5m|2h", help="Finish within this time.")]
Steps = Annotated[int | None, Option("--steps", metavar="N", help="Train for this many steps.")]
Epochs = Annotated[int | None, Option("--epochs", metavar="N", help="Train for this many passes over the data.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace a model that is already in the output folder.")]

Precision = Annotated[
    Literal["auto", "int8", "bfloat16", "float32"],
    Option("--precision", help="auto is the fastest that stays faithful to float32."),
]
Device = Annotated[str, Option("--device", metavar="NAME", help="auto, cpu, cuda or cuda:N.")]
Threads = Annotated[int | None, Option("--threads", metavar="N", help="CPU threads.  [default: the usable cores]")]
Revision = Annotated[str | None, Option("--revision", metavar="REV", help="The branch, tag or commit of a Hub model.")]

Beam = Annotated[int | None, Option("--beam", metavar="N", help="Beam size; 1 is greedy.  [default: the model's]")]
Prefix = Annotated[str | None, Option("--prefix", metavar="TEXT", help="Put, verbatim, before each source sentence.")]
Glossary = Annotated[
    Path | None, Option("--glossary", metavar="FILE", help="A table of terms and the translations that they must get.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON object per line.")]
