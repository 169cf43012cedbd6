"""The command that measures architectures against each other."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from heedful.cli import options as o
from heedful.cli.groups import ungrouped


def compare(
    task: Annotated[
        Literal["generate", "tag", "classify", "translate", "copy", "reverse"],
        Argument(metavar="TASK", help="generate, tag, classify or translate; or copy or reverse, which need no files."),
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder for the report and the models.")],
    files: Annotated[list[Path] | None, Argument(metavar="[FILE]...", help="The training data.")] = None,
    *,
    arch: Annotated[
        str | None,
        Option(
            metavar="A,B,C", help="The architectures. Each may have settings, as in window:window=2.  [default: all]"
        ),
    ] = None,
    test: Annotated[list[Path] | None, Option(metavar="FILE", help="Test data; may be repeated.")] = None,
    time: Annotated[str | None, Option(metavar="90s|5m|2h", help="Train each for this long.  [default: 1m]")] = None,
    training: o.Training,
    seeds: Annotated[int, Option(metavar="N", help="Train each architecture this many times.")] = 1,
    lengths: Annotated[str | None, Option(metavar="5,10,20", help="The lengths to test copy or reverse on.")] = None,
    beam: o.Beam = None,
    step_times: Annotated[bool, Option("--step-times", help="Also time training steps by sequence length.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Start again, in a folder that is not empty.")] = False,
    columns: o.Columns,
    machine: o.Machine,
) -> None:
    """Train several architectures alike, and report how they differ.

    Without --valid or --test, part of the data is held out. After an interruption, the same command goes on from the
    runs that finished. To see the bottleneck in two minutes: heedful compare reverse -o DIR
    """
    options = ungrouped(locals())
    from heedful.cli.display import aligned
    from heedful.compare import run
    from heedful.compare.exams import exam_for
    from heedful.compare.table import cautions, table, verdict

    comparison = run.compare(data=options.pop("files") or None, **options)
    exam = exam_for(task, beam)
    print(*aligned(table(comparison, exam)), "", verdict(comparison, exam), *cautions(comparison), sep="\n")
    if comparison.failures:
        raise Exit(1)
