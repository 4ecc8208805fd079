"""From the log-probabilities of the next word to a choice of words."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

BLOCK = 128  # columns that are searched, or summed, at a time


def likeliest(logits: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Equals `logits.topk(k)`, which is slow on a wide row.

    Cut the words into blocks. The k best words lie in the k blocks with the highest maxima, or among those left over.
    """
    size = BLOCK if k < 32 else BLOCK // 4
    if (blocks := logits.shape[1] // size) < 2 * max(k, 4):
        return logits.topk(k)
    whole, rest = logits[:, : blocks * size].unflatten(1, (blocks, size)), logits[:, blocks * size :]
    best = whole.amax(2).topk(k, sorted=False).indices  # (B, k)
    rows = torch.arange(len(logits), device=logits.device)[:, None]
    values, places = torch.cat([whole[rows, best].flatten(1), rest], 1).topk(k)
    return values, F.pad(best, (0, 1), value=blocks).gather(1, places // size) * size + places % size


def pick(logits: Tensor, draws: Tensor, *, top_k: int = 0, top_p: float = 1, temperature: float = 1) -> Tensor:
    """One id per row of logits (B, V). The temperature applies first, then `top_k` unless it is 0, then `top_p`.

    It is the word at which the cumulative probability reaches the row's draw, a uniform number in (0, 1].
    """
    ids = None
    if 0 < top_k < logits.shape[1]:
        logits, ids = likeliest(logits, top_k)
    if temperature != 1:  # shifted first, so that a temperature near zero cannot overflow
        logits = (logits - logits.amax(1, keepdim=True)).div_(max(temperature, 1e-6))
    probabilities = torch.softmax(logits, 1)
    if top_p < 1:
        probabilities *= probabilities >= _least_in_nucleus(probabilities, top_p)
    choice = reached(probabilities, draws[:, None])
    return (choice if ids is None else ids.gather(1, choice)).squeeze(1)


def reached(weights: Tensor, shares: Tensor) -> Tensor:
    """The column (B, 1) at which each row's running sum reaches a share of its total.

    A running sum takes one number at a time. So in a wide row, find the block of columns first, and then look inside.
    """
    blocks = weights.shape[1] // BLOCK
    if blocks < 8:
        cumulative = weights.cumsum(1)
        return torch.searchsorted(cumulative, shares * cumulative[:, -1:])
    whole, rest = weights[:, : blocks * BLOCK].unflatten(1, (blocks, BLOCK)), weights[:, blocks * BLOCK :]
    edges = F.pad(torch.cat([whole.sum(2), rest.sum(1, keepdim=True)], 1).cumsum(1), (1, 0))
    goal = shares * edges[:, -1:]
    after = torch.searchsorted(edges, goal)
    low, high = edges.gather(1, after - 1), edges.gather(1, after)
    columns = (after - 1) * BLOCK + torch.arange(BLOCK, device=weights.device)
    inside = weights.gather(1, columns.clamp(max=weights.shape[1] - 1)) * (columns < weights.shape[1])
    return columns.gather(1, reached(inside, (goal - low) / (high - low)))


def _least_in_nucleus(probabilities: Tensor, top_p: float) -> Tensor:
    """The smallest probability (B, 1) among the fewest words that together have `top_p`."""
    on_cpu = probabilities.device.type == "cpu"  # where NumPy sorts many times faster
    rising = torch.from_numpy(np.sort(probabilities.numpy())) if on_cpu else probabilities.sort().values
    tail = rising.cumsum(1)
    left_out = torch.searchsorted(tail, (1 - top_p) * tail[:, -1:], right=True)
    return rising.gather(1, left_out.clamp_(max=rising.shape[1] - 1))
