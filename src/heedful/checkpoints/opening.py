"""From a folder or a Hub name to a model."""

from pathlib import Path

from heedful.checkpoints import folder
from heedful.checkpoints.checkpoint import Checkpoint
from heedful.checkpoints.stored import Stored
from heedful.errors import HeedfulError


def open_checkpoint(name: str | Path, revision: str | None = None) -> Checkpoint:
    """The model in float32 on the CPU."""
    return find(name, revision).read()


def find(name: str | Path, revision: str | None = None) -> Stored:
    path = Path(name).expanduser()
    if not path.is_dir() or not folder.is_ours(path):
        raise HeedfulError(f"{name} is not a model folder")
    return folder.find(path)
