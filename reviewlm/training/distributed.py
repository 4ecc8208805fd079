"""The processes that `torchrun` started. Without it, there is this process alone.

With no dropout and no sampled softmax, they train the weights of one process, to within rounding.
"""

from typing import TypeVar

import numpy as np
from torch import Tensor
from torch import distributed as dist

Items = TypeVar("Items", list, np.ndarray)


def rank() -> int:
    return dist.get_rank() if is_initialized() else 0


def world_size() -> int:
    return dist.get_world_size() if is_initialized() else 1


def is_initialized() -> bool:
    return dist.is_available() and dist.is_initialized()


def shard(items: Items) -> Items:
    """This process's part of a list or an array that every process has."""
    return items[rank() :: world_size()]


def all_sum(value: Tensor) -> float:
    """The sum of every process's `value`."""
    if is_initialized():
        dist.all_reduce(value)
    return value.item()
