"""The arrays that a trace hands out."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from heedful.explore.runs import Floats


@dataclass(frozen=True, eq=False)
class LabelledArray:
    """A read-only array, the name of each axis, and labels for those axes that have any."""

    values: Floats
    axes: tuple[str, ...]
    labels: dict[str, list[str]]

    def __post_init__(self) -> None:
        self.values.flags.writeable = False

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.values, dtype, copy=copy)

    def __getitem__(self, index: Any) -> Any:
        return self.values[index]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def __repr__(self) -> str:
        return f"<{' × '.join(f'{size} {axis}' for size, axis in zip(self.shape, self.axes, strict=True))}>"
