"""Weight averaging."""

from collections.abc import Sequence

import torch
from torch import Tensor

RECENCY = 9  # the average rests mostly on the last ninth of the updates so far


class Average:
    """A running mean of the `weights` with polynomial decay (Shamir and Zhang, 2013), which needs no schedule."""

    def __init__(self, weights: Sequence[Tensor]) -> None:
        self._weights, self.aside = weights, [tensor.detach().clone() for tensor in weights]

    @torch.no_grad()
    def update(self, updates: int) -> None:
        """After so many, counting this one."""
        for mean, tensor in zip(self.aside, self._weights, strict=True):
            mean.lerp_(tensor, RECENCY / (updates + RECENCY - 1))

    @torch.no_grad()
    def swap(self) -> None:
        """Give the model the mean and put its own weights aside, or the other way round."""
        for place, tensor in enumerate(self._weights):
            other, self.aside[place] = self.aside[place], tensor.detach().clone()
            tensor.copy_(other)
