"""The processes that `torchrun` starts. Without it there is one, and nothing is exchanged."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import distributed

Item = TypeVar("Item")
Result = TypeVar("Result")

LONGEST_WAIT = timedelta(hours=6)  # One process may have more scans left to prepare than the others.


def rank() -> int:
    return int(os.environ.get("RANK", 0))


def count() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


def is_first() -> bool:
    """The first process alone writes the model folder."""
    return rank() == 0


def own_device(device: torch.device) -> torch.device:
    return torch.device("cuda", int(os.environ["LOCAL_RANK"])) if device.type == "cuda" and count() > 1 else device


@contextmanager
def joined(device: torch.device) -> Iterator[None]:
    if count() == 1:
        yield
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=LONGEST_WAIT)
    try:
        yield
    finally:
        distributed.destroy_process_group()


def share(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Each process does its part, and all get every result, in the items' order."""
    parts: list[Any] = [[work(item) for item in items[rank() :: count()]]] * count()
    if count() > 1:
        distributed.all_gather_object(parts, parts[rank()])
    return [parts[index % count()][index // count()] for index in range(len(items))]


def mean(values: list[float], device: torch.device) -> list[float]:
    """All processes get the very same numbers, so they all stop and validate at the same step."""
    if count() == 1:
        return values
    total = torch.tensor(values, dtype=torch.float64, device=device)
    distributed.all_reduce(total)
    return (total / count()).tolist()


def follow_first(network: torch.nn.Module) -> None:
    """Weights are the same everywhere, but each process has moved its batch norms' statistics since the last step."""
    if count() > 1:
        for buffer in network.buffers():
            distributed.broadcast(buffer, 0)
