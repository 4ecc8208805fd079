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

    Trained weights stay float32. cuDNN may use TF32, which keeps about three digits.
    """

    logits_at_once: int  # elements of the softmax layer's output that training holds at a time
    narrow_products: torch.dtype | None  # a narrower type for that layer's matrix products, and pretrained models'
    narrow_from: int  # weights, below which a layer in training keeps to its own type
    integer_levels: int  # either side of zero, to which a backbone rounds its layers' inputs; or 0 for no integers
    calls_before_packing: int  # its integer weights. Without AVX512 and VNNI, torch is slow on plain ones.
    gradient_by_word: bool  # whether that layer's gradient lies in memory a word at a time
    library_cell: bool  # whether a cell without peepholes runs in `torch.lstm`, which is cuDNN on a GPU
    packs_every_layer: bool  # of a pretrained model, for oneDNN; otherwise only those that MKL is slow at
    reviews_at_once: int  # in generation
    backbone_tokens: int  # of a batch, whose keys and values a backbone holds, at about 40 kB each in bfloat16
    words_between_checks: int  # for finished reviews; on a GPU each check makes the host wait


_CPU: dict[str, object] = getattr(torch.cpu, "get_capabilities", dict)()  # an older torch does not say
_AVX2 = torch.backends.cpu.get_cpu_capability() == "AVX2"
# Without VNNI, two products of 8 bits can overflow their sum, so the inputs get 7. An older torch may lack the kernel.
_LEVELS = 127 if _CPU.get("avx512_vnni") or _CPU.get("avx_vnni") else 63 if _CPU.get("avx2") else 0

# A CPU wants its work to fit the cache. A GPU wants few and large operations.
TUNINGS = {
    "cpu": Tuning(
        logits_at_once=1_300_000,
        narrow_products=torch.bfloat16 if _CPU.get("avx512_bf16") else None,
        narrow_from=2**15,
        integer_levels=_LEVELS,
        calls_before_packing=64 if _CPU.get("avx512_vnni") else 0,
        gradient_by_word=_AVX2,
        library_cell=False,
        packs_every_layer=not _AVX2,
        reviews_at_once=384,
        backbone_tokens=7_680,
        words_between_checks=1,
    ),
    "cuda": Tuning(
        logits_at_once=2**26,
        narrow_products=torch.bfloat16,
        narrow_from=0,
        integer_levels=0,
        calls_before_packing=0,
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
        return replace(TUNINGS["cuda"], narrow_products=None)
    return TUNINGS[device.type] if device.type != "mps" else replace(TUNINGS["cuda"], narrow_products=None)


def narrowed(weight: torch.Tensor) -> torch.dtype:
    """The type in which training takes a layer's large matrix products."""
    tuned = tuning(weight.device)
    return tuned.narrow_products if tuned.narrow_products and weight.numel() >= tuned.narrow_from else weight.dtype


def resolve(device: str) -> torch.device:
    """The device for a setting: `auto` is CUDA where PyTorch can use it."""
    if device == "auto":
        return torch.device("cpu" if obstacle("cuda") else "cuda")
    if reason := obstacle(device):
        raise InputError(f"PyTorch can use no device {device} here ({reason}). Choose cpu, or see docs/install.md.")
    return torch.device(device)


def for_judges(device: str) -> torch.device:
    """Where the embedder and the other judges run. For them `auto` also takes Apple's GPU, which lacks float64."""
    chosen = resolve(device)
    has_apples = device == "auto" and chosen.type == "cpu" and torch.backends.mps.is_available() and not obstacle("mps")
    return torch.device("mps") if has_apples else chosen


def describe(device: str) -> str:
    """A line on where the work is done; and if `auto` has passed over a GPU, why."""
    if (chosen := resolve(device)).type == "cuda":
        return f"Running on {chosen}, {torch.cuda.get_device_name(chosen)}."
    if device == "auto" and may_have_gpu():
        return f"Running on the CPU. PyTorch cannot use the GPU ({obstacle('cuda')}). See docs/install.md."
    return "Running on the CPU" + ", with the judges on Apple's GPU" * (for_judges(device).type == "mps") + "."


@cache
def obstacle(device: str) -> str:
    """Why an operation fails there, if it does. A GPU that PyTorch was not compiled for counts as available."""
    try:
        with warnings.catch_warnings(action="ignore"):  # which say the same at length
            torch.ones(1, device=device).item()
    except Exception as error:  # of several classes, by the build and by the fault
        return str(error).strip().partition("\n")[0].partition(". ")[0] or type(error).__name__
    return ""
