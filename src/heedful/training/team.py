"""The processes that share a run under torchrun. A run on its own is a team of one."""

import atexit
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.futures import Future

from heedful.blocks.layout import Integers
from heedful.errors import HeedfulError
from heedful.kernels.threads import usable_cores
from heedful.networks.building import Network
from heedful.tasks.objective import Objective

T = TypeVar("T")


class TeamBrokenError(HeedfulError):
    """Another process has gone."""


@dataclass(frozen=True)
class Team:
    """All processes hold the same weights and take the same decisions. The leader alone prints and writes."""

    rank: int = 0
    size: int = 1

    @classmethod
    def join(cls, device: torch.device) -> Self:
        if launched_size() == 1:
            return cls()
        if device.type == "cuda":
            if device.index is not None or (own := int(os.environ["LOCAL_RANK"])) >= torch.cuda.device_count():
                raise HeedfulError("Under torchrun each process takes a GPU of its own: start one for each GPU.")
            torch.cuda.set_device(own)
        if not dist.is_initialized():
            # After a restart, torchrun's store still holds the addresses of the dead, so each start has its own keys.
            store, rank, size = next(dist.rendezvous("env://"))
            store = dist.PrefixStore(f"heedful/{size}/{(store.add(f'heedful/{size}', 1) - 1) // size}", store)
            backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
            dist.init_process_group(backend, store=store, rank=rank, world_size=size)
            atexit.register(dist.destroy_process_group)
        return cls(dist.get_rank(), dist.get_world_size())

    @property
    def leads(self) -> bool:
        return self.rank == 0

    @property
    def restarted(self) -> bool:
        """Whether torchrun has started the processes again after a failure, which only one machine may know."""
        return self.total(int(os.environ.get("TORCHELASTIC_RESTART_COUNT", 0)))[0] > 0

    @property
    def threads(self) -> int | None:
        """This process's share of its machine's cores. Unless told a number, torchrun would allow each only one."""
        if self.size == 1 or os.environ.get("OMP_NUM_THREADS", "1") != "1":
            return None
        cores = min(usable_cores(), torch.cpu.get_capabilities().get("num_physical_cores") or usable_cores())
        return max(cores // int(os.environ["LOCAL_WORLD_SIZE"]), 1)

    def total(self, *values: float) -> list[float]:
        """Each value summed over the processes."""
        if self.size == 1:
            return list(values)
        with _contact():
            dist.all_reduce(sums := torch.tensor(values, dtype=torch.float64))
        return sums.tolist()

    def leaders(self, work: Callable[[], T]) -> T:
        """The leader does the work, and all get its result."""
        result: list[Any] = [work() if self.leads else None]
        if self.size > 1:
            with _contact():
                dist.broadcast_object_list(result, src=0, device=torch.device("cpu"))
        return result[0]

    def spread(self, tensors: Iterable[Tensor]) -> None:
        """Give these tensors the values that the leader's have."""
        with _contact():
            for tensor in tensors if self.size > 1 else ():
                dist.broadcast(tensor, src=0)

    def differentiator(self, objective: Objective, network: Network) -> Callable[[Integers], float]:
        """The function leaves a whole batch's gradients in the network, and returns this process's part of the loss."""
        loss_of: Callable[[Integers], Tensor] = _Loss(objective, network)
        if self.size > 1:
            loss_of = nn.parallel.DistributedDataParallel(loss_of, init_sync=False, find_unused_parameters=True)
            loss_of.register_comm_hook(None, _sum_in_float32)
        counts = objective.counts

        def differentiate(rows: Integers) -> float:
            own = rows[self.rank :: self.size]
            share = counts[own].sum() / max(int(counts[rows].sum()), 1)
            with _contact():
                loss = loss_of(own if len(own) else rows[:1])  # with no rows, a process still takes part in the sum
                (loss := loss * share).backward()
            return loss.item()

        return differentiate


def launched_size() -> int:
    return int(os.environ["WORLD_SIZE"]) if "TORCHELASTIC_RUN_ID" in os.environ else 1


class _Loss(nn.Module):
    """An objective uses a network's head apart from the network, and DDP must see both uses in one call."""

    def __init__(self, objective: Objective, network: Network) -> None:
        super().__init__()
        self.objective, self.network = objective, network
        # Some networks leave parameters unused. DDP must be told to look for them, and complains if it finds none.
        self.unused = nn.Parameter(next(network.parameters()).new_zeros(1))

    def forward(self, rows: Integers) -> Tensor:
        return self.objective.loss(self.network, rows)


def _sum_in_float32(state: None, bucket: dist.GradBucket) -> Future[Tensor]:
    """In bfloat16, every process would add a rounding error of its own."""
    summing = dist.all_reduce(bucket.buffer().float(), async_op=True)
    return summing.get_future().then(lambda done: bucket.buffer().copy_(done.value()[0]))


@contextmanager
def _contact() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not re.search("gloo|NCCL", str(error)):  # they have no exception class of their own
            raise
        raise TeamBrokenError("Another process of this run has stopped, so this one stops too.") from error
