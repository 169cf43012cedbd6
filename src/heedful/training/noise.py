"""Replacing a few input tokens at random, so that a text that is read many times is not learnt by heart."""

import numpy as np
import torch
from torch import Tensor, nn

from heedful.blocks.context import Context
from heedful.blocks.inputs import Inputs
from heedful.blocks.layout import Integers


class NoisyInputs(Inputs):
    """While it learns, a share of the tokens read are others from the same batch. What is to be predicted stays."""

    share = 0.0

    def embed(self, ids: Integers, context: Context) -> Tensor:
        if self.training and self.share:
            others = ids[torch.randint(len(ids), ids.shape).numpy()]
            ids = np.where(torch.rand(ids.shape).numpy() < self.share, others, ids)
        return super().embed(ids, context)


def add_noise(network: nn.Module) -> list[NoisyInputs]:
    """Changes the network's inputs in place, and returns them so that their `share` can be set."""
    for module in network.modules():
        if type(module) is Inputs:
            module.__class__ = NoisyInputs
    return [module for module in network.modules() if isinstance(module, NoisyInputs)]
