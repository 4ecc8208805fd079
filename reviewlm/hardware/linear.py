"""Linear layers that are only run, never trained, on batches of changing size."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from reviewlm.hardware.device import ALIGNED, tuning

FEWEST, USUAL = 32, 256  # rows: those that pay for a call to oneDNN, and those that it lays the weights out for
NEVER_READ_WEIGHTS = ("bert", "roberta", "gpt2")  # kinds of model that only call their layers, and cap no logit

Dense = Callable[[Tensor], Tensor]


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
    def _packed(self) -> Dense | None:
        fits = self.weight.is_cpu and self.weight.dtype == torch.float32
        return packed(self.weight, self.bias, dtype=torch.float32) if fits else None


def packed(weight: Tensor, bias: Tensor | None, *, dtype: torch.dtype | None = None) -> Dense:
    """Equals `linear` in `dtype`, by default the device's narrow one. oneDNN lays the weights out once, beforehand."""
    dtype = dtype or tuning(weight.device).narrow_products or torch.float32
    weight, bias = weight.to(dtype).contiguous(), bias if bias is None else bias.to(dtype, copy=True)
    if not (weight.is_cpu and torch.backends.mkldnn.is_available()):
        return lambda x: F.linear(x.to(dtype), weight, bias)
    laid_out = torch.ops.mkldnn._reorder_linear_weight(weight, USUAL)
    return lambda x: torch.ops.mkldnn._linear_pointwise(x.to(dtype), laid_out, bias, "none", [], "")


def quantised(weight: Tensor, bias: Tensor | None, usual: Tensor) -> dict[str, Tensor]:
    """The arguments of `InIntegers` for a layer, and for some of its `usual` inputs (N, H).

    A few of a language model's inputs are so large that the others would be rounded to nothing. So each loses its
    mean, and leaves half of its size to the weights (SmoothQuant; Xiao et al., 2023).
    """
    mean, weight = usual.mean(0), weight.to(torch.float32, copy=True)
    sizes = (usual - mean).abs_().amax(0)
    smoothing = sizes.clamp_(min=sizes.median() + 1e-12).sqrt_()
    bias = weight @ mean + (0 if bias is None else bias)
    integers, units = _rounded(weight.mul_(smoothing), 127)
    return {
        "weight": integers,
        "units": units[:, 0],
        "bias": bias,
        "shift": -mean / smoothing,
        "stretch": 1 / smoothing,
    }


class InIntegers:
    """Nearly `linear` on a CPU, with the products in 8-bit integers and a unit for each row of either side.

    Laying the weights out for oneDNN takes as long as writing a review. Where it can wait, it does until it pays.
    """

    def __init__(self, weight: Tensor, units: Tensor, bias: Tensor, shift: Tensor, stretch: Tensor) -> None:
        self._weight, tuned = weight, tuning(weight.device)
        self._units, self._bias, self._shift, self._stretch = (one.clone() for one in (units, bias, shift, stretch))
        self._levels, self._calls_left = tuned.integer_levels, tuned.calls_before_packing
        self._zeros = torch.zeros(len(weight), dtype=torch.long)

    def __call__(self, x: Tensor) -> Tensor:
        rows, row_units = _rounded(torch.addcmul(self._shift, x, self._stretch), self._levels)
        weight, zero, self._calls_left = self._weight, self._levels + 1, self._calls_left - 1
        if not weight.is_mkldnn and self._calls_left < 0:
            weight = self._weight = torch.ops.onednn.qlinear_prepack(weight, [USUAL, weight.shape[1]])
        if weight.is_mkldnn:  # oneDNN is fast only if the rows have no sign
            operands = rows.view(torch.uint8).add_(zero), 1.0, zero, weight, self._units, self._zeros, None
            y = torch.ops.onednn.qlinear_pointwise.default(*operands, 1.0, 0, torch.float32, "none", [], "")
        else:
            y = torch._int_mm(rows, weight.T).float().mul_(self._units)
        return torch.addcmul(self._bias, y, row_units, out=y)


def _rounded(x: Tensor, levels: int) -> tuple[Tensor, Tensor]:
    """Each row as whole numbers up to `levels` either way, and the size (N, 1) of its unit. It overwrites `x`."""
    unit = x.abs().amax(1, keepdim=True).clamp_(min=1e-12).div_(levels)
    return x.div_(unit).round_().to(torch.int8), unit


def speed_up(model: nn.Module, *, narrow: bool = False) -> None:
    """Run a pretrained model's dense layers as `Linear`. It can then be neither trained nor moved.

    With `narrow` they are `packed` in the narrow type, if the processor has one.
    Only the libraries' own layers are replaced: a subclass or a namesake, such as LoRA's, computes something else.
    """
    from transformers.pytorch_utils import Conv1D  # GPT-2's, which is transposed

    layer: Any
    tuned, head = tuning(torch.device("cpu")), getattr(model, "get_output_embeddings", lambda: None)()
    narrow = narrow and bool(tuned.narrow_products)
    kind = getattr(getattr(model, "config", None), "model_type", "")
    release = narrow and kind in NEVER_READ_WEIGHTS
    for layer in [one for one in model.modules() if type(one) in (nn.Linear, Conv1D) and one.weight.is_cpu]:
        weight = layer.weight.detach().T if type(layer) is Conv1D else layer.weight.detach()
        if not (narrow or tuned.packs_every_layer or len(weight) % ALIGNED):  # MKL wins at these sizes
            continue
        if (
            release and layer is head
        ):  # GPT-2's logits lie near -100, where bfloat16 is coarse. No softmax sees a shift.
            weight = weight - weight.mean(0)
        linear = packed(weight, layer.bias) if narrow else Linear(weight, layer.bias)
        layer.forward = lambda x, run=linear: run(x.reshape(-1, x.shape[-1])).view(*x.shape[:-1], -1).to(x.dtype)
        if release:  # only the shape is kept
            layer.weight = nn.Parameter(weight.new_zeros(()).expand(layer.weight.shape), False)
    for parameter in filter(Tensor.is_contiguous, model.parameters()) if release else ():
        parameter.data = parameter.data.clone()  # any view of the model's file would keep all of it in memory
