"""A comparison's folder, which remembers the runs that finished and the conditions that they share."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from heedful.checkpoints.atomic import check_destination
from heedful.checkpoints.files import read_json
from heedful.compare.answers import Answers, Breakdown
from heedful.compare.contenders import Contender
from heedful.compare.step_times import StepTimes
from heedful.data.output import whole_file
from heedful.errors import HeedfulError

_PLAN, _OUTCOME = "comparison.json", "outcome.json"
_FORMAT = {"heedful_comparison": 1}


@dataclass(frozen=True)
class Outcome:
    """One finished run."""

    seed: int
    parameters: int
    training: dict[str, Any]  # the model's own record
    answers: Answers
    step_times: StepTimes | None = None

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        breakdowns = [Breakdown(**breakdown) for breakdown in values["answers"]["breakdowns"]]
        values = values | {"answers": Answers(**values["answers"] | {"breakdowns": breakdowns})}
        return cls(**values)


class Folder:
    """Takes a new or empty folder, or a comparison's whose finished runs had the same `conditions`."""

    def __init__(self, path: Path, conditions: dict[str, Any], overwrite: bool) -> None:
        self.path, plan = path, _FORMAT | conditions
        earlier = _earlier_plan(path / _PLAN)
        is_ours = _FORMAT.keys() <= earlier.keys()
        if path.is_file():
            raise HeedfulError(f"{path} is a file; a comparison needs a folder, so choose another name.")
        check_destination(path, overwrite or is_ours)
        finished = list(path.glob(f"runs/*/{_OUTCOME}"))
        if overwrite:
            for outcome in finished:
                outcome.unlink()
        elif finished and (changed := [name for name in plan if earlier.get(name) != plan[name]]):
            raise HeedfulError(
                f"{path} holds a comparison whose {' and '.join(changed)} differed, so its runs cannot be mixed with "
                "these. Choose another folder, or pass --overwrite to start again."
            )
        self.write(_PLAN, json.dumps(plan, indent=2))

    def model(self, contender: Contender, seed: int) -> Path:
        return self.path / "runs" / f"{contender.file_name}-seed{seed}"

    def outcome(self, contender: Contender, seed: int) -> Outcome | None:
        file = self.model(contender, seed) / _OUTCOME
        try:
            return Outcome.from_dict(read_json(file)) if file.exists() else None
        except (KeyError, TypeError) as error:
            raise HeedfulError(f"{file} is damaged. Delete it, and that run will be done again.") from error

    def keep(self, contender: Contender, outcome: Outcome) -> None:
        with whole_file(self.model(contender, outcome.seed) / _OUTCOME) as stream:
            stream.write(json.dumps(asdict(outcome)))

    def write_plots(self, drawn: dict[str, str]) -> None:
        """Those that the last report had and this one lacks are removed. A user's own files stay."""
        report = self.path / "report.html"
        shown = report.read_text("utf-8", "replace") if report.is_file() else ""
        for file in self.path.glob("plots/*.svg"):
            if file.stem not in drawn and (old := file.read_text("utf-8", "replace").strip()) and old in shown:
                file.unlink()
        for name, drawing in drawn.items():
            self.write(f"plots/{name}.svg", drawing)

    def write(self, name: str, text: str) -> None:
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        with whole_file(self.path / name) as stream:
            stream.write(text + "\n")


def _earlier_plan(file: Path) -> dict[str, Any]:
    try:
        return read_json(file)
    except HeedfulError:  # there is none, or the file of that name is not ours
        return {}
