"""A model in memory, wherever it came from."""

from dataclasses import dataclass, field
from typing import Any

from heedful.networks.building import Network
from heedful.text.tokenizer import Tokenizer


@dataclass(frozen=True)
class Decoding:
    """How a model writes, or chooses tags, when the user does not say."""

    beam: int = 1
    temperature: float = 0.8
    top_k: int = 40  # 0 for no limit
    top_p: float = 1.0
    max_tokens: int | None = None
    min_tokens: int = 0
    length_penalty: float = 1.0  # a finished beam's log-probability is divided by its length to this power
    early_stopping: bool = False  # stop as soon as `beam` outputs have finished
    beam_margin: float = 0.0  # drop a beam whose log-probability is this far behind the best; 0 keeps all
    no_repeat_ngram: int = 0
    repetition_penalty: float = 1.0
    forced_first: int | None = None  # always the first token written
    forced_last: int | None = None  # written when the length limit is reached
    banned: tuple[int, ...] = ()
    prefix: str = ""  # put before every source sentence
    outside_penalty: float = 0.0  # a tagger takes this off the log-probability of "no entity" when it chooses tags


@dataclass(frozen=True)
class Checkpoint:
    task: str | None  # None for a pretrained encoder that has no head yet
    network: Network
    tokenizer: Tokenizer  # for the input
    target_tokenizer: Tokenizer  # for the output; usually the same object
    labels: tuple[str, ...] = ()
    languages: tuple[str, str] | None = None
    decoding: Decoding = Decoding()
    chat_template: str | None = None
    origin: dict[str, Any] = field(default_factory=dict)  # of a Hugging Face model: its family, and what export needs
    training: dict[str, Any] = field(default_factory=dict)  # how Heedful trained it; empty if it did not
    thresholds: tuple[float, ...] = ()  # if a text may have several labels, the least probability of each
