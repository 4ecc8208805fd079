"""The softmax layer's logits, for a batch that shrinks from word to word."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from reviewlm.device import tuning

FEWEST, MULTIPLE = 128, 32  # rows that pay for a convolution; and oneDNN compiles one for each size, so few are used
SMALL_IMAGE = 20_480  # elements, up to which torch does not call oneDNN


class Logits:
    """Equals `linear(hidden, weight, bias)`, for hidden (B, H).

    As a 1 x 1 convolution, the product runs in oneDNN, which is faster than MKL on AMD processors.
    """

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self.weight, self.bias = weight.contiguous(), bias

    def __call__(self, hidden: Tensor) -> Tensor:
        rows = len(hidden)
        if rows < FEWEST or not tuning(hidden.device).logits_by_convolution:
            return F.linear(hidden, self.weight, self.bias)
        at_least = min(SMALL_IMAGE // hidden.shape[1] + 1, 2 * FEWEST)
        padded = F.pad(hidden, (0, 0, 0, MULTIPLE * math.ceil(max(rows, at_least) / MULTIPLE) - rows))
        image = padded[None, None].permute(0, 3, 1, 2)  # (1, H, 1, B), channels last
        return torch.conv2d(image, self.weight[:, :, None, None], self.bias)[0, :, 0].T[:rows].contiguous()
