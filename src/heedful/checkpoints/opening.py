"""From a folder or a Hub name to a model."""

import re
from pathlib import Path

from heedful.checkpoints import folder, published
from heedful.checkpoints.checkpoint import Checkpoint
from heedful.checkpoints.stored import Stored
from heedful.errors import HeedfulError

# "owner/model", or one of the few models that are older than owners. Any other name is a path.
_HUB_NAME = re.compile(
    r"(?P<model>\w[\w.-]*/\w[\w.-]*|(distil)?gpt2(-\w+)?|((distil)?(ro)?berta?|xlm-roberta|t5)-(small|base|large|\d+b)[\w-]*)"
    r"(@(?P<revision>.+))?",
    re.ASCII,
)


def open_checkpoint(name: str | Path, revision: str | None = None) -> Checkpoint:
    """The model in float32 on the CPU."""
    return find(name, revision).read()


def find(name: str | Path, revision: str | None = None) -> Stored:
    """A Hub name may carry its revision, as in `owner/model@v2`."""
    path = Path(name).expanduser()
    try:
        if path.is_file():
            raise HeedfulError(f"{name} is a file; a model is a folder, or a name on the Hugging Face Hub")
        if not name or not path.is_dir():
            path = _from_hub(name, revision)
        elif revision:
            raise HeedfulError(f"{name} is a folder, and only models on the Hub have revisions")
        return folder.find(path) if folder.is_ours(path) else published.find(path, str(name))
    except OSError as error:
        raise HeedfulError(f"cannot read {name}: {error.strerror}") from error


def _from_hub(name: str | Path, revision: str | None) -> Path:
    if not isinstance(name, str) or not (parts := _HUB_NAME.fullmatch(name)):
        raise HeedfulError(f"there is no model folder {str(name)!r} (a name on the Hub has the form owner/model)")
    from heedful.checkpoints.hub import fetch  # slow to import

    return fetch(parts["model"], revision or parts["revision"])
