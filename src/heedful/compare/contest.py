"""Train every architecture with every seed, test each model, and write the report."""

import json
from dataclasses import asdict, dataclass, replace

from heedful.api.model import load
from heedful.api.train import train
from heedful.compare.contenders import Contender
from heedful.compare.exams import Exam
from heedful.compare.folder import Folder, Outcome
from heedful.compare.material import Material
from heedful.compare.plots import plots
from heedful.compare.report import report
from heedful.compare.results import Comparison, Failure, Setup, summarise
from heedful.compare.step_times import step_times as measure_step_times
from heedful.errors import HeedfulError
from heedful.inference.precision import choose_device
from heedful.training.budget import duration
from heedful.training.machine import training_dtype
from heedful.training.progress import Progress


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
