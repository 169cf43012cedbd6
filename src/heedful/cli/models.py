"""The commands that make models."""

import sys
from pathlib import Path
from time import monotonic
from typing import Annotated

from typer import Option

import heedful
from heedful.cli import options as o
from heedful.cli.groups import ungrouped
from heedful.cli.starting import import_api, load_float

Folder = Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace a model that is already in the output folder.")]


def demo(
    *,
    output: Annotated[Path | None, Option("--output", "-o", metavar="DIR", help="Keep the four models here.")] = None,
    machine: o.Machine,
) -> None:
    """Train and run all four tasks on a built-in corpus."""
    import_api()
    from heedful.demo.run import run_demo

    run_demo(output, **vars(machine))


def train(
    task: o.Task,
    files: o.Files,
    output: Folder,
    *,
    base: Annotated[str | None, Option("--from", metavar="MODEL", help="Start from this model's weights.")] = None,
    arch: Annotated[str | None, Option(metavar="NAME", help="The architecture.  [default: the task's first]")] = None,
    time: Annotated[str | None, Option(metavar="90s|5m|2h", help="Finish within this time.")] = None,
    training: o.Training,
    seed: Annotated[int, Option(metavar="N", help="With --steps or --epochs, one seed gives one model.")] = 0,
    resume: Annotated[bool, Option("--resume", help="Go on with the stopped run in the output folder.")] = False,
    overwrite: Overwrite = False,
    columns: o.Columns,
    machine: o.Machine,
) -> None:
    """Train a model on your files.

    Without --valid, part of the data is held out. Without --time, --steps or --epochs, the data's size sets the budget.
    """
    options, started = ungrouped(locals()), monotonic()  # --time covers imports too
    import_api()
    heedful.train(data=options.pop("files"), started=started, **options)


def export(model: o.ModelName, output: Folder, overwrite: Overwrite = False, revision: o.Revision = None) -> None:
    """Write a model as a checkpoint that Transformers loads."""
    load_float(model, None, revision).export(output, overwrite=overwrite)
    print(f"Wrote {output}", file=sys.stderr)
