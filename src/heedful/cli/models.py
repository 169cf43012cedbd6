"""The commands that make and measure models."""

import sys
from pathlib import Path
from time import monotonic
from typing import Annotated, Any

from typer import Option

import heedful
from heedful.cli import options as o
from heedful.cli.starting import import_api, load

Folder = Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write.")]
Preset = Annotated[str | None, Option(metavar="NAME", help="A named set of settings, such as textbook.")]


def demo(
    output: Annotated[Path | None, Option("--output", "-o", metavar="DIR", help="Keep the four models here.")] = None,
    precision: o.Precision = "auto",
    device: o.Device = "auto",
    threads: o.Threads = None,
) -> None:
    """Train and run all four tasks on a built-in corpus."""
    import_api()
    from heedful.demo.run import run_demo

    run_demo(output, precision, device, threads)


def train(
    task: o.Task,
    files: o.Files,
    output: Folder,
    base: Annotated[str | None, Option("--from", metavar="MODEL", help="Start from this model's weights.")] = None,
    arch: Annotated[str | None, Option(metavar="NAME", help="The architecture.  [default: the task's first]")] = None,
    valid: o.Valid = None,
    time: o.Time = None,
    steps: o.Steps = None,
    epochs: o.Epochs = None,
    seed: Annotated[int, Option(metavar="N", help="With --steps or --epochs, one seed gives one model.")] = 0,
    resume: Annotated[bool, Option("--resume", help="Go on with the stopped run in the output folder.")] = False,
    overwrite: o.Overwrite = False,
    preset: Preset = None,
    config: Annotated[
        Path | None, Option(metavar="FILE.toml", help="Settings of the network and its training.")
    ] = None,
    languages: o.Languages = None,
    text: o.TextColumn = None,
    label: o.LabelColumn = None,
    source: o.SourceColumn = None,
    target: o.TargetColumn = None,
    precision: o.Precision = "auto",
    device: o.Device = "auto",
    threads: o.Threads = None,
) -> None:
    """Train a model on your files.

    Without --valid, part of the data is held out. Without --time, --steps or --epochs, the data's size sets the budget.
    """
    options: dict[str, Any] = dict(locals(), valid=valid or None, started=monotonic())  # --time covers imports too
    import_api()
    heedful.train(data=options.pop("files"), **options)


def export(model: o.ModelName, output: Folder, overwrite: o.Overwrite = False, revision: o.Revision = None) -> None:
    """Write a model as a checkpoint that Transformers loads."""
    load(model, None, "float32", "cpu", None, revision).export(output, overwrite=overwrite)
    print(f"Wrote {output}", file=sys.stderr)
