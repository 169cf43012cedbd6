"""`heedful compare`: from a user's options to a contest in which every run has the same conditions."""

from collections.abc import Sequence
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

from heedful.checkpoints.checkpoint import Decoding
from heedful.compare.contenders import parse_contenders
from heedful.compare.contest import Contest
from heedful.compare.exams import exam_for
from heedful.compare.folder import Folder
from heedful.compare.material import BUILT_IN, built_in_material, read_material
from heedful.compare.results import Comparison, Setup
from heedful.data.examples import TASKS, Columns
from heedful.data.languages import language_pair
from heedful.data.reading import Data
from heedful.errors import HeedfulError
from heedful.inference.precision import choose_device
from heedful.inference.request import check_decoding, check_whole
from heedful.kernels.threads import set_threads
from heedful.networks.architectures import ARCHITECTURES
from heedful.training.budget import Budget
from heedful.training.machine import training_dtype
from heedful.training.progress import Progress
from heedful.training.settings import Config, chosen_settings
from heedful.training.team import launched_size

_MOST_SEEDS, _DEFAULT_SECONDS = 100, 60
# The built-in tasks are to show the bottleneck within two minutes, and their data never runs out.
_BUILT_IN_ARCHITECTURES, _BUILT_IN_SECONDS = "rnn,rnn-attention,pooled-add,transformer", 22
_BUILT_IN_SETTINGS = {"width": 64, "batch_tokens": 768, "learning_rate": 0.015, "dropout": 0.0, "label_smoothing": 0.0}


def compare(
    task: str,
    data: Data | None = None,
    *,
    output: str | PathLike[str],
    arch: str | Sequence[str] | None = None,
    valid: Data | None = None,
    test: Data | None = None,
    time: str | float | None = None,
    steps: int | None = None,
    epochs: float | None = None,
    seeds: int = 1,
    lengths: str | Sequence[int] | None = None,
    beam: int | None = None,
    step_times: bool = False,
    overwrite: bool = False,
    preset: str | None = None,
    config: Config | None = None,
    languages: str | tuple[str, str] | None = None,
    text: str | int | None = None,
    label: str | int | None = None,
    source: str | int | None = None,
    target: str | int | None = None,
    precision: str = "auto",
    device: str = "auto",
    threads: int | None = None,
    quiet: bool = False,
) -> Comparison:
    """Compare architectures on the same data, vocabulary and budget. The options are those of `heedful compare`.

    `task` is one of the four, or "copy" or "reverse", which need no `data`. The budget is each run's.
    Runs that `output` already holds are not done again.
    """
    columns, progress = Columns(text, label, source, target), Progress(quiet)
    for_data = any(option is not None for option in (valid, test, languages, text, label, source, target))
    _check_request(task, data, lengths, beam, for_data)
    check_whole("seeds", seeds, 1, _MOST_SEEDS)
    built_in = task in BUILT_IN
    if arch is None:
        arch = _BUILT_IN_ARCHITECTURES if built_in else list(ARCHITECTURES[task])
    contenders = parse_contenders("translate" if built_in else task, arch)
    if time is None and steps is None and epochs is None:
        time = _BUILT_IN_SECONDS if built_in else _DEFAULT_SECONDS
    budget = {name: value for name, value in asdict(Budget.of(time, steps, epochs)).items() if value}
    settings = (_BUILT_IN_SETTINGS if built_in else {}) | chosen_settings(preset, config)
    training_dtype(precision, place := choose_device(device))
    threads = set_threads(threads)

    if data is None:
        material = built_in_material(task, lengths)
    else:
        material = read_material(task, data, valid, test, columns, language_pair(languages), progress)
    conditions: dict[str, Any] = {"task": task, "budget": budget, "settings": settings, "beam": beam}
    conditions |= {"precision": precision, "device": str(place), "threads": threads}
    folder = Folder(Path(output).expanduser(), conditions | {"data": material.digest()}, overwrite)
    sizes = {"train": len(material.train), "valid": len(material.valid), "test": len(material.test)}
    setup = Setup(
        data=material.name,
        examples=sizes,
        test_inputs_seen_in_training=material.leaked(),
        languages=material.languages,
        **conditions,
    )
    return Contest(setup, material, exam_for(task, beam), folder, step_times, progress).hold(contenders, seeds)


def _check_request(task: str, data: object, lengths: object, beam: int | None, for_data: bool) -> None:
    if launched_size() > 1:
        raise HeedfulError("A comparison times each run in one process, so it does not run under torchrun.")
    if task not in (*TASKS, *BUILT_IN):
        raise HeedfulError(f"There is no task {task!r}. Choose from {', '.join([*TASKS, *BUILT_IN])}.")
    if task in BUILT_IN and (data is not None or for_data):
        raise HeedfulError(f"The {task} task makes its own data, so it takes no files, columns or languages.")
    if task not in BUILT_IN and data is None:
        raise HeedfulError("Name a file to train on, or try a built-in task: heedful compare reverse -o DIR")
    if task not in BUILT_IN and lengths is not None:
        raise HeedfulError(f"--lengths is for the built-in tasks, {' and '.join(BUILT_IN)}.")
    if beam is not None:
        if task not in ("translate", *BUILT_IN):
            raise HeedfulError(f"--beam does not apply to {task}.")
        check_decoding(Decoding(beam=beam))
