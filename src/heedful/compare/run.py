"""Train every architecture with every seed, test each model, and write the report."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from heedful.api.model import load
from heedful.api.train import train
from heedful.checkpoints.checkpoint import Decoding
from heedful.compare.contenders import Contender, parse_contenders
from heedful.compare.exams import Exam, exam_for
from heedful.compare.folder import Folder, Outcome
from heedful.compare.material import BUILT_IN, Material, built_in_material, read_material
from heedful.compare.plots import plots
from heedful.compare.report import report
from heedful.compare.results import Comparison, Failure, Setup, summarise
from heedful.compare.step_times import step_times as measure_step_times
from heedful.data.examples import TASKS, Columns
from heedful.data.languages import language_pair
from heedful.data.reading import Data
from heedful.errors import HeedfulError
from heedful.inference.precision import choose_device
from heedful.inference.request import check_decoding, check_whole
from heedful.kernels.threads import set_threads
from heedful.networks.architectures import ARCHITECTURES
from heedful.training.budget import Budget, duration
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


@dataclass(frozen=True)
class Contest:
    setup: Setup
    material: Material
    exam: Exam
    folder: Folder
    times_steps: bool
    progress: Progress

    def hold(self, contenders: list[Contender], seeds: int) -> Comparison:
        """Seed by seed, so that a comparison that is stopped early has every architecture as soon as it can."""
        planned = [(contender, seed) for seed in range(seeds) for contender in contenders]
        earlier = [self.folder.outcome(*run) for run in planned]
        self._announce(len(planned), earlier.count(None))
        runs: dict[str, list[Outcome]] = {contender.name: [] for contender in contenders}
        failures = []
        for number, ((contender, seed), outcome) in enumerate(zip(planned, earlier, strict=True), 1):
            try:
                if outcome is None:
                    self.progress.note(f"Run {number} of {len(planned)}: {contender.name}, seed {seed}")
                    outcome = self._run(contender, seed)
                if self.times_steps and seed == 0 and outcome.step_times is None:
                    outcome = self._with_step_times(contender, outcome)
                runs[contender.name].append(outcome)
            except KeyboardInterrupt:
                self.progress.note("Interrupted. The same command will go on from the runs that finished.")
                raise
            except Exception as error:  # whatever stops one run, the others go on
                message = str(error) if isinstance(error, HeedfulError) else f"{type(error).__name__}: {error}"
                failures.append(Failure(contender.name, seed, message))
                self.progress.note(f"{contender.name} failed: {message}")
        if len(failures) == len(planned):
            raise HeedfulError(f"No run finished. The first stopped because: {failures[0].error}")
        comparison = summarise(self.setup, self.exam, {name: own for name, own in runs.items() if own}, failures)
        self._write(comparison)
        return comparison

    def _announce(self, planned: int, left: int) -> None:
        if left < planned:
            self.progress.note(f"Found {planned - left} of the {planned} runs finished in {self.folder.path}.")
        if left and (seconds := self.setup.budget.get("seconds")):
            self.progress.note(f"Training for {duration(seconds)} a run, {duration(left * seconds)} in all.")

    def _run(self, contender: Contender, seed: int) -> Outcome:
        setup, budget = self.setup, self.setup.budget
        model = train(
            self.material.task,
            self.material.train,
            valid=self.material.valid,
            output=self.folder.model(contender, seed),
            overwrite=True,  # what an interrupted run left
            arch=contender.architecture,
            config=setup.settings | contender.settings,
            time=budget.get("seconds"),
            steps=int(budget["steps"]) if "steps" in budget else None,
            epochs=budget.get("epochs"),
            seed=seed,
            languages=setup.languages,
            precision=setup.precision,
            device=setup.device,
            threads=setup.threads,
            quiet=self.progress.console.quiet,
        )
        parameters = sum(parameter.numel() for parameter in model.network.parameters())
        outcome = Outcome(seed, parameters, model.training, self.exam.sit(model, self.material.test))
        self.folder.keep(contender, outcome)
        return outcome

    def _with_step_times(self, contender: Contender, outcome: Outcome) -> Outcome:
        self.progress.note(f"Timing the training steps of {contender.name}.")
        path, device = self.folder.model(contender, outcome.seed), choose_device(self.setup.device)
        config = load(path, precision="float32", threads=self.setup.threads).network.config
        times = measure_step_times(config, training_dtype(self.setup.precision, device), device)
        outcome = replace(outcome, step_times=times)
        self.folder.keep(contender, outcome)
        return outcome

    def _write(self, comparison: Comparison) -> None:
        drawn = plots(comparison, self.exam)
        self.folder.write("results.json", json.dumps(asdict(comparison), indent=2, ensure_ascii=False))
        self.folder.write_plots(drawn)
        self.folder.write("report.html", report(comparison, self.exam, drawn))
        self.progress.note(f"Wrote {self.folder.path / 'report.html'}, with results.json and the plots beside it.")
