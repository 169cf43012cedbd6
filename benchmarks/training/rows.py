"""What is trained, on which files, and what it should reach."""

from dataclasses import dataclass
from pathlib import Path

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_SHARE_OF_TRAINER = 1 / 3


@dataclass(frozen=True)
class Schedule:
    """Trainer's settings."""

    epochs: int
    learning_rate: float
    batch: int = 32


@dataclass(frozen=True)
class Corpus:
    """Files are patterns under the data folder. Without `test`, the last tenth of the text is held out."""

    task: str
    metric: str  # a key of `heedful eval --json`
    train: tuple[str, ...]
    valid: tuple[str, ...] = ()
    test: tuple[str, ...] = ()
    languages: str | None = None


@dataclass(frozen=True)
class Row:
    corpus: Corpus
    base: str | None = None
    seconds: float | None = None  # None: a share of Trainer's time, to reach Trainer's score
    target: float | None = None
    trainer: Schedule | None = None
    frozen_peer: bool = False  # logistic regression on the base's sentence vectors

    def budget(self, trainer_seconds: float | None) -> float:
        return self.seconds or _SHARE_OF_TRAINER * trainer_seconds


def files(data: Path, patterns: tuple[str, ...]) -> list[Path]:
    found = [sorted(data.glob(pattern)) for pattern in patterns]
    if not all(found):
        raise FileNotFoundError(f"there is no {data / patterns[found.index([])]}")
    return [path for paths in found for path in paths]


def _tagged(folder: str) -> Corpus:
    return Corpus("tag", "f1", *((f"ner/{folder}/{part}.conll*",) for part in ("train", "valid", "test")))


_MULTI30K = Corpus(
    "translate", "bleu", *((f"multi30k/{part}.en*", f"multi30k/{part}.de*") for part in ("train", "valid", "test"))
)
_HINDI = Corpus("translate", "chrf++", ("en-hi/train-*",), ("en-hi/valid.tsv",), ("en-hi/test.tsv",), "en,hi")
_SHAKESPEARE = Corpus("generate", "bits_per_byte", ("shakespeare/input.txt",))
_BANKING = Corpus("classify", "accuracy", ("banking77/train.csv",), test=("banking77/test.csv",))

ROWS = {
    "multi30k-2m": Row(_MULTI30K, None, 120, 36),
    "multi30k-10m": Row(_MULTI30K, None, 600, 39.5, Schedule(8, 1e-3, 96)),
    "hindi-10m": Row(_HINDI, None, 600, 32),
    "hindi-from-10m": Row(_HINDI, MULTILINGUAL, 600, 39),
    "hindi-from-1h": Row(_HINDI, MULTILINGUAL, 3600, 45),
    "shakespeare-15s": Row(_SHAKESPEARE, None, 15, 2.45),
    "shakespeare-5m": Row(_SHAKESPEARE, None, 300, 2.12),
    "banking77-15s": Row(_BANKING, MINILM, 15, 0.93, frozen_peer=True),
    "banking77-60s": Row(_BANKING, MINILM, 60, 0.937, Schedule(5, 2e-4)),
    "btc": Row(_tagged("btc"), MINILM, trainer=Schedule(3, 2e-4)),
    "hiner": Row(_tagged("hiner"), MULTILINGUAL, trainer=Schedule(3, 2e-4)),
}
