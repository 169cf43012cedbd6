"""One short comparison of an int8 copy with its float original, for checkpoints whose outliers we have never seen."""

from collections.abc import Sequence

import torch

from heedful.blocks.layout import Tokens
from heedful.checkpoints.checkpoint import Checkpoint, Decoding
from heedful.inference.request import Request
from heedful.inference.scheduler import decode
from heedful.networks.building import Network
from heedful.networks.writer import Writer

MOST_DIVERGENCE = 0.01  # nats per token
MOST_SCORE_ERROR = 0.05  # of the scores' own spread; about where one label in a hundred starts to change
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


@torch.no_grad()
def find_fault(checkpoint: Checkpoint, copy: Network) -> str | None:
    """How `copy` strays too far from the checkpoint's float network, if it does."""
    network, config = checkpoint.network, checkpoint.network.config
    rows = [row[: config.input_limit - 1] for row in checkpoint.tokenizer.encode(TEXTS)]
    if not isinstance(network, Writer):
        error = score_error(network, copy, rows)
        return None if error <= MOST_SCORE_ERROR else f"its scores are off by {error:.0%}"
    assert isinstance(copy, Writer)
    if config.encoder is None:
        divergence = mean_divergence(network, copy, [[*config.before, *row] for row in rows])
    else:  # we have no translations for it, so it is fed its own
        # Left to itself, BART repeats the token that opens a text, in a loop that the least error breaks.
        opening, banned = (config.start, *config.before), (*checkpoint.decoding.banned, *config.before)
        greedy = Decoding(temperature=0, max_tokens=WRITTEN_TOKENS, banned=banned)
        outputs = decode(copy, [Request(greedy, opening, row) for row in rows])
        targets = [[*opening, *output.tokens][: config.output_limit] for output in outputs]
        divergence = mean_divergence(network, copy, targets, rows)
    return None if divergence <= MOST_DIVERGENCE else f"its predictions diverge by {divergence:.3f} nats a token"


def mean_divergence(
    network: Writer, copy: Writer, targets: Sequence[Sequence[int]], sources: Sequence[Sequence[int]] | None = None
) -> float:
    """The KL divergence of the next token, averaged over every position of the targets."""
    inputs = Tokens.of(targets), None if sources is None else Tokens.of(sources)
    exact, rounded = (model.head(model(*inputs)).log_softmax(-1) for model in (network, copy))
    return float((exact.exp() * (exact - rounded)).sum(-1).mean())


def score_error(network: Network, copy: Network, rows: Sequence[Sequence[int]]) -> float:
    """The error in label scores, or a bare encoder's states, relative to their size."""
    outputs = (model(Tokens.of(rows)) for model in (network, copy))
    scores = (output.states if network.config.kind == "encoder" else output for output in outputs)
    exact, rounded = (part - part.mean(-1, keepdim=True) for part in scores)
    return float((exact - rounded).norm() / exact.norm())
