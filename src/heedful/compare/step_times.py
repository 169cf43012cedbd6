"""What a training step costs when the same number of tokens comes as many short rows or as a few long ones."""

import time
from dataclasses import replace

import numpy as np
import torch

from heedful.blocks.layout import Layout
from heedful.blocks.tokens import Tokens
from heedful.networks.building import Network, build
from heedful.networks.config import NetworkConfig
from heedful.training.fused.swapping import fuse
from heedful.training.machine import reused_memory

TOKENS, LENGTHS = 1024, (8, 32, 128, 512)
_REPEATS = 3

StepTimes = dict[str, dict[str, float]]  # milliseconds, by the number of threads and then by length


def step_times(config: NetworkConfig, dtype: torch.dtype, device: torch.device) -> StepTimes:
    """The quickest of a few forward and backward passes up to the final states, on one thread and on all."""
    stacks = {"encoder": config.encoder, "decoder": config.decoder}
    roomy = {name: replace(stack, context=4 * max(LENGTHS)) for name, stack in stacks.items() if stack}
    network, threads = fuse(build(replace(config, **roomy)).to(device, dtype)), torch.get_num_threads()  # type: ignore[arg-type]
    times = {}
    try:
        with reused_memory():
            for count in sorted({1, threads}):
                torch.set_num_threads(count)
                times[str(count)] = {str(n): min(_step(network, n) for _ in range(_REPEATS)) for n in LENGTHS}
    finally:
        torch.set_num_threads(threads)
    return times


def _step(network: Network, length: int) -> float:
    tokens = Tokens(np.arange(TOKENS) % 256, Layout.of([length] * (TOKENS // length)))
    config, began = network.config, time.perf_counter()
    translates = config.kind == "prefix-decoder" or (config.encoder and config.decoder)
    (network(tokens, tokens) if translates else network(tokens)).float().square().mean().backward()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return 1000 * (time.perf_counter() - began)
