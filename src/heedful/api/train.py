"""`heedful.train`."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from time import monotonic
from typing import Any

from heedful.api.model import Model
from heedful.checkpoints.checkpoint import Checkpoint
from heedful.checkpoints.opening import open_checkpoint
from heedful.data.examples import Columns, Dataset
from heedful.data.languages import language_pair
from heedful.data.reading import Data, read
from heedful.data.split import split
from heedful.errors import HeedfulError
from heedful.inference.precision import choose_device
from heedful.kernels.threads import set_threads
from heedful.tasks.catalogue import TASKS, Examples
from heedful.training.budget import Budget
from heedful.training.machine import clock, training_dtype
from heedful.training.progress import Progress
from heedful.training.resuming import run_to_resume
from heedful.training.run import Run
from heedful.training.settings import Config, chosen_settings
from heedful.training.team import Team

_PROBLEMS_SHOWN = 5


def train(
    task: str,
    data: Data,
    *,
    output: str | PathLike[str] | None = None,
    base: str | PathLike[str] | Model | None = None,
    arch: str | None = None,
    valid: Data | None = None,
    time: str | float | None = None,
    steps: int | None = None,
    epochs: float | None = None,
    seed: int = 0,
    resume: bool = False,
    overwrite: bool = False,
    preset: str | None = None,
    config: Config | None = None,
    languages: str | tuple[str, str] | None = None,
    text: str | int | None = None,
    label: str | int | Sequence[str | int] | None = None,
    source: str | int | None = None,
    target: str | int | None = None,
    precision: str = "auto",
    device: str = "auto",
    threads: int | None = None,
    quiet: bool = False,
    started: float | None = None,
) -> Model:
    """Train a model to generate, tag, classify or translate, from files or a list of examples.

    The options are those of `heedful train`, with `base` for `--from`. `config` may also be a dict, and `time` a
    number of seconds, which count from `started` (by `time.monotonic`) or else from this call.
    Under torchrun, all processes that make this call train one model together.
    """
    started = clock() - (0 if started is None else monotonic() - started)
    budget, chosen, place = Budget.of(time, steps, epochs), chosen_settings(preset, config), choose_device(device)
    team = Team.join(place)
    dtype, progress = team.leaders(lambda: training_dtype(precision, place)), Progress(quiet or not team.leads)
    if not 0 <= seed < 2**63:
        raise HeedfulError(f"The seed must be from 0 to 2**63 - 1, not {seed}.")
    if base is not None and (arch or preset):
        raise HeedfulError("A model given with --from has its own architecture, so --arch and --preset do not apply.")
    folder, restarted = None if output is None else Path(output).expanduser(), team.restarted
    own = run_to_resume(folder, resume, overwrite, restarted) if team.leads else None
    resumed = team.leaders(lambda: own and replace(own, tensors={}))
    if resumed := own or resumed:
        budget = resumed.budget if budget == Budget() else budget
        started -= resumed.seconds_spent
    set_threads(team.threads if threads is None else threads)

    columns = Columns(text, label, source, target)
    pair = language_pair(languages)
    examples = reported(read(task, data, columns, pair), "training", progress)
    pair = pair or examples.languages
    training: Examples
    validation: Examples
    if valid is not None:
        training = examples.examples
        validation = reported(read(task, valid, columns, pair), "validation", progress).examples
    else:
        training, validation = split(examples.examples, seed)
    del examples  # after a split, a second copy

    opening = monotonic()
    name, origin = ("", None) if base is None else _opened(base)
    started += monotonic() - opening  # a download is not part of the budget
    run = Run(
        task=TASKS[task],
        train=training,
        valid=validation,
        held_out=valid is None,
        budget=budget,
        started=started,
        seed=seed,
        chosen=chosen,
        arch=arch,
        base_name=name,
        base=origin,
        languages=pair,
        dtype=dtype,
        device=place,
        output=folder,
        progress=progress,
        resumed=resumed,
        team=team,
    )
    del origin  # the run may then free it
    return Model.of(run.execute(), precision, device)


def _opened(base: str | PathLike[str] | Model) -> tuple[str, Checkpoint]:
    return (base.name, base.original()) if isinstance(base, Model) else (str(base), open_checkpoint(str(base)))


def reported(dataset: Dataset[Any], use: str, progress: Progress) -> Dataset[Any]:
    for note in dataset.notes:
        progress.note(note)
    count, problems = len(dataset.examples), dataset.problems
    ending = f", with {len(problems):,} problems (`heedful check` lists all):" if problems else "."
    progress.note(f"Read {count:,} {use} example{'s' * (count != 1)}{ending}")
    for problem in problems[:_PROBLEMS_SHOWN]:
        progress.note(f"  {problem}")
    return dataset
