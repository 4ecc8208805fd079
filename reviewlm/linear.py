"""A linear layer that is only run, never trained, on batches of changing size."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from reviewlm.device import tuning

FEWEST, MULTIPLE = 128, 32  # rows that pay for a convolution; and oneDNN compiles one for each size, so few are used
SMALL_IMAGE = 20_480  # elements, up to which torch does not call oneDNN


class Linear:
    """Equals `linear(hidden, weight, bias)`, for hidden (B, H).

    As a 1 x 1 convolution, the product runs in oneDNN, which is faster than MKL on AMD processors.
    """

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self.weight, self.bias = weight.contiguous(), bias

    def __call__(self, hidden: Tensor) -> Tensor:
        rows = len(hidden)
        if rows < FEWEST or not tuning(hidden.device).linear_by_convolution:
            return F.linear(hidden, self.weight, self.bias)
        at_least = min(SMALL_IMAGE // hidden.shape[1] + 1, 2 * FEWEST)
        padded = F.pad(hidden, (0, 0, 0, MULTIPLE * math.ceil(max(rows, at_least) / MULTIPLE) - rows))
        image = padded[None, None].permute(0, 3, 1, 2)  # (1, H, 1, B), channels last
        return torch.conv2d(image, self.weight[:, :, None, None], self.bias)[0, :, 0].T[:rows].contiguous()


def packed(weight: Tensor, bias: Tensor | None) -> Callable[[Tensor], Tensor]:
    """Equals `linear` in bfloat16 on a CPU, where oneDNN would otherwise lay the weights out anew for every batch."""
    laid_out = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), 2 * FEWEST)
    return lambda x: torch.ops.mkldnn._linear_pointwise(x, laid_out, bias, "none", [], "")


def speed_up(model: nn.Module) -> None:
    """Run a pretrained model's dense layers as `Linear` or `packed`. It can then be neither trained nor moved."""
    for layer in model.modules():
        if (kind := type(layer).__name__) in ("Linear", "Conv1D"):  # the second is GPT-2's, which is transposed
            weight, bias = (getattr(layer, part) for part in ("weight", "bias"))
            weight = weight.detach() if kind == "Linear" else weight.detach().T
            tuned = tuning(weight.device)
            if weight.dtype in (torch.float32, tuned.training_products) and tuned.linear_by_convolution:
                linear = (Linear if weight.dtype == torch.float32 else packed)(weight, bias)
                layer.forward = lambda x, linear=linear: linear(x.reshape(-1, x.shape[-1])).view(*x.shape[:-1], -1)
