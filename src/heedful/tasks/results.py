"""What predictions return. The fields are the keys of the command line's JSON."""

from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Generation:
    text: str = ""  # the continuation alone
    tokens: int = 0
    finish_reason: str | None = None  # "stop" (an end token or a stop string) or "length"
    flags: list[str] = field(default_factory=list)  # such as that the prompt outran the context


@dataclass(frozen=True, slots=True)
class Translation:
    text: str = ""
    flags: list[str] = field(default_factory=list)  # what is doubtful about it


@dataclass(frozen=True, slots=True)
class Classification:
    label: str | None = None
    score: float | None = None
    scores: dict[str, float] = field(default_factory=dict)

    @property
    def labels(self) -> list[str] | None:
        return None


@dataclass(frozen=True, slots=True)
class MultiClassification(Classification):
    """From a model that may give several labels to a text."""

    labels: list[str] = field(default_factory=list)  # those past their thresholds, the likeliest first


@dataclass(frozen=True, slots=True)
class Span:
    text: str  # input[start:end]
    label: str
    start: int
    end: int
    score: float


@dataclass(frozen=True, slots=True)
class Tagging:
    entities: list[Span] = field(default_factory=list)
    words: list[Span] = field(default_factory=list)
