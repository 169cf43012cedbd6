"""The sizes and options of one stack of layers, with its input embeddings."""

from dataclasses import dataclass
from typing import Literal

ActivationName = Literal["relu", "gelu", "gelu_tanh", "silu", "sigmoid", "tanh"]
NormName = Literal["layer", "rms", "none"]
PositionsName = Literal["sinusoidal", "sinusoidal_halves", "learned", "rotary", "relative", "none"]


@dataclass(frozen=True)
class StackConfig:
    vocabulary: int
    width: int
    layers: int
    heads: int
    head_width: int
    hidden: int  # the MLP's inner width, or a recurrent state's
    context: int  # the longest sequence, in tokens
    shared_heads: int = 1  # how many query heads read one head of keys and values

    activation: ActivationName = "relu"
    gated: bool = False
    bias: bool = False
    dropout: float = 0.0

    norm: NormName = "layer"
    norm_weights: bool = False  # a learned gain, and for "layer" a shift
    norm_epsilon: float = 1e-5
    norm_first: bool = True  # before each sublayer and after the stack; otherwise after each residual sum
    qk_norm: bool = False
    scaled_scores: bool = True

    embedding_scale: float = 1.0
    embedding_norm: bool = False
    segments: int = 0  # rows of BERT's segment table; every token gets the first

    positions: PositionsName = "sinusoidal"
    first_position: int = 0  # the row of a learned table that position 0 reads
    rotary_base: float = 10_000.0
    relative_buckets: int = 32
    relative_distance: int = 128

    @property
    def kv_heads(self) -> int:
        return self.heads // self.shared_heads

    @property
    def score_scale(self) -> float:
        return self.head_width**-0.5 if self.scaled_scores else 1.0
