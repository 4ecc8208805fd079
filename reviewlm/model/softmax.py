"""The softmax layer's loss, computed without ever holding all the logits."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

CHUNK = 256  # rows of logits at a time, few enough to stay in a processor's cache


def summed_loss(hidden: Tensor, layer: nn.Linear, targets: Tensor) -> Tensor:
    """Equals `cross_entropy(layer(hidden), targets, reduction="sum")` for hidden (N, H) and targets (N,)."""
    return _ChunkedLoss.apply(hidden, layer.weight, layer.bias, targets, torch.is_grad_enabled())


class _ChunkedLoss(torch.autograd.Function):
    """Takes each chunk's gradient in the forward pass, while its probabilities are at hand."""

    @staticmethod
    def forward(ctx: Any, hidden: Tensor, weight: Tensor, bias: Tensor, targets: Tensor, learn: bool) -> Tensor:
        loss = hidden.new_zeros(())
        d_hidden, d_weight, d_bias = torch.empty_like(hidden), torch.zeros_like(weight), torch.zeros_like(bias)
        chunks = zip(hidden.split(CHUNK), targets[:, None].split(CHUNK), d_hidden.split(CHUNK), strict=True)
        for h, target, d_h in chunks:
            log_probs = torch.addmm(bias, h, weight.T).log_softmax(1)  # (CHUNK, V)
            loss -= log_probs.gather(1, target).sum()
            if learn:
                d_logits = log_probs.exp_().scatter_add_(1, target, h.new_full(target.shape, -1))
                torch.mm(d_logits, weight, out=d_h)
                d_weight.addmm_(d_logits.T, h)
                d_bias += d_logits.sum(0)
        ctx.save_for_backward(d_hidden, d_weight, d_bias)
        return loss

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_loss: Tensor) -> tuple[Tensor | None, ...]:
        return *(d_loss * gradient for gradient in ctx.saved_tensors), None, None
