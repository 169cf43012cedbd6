"""The file that lets a stopped run go on exactly where it was."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from heedful.checkpoints.atomic import current, replacing
from heedful.errors import HeedfulError
from heedful.training.budget import Budget
from heedful.training.history import History

FILE = "resume.safetensors"


@dataclass(frozen=True)
class Snapshot:
    """A run between two steps."""

    terms: dict[str, Any]  # all that must be the same for the run to go on: its data, settings, seed and budget
    seconds_spent: float
    history: History
    tensors: Mapping[str, Tensor]

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = current(folder, FILE)
        if not path.is_file():
            raise HeedfulError(f"{folder} holds no unfinished run to resume.")
        try:
            with safe_open(path, "pt") as file:
                about = json.loads(file.metadata()["run"])
                tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            return cls(about["terms"], about["seconds_spent"], History.from_dict(about["history"]), tensors)
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise HeedfulError(f"{path} is damaged: {error}") from error

    def write(self, folder: Path) -> None:
        about = {"terms": self.terms, "seconds_spent": self.seconds_spent, "history": asdict(self.history)}
        with replacing(folder) as staging:
            tensors = {name: tensor.cpu().contiguous() for name, tensor in self.tensors.items()}
            save_file(tensors, staging / FILE, metadata={"run": json.dumps(about)})

    @property
    def budget(self) -> Budget:
        return Budget(**self.terms["budget"])

    def check_same(self, terms: Mapping[str, Any]) -> None:
        if changed := [name for name, value in terms.items() if self.terms.get(name) != value]:
            what = "starting model" if changed[0] == "from" else changed[0]
            raise HeedfulError(
                f"Cannot resume: the {what} changed since the run began. "
                "Repeat the first command with --resume, or start again with --overwrite."
            )


def check_no_stopped_run(folder: Path) -> None:
    if current(folder, FILE).is_file():
        raise HeedfulError(f"{folder} holds an unfinished run. Go on with --resume, or start again with --overwrite.")


def fingerprint(examples: Sequence[object]) -> str:
    digest = hashlib.blake2b(digest_size=16)
    for example in examples:
        digest.update(repr(example).encode())
    return digest.hexdigest()
