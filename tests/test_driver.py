"""What a user is told where there is a GPU that PyTorch cannot use."""

import pytest
import torch

from reviewlm import InputError
from reviewlm.hardware import device


@pytest.fixture
def machine(monkeypatch):
    """One with NVIDIA's driver and one GPU, on which an operation raises `fault`, if there is one."""

    def make(fault=None):
        def ones(size, device):
            if device == "cuda:1":
                raise RuntimeError("CUDA error: invalid device ordinal")
            if fault and device != "cpu":
                raise fault
            return torch.zeros(size)

        monkeypatch.setattr(torch, "ones", ones)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "Tesla T4")
        monkeypatch.setattr("shutil.which", lambda tool: tool)
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    device.obstacle.cache_clear()
    yield make
    device.obstacle.cache_clear()


@pytest.mark.parametrize(
    ("kind", "reason", "rest"),
    [
        (AssertionError, "Torch not compiled with CUDA enabled", ""),
        (RuntimeError, "The NVIDIA driver on your system is too old (found version 12040)", ". Please update it."),
        (RuntimeError, "CUDA error: no kernel image is available for execution on the device", "\nFor debugging..."),
    ],
)
def test_a_gpu_that_fails_is_passed_over_with_pytorchs_reason(machine, kind, reason, rest):
    machine(kind(reason + rest))
    assert device.resolve("auto").type == "cpu" and device.describe("cpu") == "Running on the CPU."
    assert device.describe("auto") == f"Running on the CPU. PyTorch cannot use the GPU ({reason}). See docs/install.md."
    with pytest.raises(InputError, match=r"install\.md") as refusal:
        device.resolve("cuda")
    assert f"({reason})" in str(refusal.value)


def test_a_gpu_that_works_is_named(machine):
    machine()
    assert device.describe("auto") == "Running on cuda, Tesla T4."
    with pytest.raises(InputError, match="no device cuda:1"):
        device.resolve("cuda:1")


@pytest.mark.parametrize("hidden", [True, False])
def test_a_gpu_that_is_hidden_or_absent_is_no_news(machine, monkeypatch, hidden):
    machine(RuntimeError("No CUDA GPUs are available"))
    if hidden:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    else:
        monkeypatch.setattr("shutil.which", lambda tool: None)
    assert device.describe("auto") == "Running on the CPU."
