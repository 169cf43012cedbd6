"""Work that needs the decoder several times, and leaves it to its caller how the requests are run."""

from collections.abc import Generator
from typing import TypeVar

from heedful.checkpoints.checkpoint import Checkpoint
from heedful.inference.request import Output, Request
from heedful.inference.scheduler import decode
from heedful.networks.writer import Writer

Result = TypeVar("Result")
Rounds = Generator[list[Request], list[Output], Result]  # yields requests, and is sent their outputs in that order


def run_rounds(checkpoint: Checkpoint, rounds: Rounds[Result]) -> Result:
    network = checkpoint.network
    assert isinstance(network, Writer)
    try:
        requests = next(rounds)
        while True:
            requests = rounds.send(decode(network, requests))
    except StopIteration as end:
        return end.value
