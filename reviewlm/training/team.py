"""The processes that `torchrun` started. Without it, the team is this process alone."""

from typing import TypeVar

import numpy as np
from torch import Tensor
from torch import distributed as dist

Items = TypeVar("Items", list, np.ndarray)


def rank() -> int:
    return dist.get_rank() if together() else 0


def size() -> int:
    return dist.get_world_size() if together() else 1


def together() -> bool:
    return dist.is_available() and dist.is_initialized()


def share(items: Items) -> Items:
    """This process's part of a list or an array that every process has."""
    return items[rank() :: size()]


def total(value: Tensor) -> float:
    """The sum of every process's `value`."""
    if together():
        dist.all_reduce(value)
    return value.item()
