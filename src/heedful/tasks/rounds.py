"""Work that needs the decoder several times, and leaves it to its caller how the requests are run."""

from collections.abc import Generator, Sequence
from itertools import islice
from typing import Any, TypeVar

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


def together(jobs: Sequence[Rounds[Result]]) -> Rounds[list[Result]]:
    """Several jobs side by side, so that each round fills the decoder's batch."""
    results: dict[int, Result] = {}
    replies: dict[int, Any] = dict.fromkeys(range(len(jobs)))
    while True:
        asked = {}
        for index, reply in replies.items():
            try:
                asked[index] = jobs[index].send(reply)
            except StopIteration as end:
                results[index] = end.value
        if not asked:
            return [results[index] for index in range(len(jobs))]
        outputs = iter((yield [request for requests in asked.values() for request in requests]))
        replies = {index: list(islice(outputs, len(requests))) for index, requests in asked.items()}
