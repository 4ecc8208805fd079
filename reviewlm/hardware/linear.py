"""A linear layer that is only run, never trained, on batches of changing size."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from reviewlm.hardware.device import ALIGNED, tuning

FEWEST, USUAL = 32, 256  # rows: those that pay for a call to oneDNN, and those that it lays the weights out for


class Linear:
    """Equals `linear(hidden, weight, bias)`, for hidden (B, H).

    On a CPU the product is `packed`. On an AMD processor with AVX512, that is three times as fast as torch's own, MKL.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        self.weight, self.bias = weight, bias

    def __call__(self, hidden: Tensor) -> Tensor:
        if len(hidden) >= FEWEST and not torch.is_grad_enabled() and self._packed:
            return self._packed(hidden)
        return F.linear(hidden, self.weight, self.bias)

    @cached_property
    def _packed(self) -> Callable[[Tensor], Tensor] | None:
        fits = self.weight.is_cpu and self.weight.dtype == torch.float32 and torch.backends.mkldnn.is_available()
        return packed(self.weight, self.bias) if fits else None


def packed(weight: Tensor, bias: Tensor | None) -> Callable[[Tensor], Tensor]:
    """Equals `linear` on a CPU, where oneDNN would otherwise lay the weights out anew for every batch."""
    laid_out = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), USUAL)
    return lambda x: torch.ops.mkldnn._linear_pointwise(x, laid_out, bias, "none", [], "")


def speed_up(model: nn.Module, *, release: bool = False) -> None:
    """Run a pretrained model's dense layers as `Linear` or `packed`. It can then be neither trained nor moved.

    Only the libraries' own layers are replaced: a subclass or a namesake, such as LoRA's, computes something else.
    `release` gives back the memory of the weights that `packed` has copied. It is for a model that never reads them.
    """
    from transformers.pytorch_utils import Conv1D  # GPT-2's, which is transposed

    copied = False
    layer: Any
    for layer in model.modules():
        if type(layer) is nn.Linear or type(layer) is Conv1D:
            weight = layer.weight.detach() if type(layer) is nn.Linear else layer.weight.detach().T
            tuned = tuning(weight.device)
            if weight.dtype in (torch.float32, tuned.training_products) and weight.is_cpu:
                pays = weight.dtype != torch.float32 or (release and torch.backends.mkldnn.is_available())
                if not (pays or tuned.packs_every_layer or len(weight) % ALIGNED):  # MKL wins at these sizes
                    continue
                linear = (packed if pays else Linear)(weight, layer.bias)
                layer.forward = lambda x, run=linear: run(x.reshape(-1, x.shape[-1])).view(*x.shape[:-1], -1)
                if release and not isinstance(linear, Linear):  # only the shape is kept
                    layer.weight, copied = nn.Parameter(weight.new_zeros(()).expand(layer.weight.shape), False), True
    for parameter in filter(Tensor.is_contiguous, model.parameters()) if copied else ():
        parameter.data = parameter.data.clone()  # any view of the model's file would keep all of it in memory
