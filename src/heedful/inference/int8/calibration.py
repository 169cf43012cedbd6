"""What each matrix of a pretrained network usually reads, so that packing can take away what all tokens share."""

from functools import partial

import torch
from torch import Tensor, nn

from heedful.blocks.leaves import Linear
from heedful.blocks.readouts import VocabularyHead
from heedful.blocks.tokens import Tokens
from heedful.checkpoints.checkpoint import Checkpoint
from heedful.inference.int8.fidelity import sample_inputs
from heedful.kernels.matrices import Expectation
from heedful.networks.writer import Writer

DOUBT = 0.6  # of the usual variance, which is added to every feature's: other text wakes other features
HEAVIEST = 4.0  # times the usual token's energy

TEXTS = (  # none is among those that check the result
    "Lena Okafor joined Toyota in March 2011, and now runs its plant near Cape Town with about 4,000 workers.",
    "I would not go back: the room was cold, the staff were rude, and breakfast cost $25.",
    "thanks so much!! we had a great time, see you all next week :)",
    "A man on a bicycle waits at the corner while an old woman crosses the street with her dog.",
    "How do I change the PIN on my card if I have forgotten it?",
    "Cells divide more slowly in the cold (see Table 2), although the reason is not yet known.",
    "He said nothing for a while; then he stood up, put on his hat, and walked out into the night.",
    "Hi Tom, please find the draft contract attached. Could you call me before Friday's meeting?",
    "The United Nations warned that talks between Sudan and Egypt might fail, Reuters reported.",
    "a clever , moving film that never quite knows when to stop .",
    "Plants take in carbon dioxide through their leaves and use sunlight to turn it into sugar.",
    "for name in sorted(files):\n    print(name, len(name))",
    "Die Stadt baut im Sommer eine neue Schule.",
    "Mañana vamos a comer con mis padres.",
    "आज मौसम अच्छा है।",
    "我们明天见。",
)


@torch.no_grad()
def measure_inputs(checkpoint: Checkpoint) -> dict[str, Expectation]:
    """By the name of each linear layer and vocabulary head, from one float pass over a few sentences."""
    network, inputs = checkpoint.network, sample_inputs(checkpoint, checkpoint.network, TEXTS)
    measured: dict[str, Expectation] = {}

    def note(name: str, _: nn.Module, arguments: tuple[Tensor]) -> None:
        measured[name] = _expectation(arguments[0])

    matrices = {name: module for name, module in network.named_modules() if isinstance(module, Linear | VocabularyHead)}
    hooks = [module.register_forward_pre_hook(partial(note, name)) for name, module in matrices.items()]
    try:
        states = network(*map(Tokens.of, inputs))
        if isinstance(network, Writer):
            network.head(states)
    finally:
        for hook in hooks:
            hook.remove()
    return measured


def _expectation(x: Tensor) -> Expectation:
    """A token that attention rests on may be a hundred times the size of the rest, and counts for less."""
    energies = x.square().sum(1, keepdim=True) + 1e-20
    weights = (HEAVIEST * energies.median() / energies).clamp(max=1)
    weights /= weights.sum()
    mean = (weights * x).sum(0)
    variances = (weights * (x - mean).square()).sum(0)
    return Expectation(mean, (variances + DOUBT * variances.median()).sqrt())
