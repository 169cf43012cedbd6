"""The record of a run, which its model keeps."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class History:
    """How far a run has come."""

    steps: int = 0
    tokens: int = 0
    skipped_steps: int = 0
    done: float = 0.0  # the share of the budget
    seconds: float = 0.0  # in steps alone
    best_step: int | None = None
    validations: list[dict[str, Any]] = field(default_factory=list)
