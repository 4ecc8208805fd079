"""Where tensors live, and what is fastest there."""

import warnings
from dataclasses import dataclass, replace
from functools import cache

import torch

from reviewlm.errors import InputError
from reviewlm.hardware.cores import may_have_gpu

ALIGNED = 16  # columns of a product. With a number that is no multiple of this, MKL loses a third of its speed on AMD.


@dataclass(frozen=True)
class Tuning:
    """Choices that change the speed, and the results only by rounding. Each is valid on any device.

    Weights, the peephole cell and the judges stay float32. cuDNN may use TF32, which keeps about three digits.
    """

    logits_at_once: int  # elements of the softmax layer's output that training holds at a time
    training_products: torch.dtype | None  # a narrower type for that layer's matrix products, and for a backbone
    narrow_from: int  # weights, below which that layer keeps to its own type
    gradient_by_word: bool  # whether that layer's gradient lies in memory a word at a time
    library_cell: bool  # whether a cell without peepholes runs in `torch.lstm`, which is cuDNN on a GPU
    packs_every_layer: bool  # of a pretrained model, for oneDNN; otherwise only those that MKL is slow at
    reviews_at_once: int  # in generation
    backbone_tokens: int  # of a batch, whose keys and values a backbone holds, at about 40 kB each in bfloat16
    words_between_checks: int  # for finished reviews; on a GPU each check makes the host wait


_CPU: dict[str, object] = getattr(torch.cpu, "get_capabilities", dict)()  # an older torch does not say
_AVX2 = torch.backends.cpu.get_cpu_capability() == "AVX2"

# A CPU wants its work to fit the cache. A GPU wants few and large operations.
TUNINGS = {
    "cpu": Tuning(
        logits_at_once=1_300_000,
        training_products=torch.bfloat16 if _CPU.get("avx512_bf16") else None,
        narrow_from=1_000_000,
        gradient_by_word=_AVX2,
        library_cell=False,
        packs_every_layer=not _AVX2,
        reviews_at_once=384,
        backbone_tokens=12_000,
        words_between_checks=1,
    ),
    "cuda": Tuning(
        logits_at_once=2**26,
        training_products=torch.bfloat16,
        narrow_from=0,
        gradient_by_word=False,
        library_cell=True,
        packs_every_layer=False,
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
    """The device for a setting: `auto` is CUDA where PyTorch can use it."""
    if device == "auto":
        return torch.device("cpu" if obstacle("cuda") else "cuda")
    if reason := obstacle(device):
        raise InputError(f"PyTorch can use no device {device} here ({reason}). Choose cpu, or see docs/install.md.")
    return torch.device(device)


def describe(device: str) -> str:
    """A line on where the work is done; and if `auto` has passed over a GPU, why."""
    if (chosen := resolve(device)).type == "cuda":
        return f"Running on {chosen}, {torch.cuda.get_device_name(chosen)}."
    if device == "auto" and may_have_gpu():
        return f"Running on the CPU. PyTorch cannot use the GPU ({obstacle('cuda')}). See docs/install.md."
    return "Running on the CPU."


@cache
def obstacle(device: str) -> str:
    """Why an operation fails there, if it does. A GPU that PyTorch was not compiled for counts as available."""
    try:
        with warnings.catch_warnings(action="ignore"):  # which say the same at length
            torch.ones(1, device=device).item()
    except Exception as error:  # of several classes, by the build and by the fault
        return str(error).strip().partition("\n")[0].partition(". ")[0] or type(error).__name__
    return ""
