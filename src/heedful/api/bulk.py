"""What lets a `Model` be the function of Ray Data's `map_batches`. Nothing here imports Ray."""

import uuid
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from heedful.data.annotated import free_name
from heedful.errors import HeedfulError

if TYPE_CHECKING:
    from heedful.api.model import Model

_TEXT_COLUMNS = {"generate": "continuation", "translate": "translation"}


@dataclass(frozen=True)
class Recipe:
    """How a model was loaded, so that another process can do the same."""

    name: str | Path
    precision: str
    device: str
    revision: str | None
    loading: uuid.UUID = field(default_factory=uuid.uuid4)  # a worker may outlive what a folder held


def by_name(model: "Model") -> tuple[Callable[[Recipe], "Model"], tuple[Recipe]]:
    """A model's `__reduce__`. Its weights do not travel: each process opens the folder or Hub name once."""
    if (recipe := model.recipe) is None:
        raise HeedfulError("This model is only in memory. To use it in other processes, save it and load the folder.")
    folder = Path(recipe.name).expanduser()
    return _opened, (replace(recipe, name=folder.resolve()) if folder.is_dir() else recipe,)


@lru_cache(4)
def _opened(recipe: Recipe) -> "Model":
    from heedful.api.model import load  # which imports this module

    options = {"precision": recipe.precision, "device": recipe.device, "revision": recipe.revision}
    return load(recipe.name, threads=torch.get_num_threads(), **options)  # type: ignore[arg-type]


def predict_batch(model: "Model", batch: Mapping[str, Any], column: str, **options: Any) -> dict[str, Any]:
    """The batch's columns, and one for each field of the results. A name that is taken gains `predicted_`."""
    if isinstance(batch, str | list):
        raise HeedfulError(f"Calling a model takes a batch of columns. For texts, call its `{model.task}` method.")
    if column not in batch:
        raise HeedfulError(f"The batch has no column {column!r}, only {', '.join(map(str, batch))}.")
    model.require(task := model.task or "classify")
    texts = ["" if text is None else text for text in batch[column]]
    rows = [asdict(result) for result in getattr(model, task)(texts, **options)]
    columns = dict(batch)
    for key in rows[0] if rows else ():
        name = _TEXT_COLUMNS[task] if key == "text" else key
        values = np.fromiter((row[key] for row in rows), object, len(rows))  # a row's list stays one value
        columns[free_name(name, batch)] = values
    return columns
