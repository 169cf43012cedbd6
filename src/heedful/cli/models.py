"""The commands that make and measure models."""

import sys
from pathlib import Path
from time import monotonic
from typing import Annotated

from typer import Option

import heedful
from heedful.cli import options as o
from heedful.cli.starting import import_api, load

Folder = Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write.")]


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
    started = monotonic()  # --time covers the import of torch too
    import_api()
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
    from heedful.cli.display import show_reading, show_scores
    from heedful.data.annotated import json_line

    loaded = load(model, None, precision, device, threads, revision)
    scores = loaded.evaluate(files, text=text, label=label, source=source, target=target, beam=beam, prefix=prefix)
    if as_json:
        print(json_line(scores))
    else:
        show_scores({name: value for name, value in scores.items() if name not in ("notes", "problems")})
    show_reading(scores.get("notes", []), scores.get("problems", []))


def export(model: o.ModelName, output: Folder, overwrite: o.Overwrite = False, revision: o.Revision = None) -> None:
    """Write a model as a checkpoint that Transformers loads."""
    load(model, None, "float32", "cpu", None, revision).export(output, overwrite=overwrite)
    print(f"Wrote {output}", file=sys.stderr)
