"""One short comparison of an int8 copy with its float original, for checkpoints whose outliers we have never seen."""

import math
from collections.abc import Sequence

import torch

from heedful.blocks.tokens import Tokens
from heedful.checkpoints.checkpoint import Checkpoint, Decoding
from heedful.inference.request import Request
from heedful.inference.scheduler import decode
from heedful.networks.building import Network
from heedful.networks.writer import Writer

MOST_DIVERGENCE = 0.01  # nats per token
MOST_SCORE_ERROR = 0.05  # of the scores' own spread; about where one label in a hundred starts to change
# What a paired copy may lose. Other text has shown up to 1.4 times the divergence, and more labels have closer calls.
PAIRED_DIVERGENCE, PAIRED_ERROR_PER_BIT = 0.005, 0.02
WRITTEN_TOKENS = 16

TEXTS = (
    "Raghav goes to school in Delhi, and his sister Meera works for the Reserve Bank in Mumbai.",
    "The council voted on Tuesday to reopen the bridge, which has been closed since the flood of 2019.",
    "I was charged twice for the same order, and nobody has answered my emails. Can you refund it?",
    "It starts slowly, but the last half hour is funny, warm and beautifully acted.",
    "Two children in red coats are feeding the ducks beside a frozen pond.",
    "Water boils at a lower temperature on a mountain, because the air presses on it less.",
    '"Where did you leave the keys?" she asked. "On the kitchen table, I think."',
    "Shares in Siemens fell by 3.5% after Maria Keller told reporters in Berlin that she would resign.",
    "Heat the oil in a wide pan, add the onions, and stir until they turn golden.",
    "what a waste of an evening, the train was late again and it never stopped raining",
    "To install the package, open a terminal and run the command below.",
    "Brazil beat Norway 2-1 on Saturday and will meet Japan in the final.",
)

Sequences = Sequence[Sequence[int]]


@torch.no_grad()
def find_fault(checkpoint: Checkpoint, copy: Network, paired: bool = False) -> str | None:
    """How `copy` strays too far from the checkpoint's float network, if it does."""
    network, inputs = checkpoint.network, sample_inputs(checkpoint, copy, TEXTS)
    if not isinstance(network, Writer):
        error = score_error(network, copy, *inputs)
        most = PAIRED_ERROR_PER_BIT / math.log2(max(network.config.labels, 2)) if paired else MOST_SCORE_ERROR
        return None if error <= most else f"its scores are off by {error:.0%}"
    assert isinstance(copy, Writer)
    divergence, most = mean_divergence(network, copy, *inputs), PAIRED_DIVERGENCE if paired else MOST_DIVERGENCE
    return None if divergence <= most else f"its predictions diverge by {divergence:.3f} nats a token"


def sample_inputs(checkpoint: Checkpoint, network: Network, texts: Sequence[str]) -> list[Sequences]:
    """The rows of each argument of a pass over `texts`. We have no translations, so a translator is fed its own."""
    config = network.config
    rows = [row[: config.input_limit - 1] for row in checkpoint.tokenizer.encode(texts)]
    if not isinstance(network, Writer):
        return [rows]
    if config.encoder is None:
        return [[[*config.before, *row] for row in rows]]
    # Left to itself, BART repeats the token that opens a text, in a loop that the least error breaks.
    opening, banned = (config.start, *config.before), (*checkpoint.decoding.banned, *config.before)
    greedy = Decoding(temperature=0, max_tokens=WRITTEN_TOKENS, banned=banned)
    outputs = decode(network, [Request(greedy, opening, row) for row in rows])
    return [[[*opening, *output.tokens][: config.output_limit] for output in outputs], rows]


def mean_divergence(network: Writer, copy: Writer, targets: Sequences, sources: Sequences | None = None) -> float:
    """The KL divergence of the next token, averaged over every position of the targets."""
    inputs = Tokens.of(targets), None if sources is None else Tokens.of(sources)
    exact, rounded = (model.head(model(*inputs)).log_softmax(-1) for model in (network, copy))
    return float((exact.exp() * (exact - rounded)).sum(-1).mean())


def score_error(network: Network, copy: Network, rows: Sequences) -> float:
    """The error in label scores, or a bare encoder's states, relative to their spread; or a lone score's size."""
    outputs = (model(Tokens.of(rows)) for model in (network, copy))
    scores = (output.states if network.config.kind == "encoder" else output for output in outputs)
    exact, rounded = (part - part.mean(-1, keepdim=True) if part.shape[1] > 1 else part for part in scores)
    return float((exact - rounded).norm() / exact.norm())
