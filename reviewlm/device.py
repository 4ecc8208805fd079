"""Where tensors live, and what is fastest there."""

from dataclasses import dataclass, replace

import torch

from reviewlm.errors import InputError


@dataclass(frozen=True)
class Tuning:
    """Choices that change the speed, and the results only by rounding. Each is valid on any device."""

    logits_at_once: int  # elements of the softmax layer's output that training holds at a time
    training_products: torch.dtype | None  # a narrower type for that layer's matrix products, and for a backbone
    narrow_from: int  # weights, below which that layer keeps to its own type
    library_cell: bool  # whether a cell without peepholes runs in `torch.lstm`, which is cuDNN on a GPU
    linear_by_convolution: bool  # in generation, and in pretrained models
    reviews_at_once: int  # in generation
    backbone_tokens: int  # whose keys and values a backbone may hold at a time, at about 40 kB each
    words_between_checks: int  # for finished reviews; on a GPU each check makes the host wait


_CPU: dict[str, object] = getattr(torch.cpu, "get_capabilities", dict)()  # an older torch does not say

# A CPU wants its work to fit the cache. A GPU wants few and large operations.
TUNINGS = {
    "cpu": Tuning(
        logits_at_once=1_300_000,
        training_products=torch.bfloat16 if _CPU.get("avx512_bf16") else None,
        narrow_from=1_000_000,
        library_cell=False,
        linear_by_convolution=True,
        reviews_at_once=512,
        backbone_tokens=36_000,
        words_between_checks=1,
    ),
    "cuda": Tuning(
        logits_at_once=2**26,
        training_products=torch.bfloat16,
        narrow_from=0,
        library_cell=True,
        linear_by_convolution=False,
        reviews_at_once=4_096,
        backbone_tokens=96_000,
        words_between_checks=16,
    ),
}


def tuning(device: torch.device) -> Tuning:
    if device.type == "cuda" and torch.cuda.get_device_capability(device) < (8, 0):  # no bfloat16 before Ampere
        return replace(TUNINGS["cuda"], training_products=None)
    return TUNINGS[device.type]


def resolve(device: str) -> torch.device:
    """The device for a setting: `auto` is CUDA when it is there."""
    if device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    chosen = torch.device(device)
    if chosen.type == "cuda" and (chosen.index or 0) >= torch.cuda.device_count():
        raise InputError(f"PyTorch finds no device {device} here. Use device=auto or device=cpu.")
    return chosen
