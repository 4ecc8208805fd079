"""Why PyTorch cannot use a GPU that is there, and what to install."""

import subprocess
import sys
import warnings
from functools import cache

import torch

from reviewlm.hardware.cores import may_have_gpu

DRIVERS = {12: 525, 13: 580}  # the oldest that each major version of CUDA runs on
LAST_OF_CU126 = 9  # the major compute capability up to which that build of PyTorch goes
NO_GPU = 6  # a status of nvidia-smi


def usable_count() -> int:
    """`device_count` alone also counts GPUs whose driver is too old."""
    with warnings.catch_warnings(action="ignore"):  # PyTorch's own, which do not say what to do
        return torch.cuda.device_count() if torch.cuda.is_available() else 0


@cache
def obstacle(index: int | None = None) -> str:
    """Empty if it can use the GPU, or if there is none."""
    if count := usable_count():
        return _not_compiled_for(index) if (index or 0) < count else ""
    if not may_have_gpu():
        return ""
    status, answer = _ask("name,driver_version")
    if status:
        return "" if status == NO_GPU else f"PyTorch can use no GPU, for NVIDIA's driver does not work: {answer}"
    name, _, version = answer.rpartition(", ")
    cannot, driver = f"PyTorch cannot use the {name}", _major(version)
    if driver < DRIVERS[13 if _major(_ask("compute_cap")[1]) > LAST_OF_CU126 else 12]:
        return f"{cannot}: its driver, {version}, is too old. Update it to {DRIVERS[13]} or later."
    fitting = _install("cu130" if driver >= DRIVERS[13] else "cu126")
    if not torch.version.cuda:
        return f"{cannot}, for this build of it has no CUDA. Install one that has: {fitting}"
    if driver < (needed := DRIVERS.get(_major(torch.version.cuda), 0)):
        return f"{cannot}: its driver is {version}, and this build needs {needed}. Update the driver, or run: {fitting}"
    return f"{cannot}, though its driver is recent enough. In Python, torch.cuda.init() says why."


def _ask(fields: str) -> tuple[int, str]:
    """The status of nvidia-smi, and its first line."""
    command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader"]
    try:
        answer = subprocess.run(command, capture_output=True, text=True, check=False, timeout=30)
    except subprocess.TimeoutExpired:
        return 1, "nvidia-smi does not answer."
    return answer.returncode, (answer.stdout + answer.stderr).strip().partition("\n")[0]


def _not_compiled_for(index: int | None) -> str:
    """Such a GPU counts as available, and fails at its first operation."""
    targets = torch.cuda.get_arch_list()
    compiled = [int(name[3:].rstrip("af")) / 10 for name in targets if name.startswith("sm_")]
    with warnings.catch_warnings(action="ignore"):
        major, minor = torch.cuda.get_device_capability(index)
    cannot = f"PyTorch cannot use the {torch.cuda.get_device_name(index)}: its compute capability is {major}.{minor}"
    if compiled and (10 * major + minor) / 10 < min(compiled):
        return (
            f"{cannot}, and this build needs {min(compiled)} or more. Install one for older GPUs: {_install('cu126')}"
        )
    if compiled and major > max(compiled) and not any(name.startswith("compute_") for name in targets):
        return f"{cannot}, and this build ends at {max(compiled)}. Install one for newer GPUs: {_install('cu130')}"
    return ""


def _install(build: str) -> str:
    version = torch.__version__.partition("+")[0]
    index = f"https://download.pytorch.org/whl/{build}"
    return f"{sys.executable} -m pip install torch=={version}+{build} --index-url {index}"


def _major(version: str) -> int:
    return int(major) if (major := version.partition(".")[0]).isdecimal() else 0
