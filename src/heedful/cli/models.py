"""The commands that make and measure models."""

import sys
from pathlib import Path
from time import monotonic
from typing import Annotated

from typer import Option

import heedful
from heedful.cli import options as o

Folder = Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write.")]


def demo(
    output: Annotated[Path | None, Option("--output", "-o", metavar="DIR", help="Keep the four models here.")] = None,
    threads: o.Threads = None,
) -> None:
    """Train and run all four tasks on a built-in corpus."""
    from heedful.demo.run import run_demo

    run_demo(output, threads=threads)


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
    preset: Annotated[str | None, Option(metavar="NAME", help="A named set of settings, such as textbook.")] = None,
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
    started = monotonic()  # before `heedful.train` imports torch, which --time covers too
    heedful.train(
        task,
        files,
        output=output,
        base=base,
        arch=arch,
        valid=valid or None,
        time=time,
        steps=steps,
        epochs=epochs,
        seed=seed,
        resume=resume,
        overwrite=overwrite,
        preset=preset,
        config=config,
        languages=languages,
        text=text,
        label=label,
        source=source,
        target=target,
        precision=precision,
        device=device,
        threads=threads,
        started=started,
    )


def evaluate(
    model: o.ModelName,
    files: o.Files,
    as_json: o.Json = False,
    text: o.TextColumn = None,
    label: o.LabelColumn = None,
    source: o.SourceColumn = None,
    target: o.TargetColumn = None,
    beam: o.Beam = None,
    prefix: o.Prefix = None,
    precision: o.Precision = "auto",
    device: o.Device = "auto",
    threads: o.Threads = None,
    revision: o.Revision = None,
) -> None:
    """Score a model with its task's usual metrics."""
    from heedful.cli.display import show_scores
    from heedful.data.annotated import json_line

    loaded = heedful.load(model, precision=precision, device=device, threads=threads, revision=revision)
    scores = loaded.evaluate(files, text=text, label=label, source=source, target=target, beam=beam, prefix=prefix)
    if as_json:
        print(json_line(scores))
    else:
        show_scores(scores)


def export(model: o.ModelName, output: Folder, overwrite: o.Overwrite = False, revision: o.Revision = None) -> None:
    """Write a model as a checkpoint that Transformers loads."""
    heedful.load(model, precision="float32", device="cpu", revision=revision).export(output, overwrite=overwrite)
    print(f"Wrote {output}", file=sys.stderr)
