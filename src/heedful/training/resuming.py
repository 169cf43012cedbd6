"""The file that lets a stopped run go on exactly where it was."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from heedful.checkpoints.atomic import check_destination, current
from heedful.errors import HeedfulError
from heedful.training.budget import Budget
from heedful.training.history import History

FILE = "resume.safetensors"
_SAMPLED_WEIGHTS = 32  # of each tensor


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
        tensors = {name: tensor.cpu().contiguous() for name, tensor in self.tensors.items()}
        save_file(tensors, folder / FILE, metadata={"run": json.dumps(about)})

    @property
    def budget(self) -> Budget:
        return Budget(**self.terms["budget"])

    def check_same(self, terms: Mapping[str, Any]) -> None:
        if what := first_difference(self.terms, terms):
            raise HeedfulError(
                f"Cannot resume: the {what} changed since the run began. "
                "Repeat the first command with --resume, or start again with --overwrite."
            )


def first_difference(terms: Mapping[str, Any], others: Mapping[str, Any]) -> str | None:
    return next((name for name, value in others.items() if terms.get(name) != value), None)


def run_to_resume(folder: Path | None, resume: bool, overwrite: bool, restarted: bool) -> Snapshot | None:
    """Checks that the folder may be written. After a restart by torchrun, a run goes on without being told to."""
    if folder is None:
        if resume:
            raise HeedfulError("To resume a run, give its folder as the output.")
        return None
    stopped = current(folder, FILE).is_file()
    snapshot = Snapshot.read(folder) if resume or (stopped and restarted) else None
    if stopped and snapshot is None and not overwrite:
        raise HeedfulError(f"{folder} holds an unfinished run. Go on with --resume, or start again with --overwrite.")
    check_destination(folder, overwrite or snapshot is not None)
    return snapshot


def fingerprint(examples: Sequence[object]) -> str:
    digest = hashlib.blake2b(digest_size=16)
    for example in examples:
        digest.update(repr(example).encode())
    return digest.hexdigest()


def weights_fingerprint(network: nn.Module) -> str:
    """Training moves nearly all of a tensor's numbers, so a few of each tell two models apart."""
    flat = (weights.detach().flatten() for weights in network.parameters())
    return fingerprint([(len(x), x[len(x) // 2 :][:_SAMPLED_WEIGHTS].tolist()) for x in flat])
