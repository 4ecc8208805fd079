"""The softmax layer's loss, computed without ever holding all the logits."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional as F

from reviewlm.hardware.device import ALIGNED, narrowed, tuning
from reviewlm.hardware.linear import Linear

IMPOSSIBLE = -1e9  # a logit


def summed_loss(hidden: Tensor, weight: Tensor, bias: Tensor, targets: Tensor) -> Tensor:
    """Equals `cross_entropy(linear(hidden, weight, bias), targets, reduction="sum")`, for hidden (N, H)."""
    if torch.is_grad_enabled():
        return _LossWithGradient.apply(hidden, weight, bias, targets, _rows_at_once(len(hidden), weight))
    return -target_log_probabilities(hidden, weight, bias, targets).sum()


def target_log_probabilities(hidden: Tensor, weight: Tensor, bias: Tensor, targets: Tensor) -> Tensor:
    """The terms (N,) of that loss, negated. If a gradient is wanted, autograd does hold all the probabilities."""
    rows, extra = _rows_at_once(max(len(hidden), 1), weight), -len(bias) % ALIGNED  # a few words that have no chance
    logits = Linear(F.pad(weight, (0, 0, 0, extra)), F.pad(bias, (0, extra), value=IMPOSSIBLE))
    chunks = zip(hidden.split(rows), targets.split(rows), strict=True)
    return -torch.cat([F.cross_entropy(logits(h), target, reduction="none") for h, target in chunks])


def _rows_at_once(words: int, weight: Tensor) -> int:
    """Every chunk reads all the weights. To pay for that, a wide layer gets larger chunks, and all are of like size."""
    most = max(tuning(weight.device).logits_at_once // len(weight), 3 * weight.shape[1] // 2)
    return 16 * math.ceil(words / math.ceil(words / most) / 16)


class _LossWithGradient(torch.autograd.Function):
    """Takes each chunk's gradient in the forward pass, while its probabilities are in the cache.

    A chunk is three matrix products and one softmax, all in one buffer. The bias is one more row of the weights.
    The gradients are taken transposed: a product is much faster when the rows of its result are the long side.
    """

    @staticmethod
    def forward(ctx: Any, hidden: Tensor, weight: Tensor, bias: Tensor, targets: Tensor, rows: int) -> Tensor:
        exact, tuned = hidden.dtype, tuning(hidden.device)
        narrow = narrowed(weight)
        (words, size), layer = weight.shape, weight
        hidden = F.pad(hidden, (0, 8 - size % 8), value=1).to(narrow)  # (N, H + 1), or a little more
        weight = hidden.new_zeros(hidden.shape[1], words + -words % ALIGNED)  # transposed, with a few more words
        weight[:size, :words], weight[size, :words], weight[size, words:] = layer.T, bias, IMPOSSIBLE
        d_weight = torch.zeros_like(weight, dtype=exact)
        if tuned.gradient_by_word:
            d_weight = d_weight.view(weight.shape[::-1]).T
        buffer = hidden.new_empty(min(rows, len(hidden)), weight.shape[1])
        d_hidden, likelihoods = [], []
        for h, target in zip(hidden.split(rows), targets[:, None].split(rows), strict=True):
            logits = torch.mm(h, weight, out=buffer[: len(h)]).to(exact)
            probabilities = torch.softmax(logits, 1, out=logits)
            likelihoods.append(probabilities.gather(1, target))
            d_logits = probabilities.scatter_(1, target, likelihoods[-1] - 1).to(narrow)
            d_hidden.append((weight[:size] @ d_logits.T).T)
            if narrow == exact:
                d_weight.addmm_(h.T, d_logits)
            else:
                d_weight += h.T @ d_logits
        ctx.save_for_backward(torch.cat(d_hidden).to(exact), d_weight[:size, :words].T, d_weight[size, :words])
        # A probability too small for a float counts as the smallest one. The gradient is exact even then.
        return -torch.cat(likelihoods).clamp_(min=torch.finfo(exact).tiny).log_().sum()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_loss: Tensor) -> tuple[Tensor | None, ...]:
        return *(d_loss * gradient for gradient in ctx.saved_tensors), None, None
