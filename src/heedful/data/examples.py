"""The examples that each task learns from, and the record of reading them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from heedful.data.spool import Spool
from heedful.errors import HeedfulError

TASKS = ("generate", "tag", "classify", "translate")
MAX_PROBLEMS = 1_000_000


@dataclass(frozen=True, slots=True)
class Document:
    """Running text to learn to continue, white space intact."""

    text: str


@dataclass(frozen=True, slots=True)
class Tagged:
    """A sentence with one tag for each word: IOB2, or bare labels such as CITY."""

    words: tuple[str, ...]
    tags: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Labelled:
    """A text and its class. Where texts may have several, one with none or with more than one has a sorted tuple."""

    text: str
    label: str | tuple[str, ...]

    @property
    def labels(self) -> tuple[str, ...]:
        return (self.label,) if isinstance(self.label, str) else self.label


@dataclass(frozen=True, slots=True)
class Pair:
    """A text and its translation."""

    source: str
    target: str
    corpus: int = field(default=0, compare=False, repr=False)  # the number of the file, or pair of files, it came from


Example = Document | Tagged | Labelled | Pair
E = TypeVar("E", bound=Example)


def is_multi_label(examples: Iterable[Labelled]) -> bool:
    return any(isinstance(example.label, tuple) for example in examples)


@dataclass(frozen=True, slots=True)
class Problem:
    """Why a row was left out. Lines count from 1."""

    file: str
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}: {self.message}"


@dataclass(frozen=True, slots=True)
class Columns:
    """The columns that the user chose, each by header or by number from 1. `label` may name several, as in `a,b`."""

    text: str | int | None = None
    label: str | int | Sequence[str | int] | None = None
    source: str | int | None = None
    target: str | int | None = None


@dataclass(slots=True)
class Dataset(Generic[E]):
    """What readers add to, a row at a time: the usable examples, and one problem for each row left out."""

    examples: Spool[E] = field(default_factory=Spool)
    problems: list[Problem] = field(default_factory=list)
    languages: tuple[str, str] | None = None
    # How the files were understood (which columns, which tag scheme), to show the user.
    notes: list[str] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)  # why it cannot be trained on; empty if it can
    sources: int = 0  # the files, or pairs of files, that have been read to their end

    def leave_out(self, file: str, line: int, reason: str) -> None:
        self.problems.append(Problem(file, line, reason))
        if len(self.problems) > MAX_PROBLEMS:
            raise HeedfulError(f"More than {MAX_PROBLEMS:,} rows cannot be used. The first: {self.problems[0]}.")

    def set_languages(self, name: str, languages: tuple[str, str]) -> None:
        if self.languages not in (None, languages):
            earlier = " to ".join(self.languages or ())
            raise HeedfulError(f"{name}: this is {' to '.join(languages)}, but the files before it are {earlier}.")
        self.languages = languages
