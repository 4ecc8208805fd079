"""What a user is told where there is a GPU that PyTorch cannot use."""

import os

import pytest
import torch

from reviewlm import InputError
from reviewlm.hardware import device, driver


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Puts an nvidia-smi of ours first on the path, and tells PyTorch what it has."""

    def make(listing, built_for, capability=None, status=0):
        level = "12.0" if "5090" in listing else "8.0"
        script = f"#!/bin/sh\ncase $1 in *compute_cap) echo {level};; *) echo '{listing}';; esac\nexit {status}\n"
        (tool := tmp_path / "nvidia-smi").write_text(script)
        tool.chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setattr(torch.version, "cuda", built_for)
        answers = {"is_available": bool(capability), "device_count": 1, "get_device_capability": capability}
        answers |= {"get_device_name": listing.partition(",")[0], "get_arch_list": ["sm_75", "sm_90a"]}
        for name, answer in answers.items():
            monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)

    driver.obstacle.cache_clear()
    yield make
    driver.obstacle.cache_clear()


@pytest.mark.parametrize(
    ("listing", "built_for", "capability", "advice"),
    [
        ("NVIDIA A100, 550.54.15", "13.0", None, r"A100: its driver is 550.54.15, and this build needs 580.*\+cu126"),
        ("Tesla T4, 470.82", "13.0", None, "T4: its driver, 470.82, is too old. Update it to 580"),
        ("NVIDIA RTX 4090, 581.15", None, None, r"4090, for this build of it has no CUDA.*\+cu130"),
        ("Tesla V100, 580.65", "13.0", (7, 0), r"V100: its compute capability is 7.0, .* needs 7.5 .*\+cu126"),
        ("NVIDIA RTX 5090, 575.64", "13.0", None, "5090: its driver, 575.64, is too old. Update it to 580 or later.$"),
        ("NVIDIA RTX 5090, 580.65", "12.6", (12, 0), r"is 12.0, and this build ends at 9.0.*\+cu130"),
        ("NVIDIA H100, 580.65", "13.0", None, r"torch.cuda.init\(\)"),
    ],
)
def test_the_cause_and_the_remedy_are_named(machine, listing, built_for, capability, advice):
    machine(listing, built_for, capability)
    with pytest.raises(InputError, match=advice) as refusal:
        device.resolve("cuda")
    assert device.resolve("auto").type == "cpu" and device.describe("auto") == f"Running on the CPU. {refusal.value}"
    assert device.describe("cpu") == "Running on the CPU."


def test_a_driver_that_is_broken_is_quoted(machine):
    machine("Driver/library version mismatch", "13.0", status=18)
    assert device.describe("auto").endswith("does not work: Driver/library version mismatch")


def test_a_gpu_that_works_is_named(machine):
    machine("Tesla T4, 580.65", "13.0", (7, 5))
    assert device.describe("auto") == "Running on cuda, Tesla T4."
    with pytest.raises(InputError, match="no device cuda:1"):
        device.resolve("cuda:1")


@pytest.mark.parametrize("hidden", [True, False])
def test_a_gpu_that_is_hidden_or_absent_is_no_news(machine, monkeypatch, hidden):
    if hidden:
        machine("NVIDIA A100, 550.54.15", "13.0")
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    else:
        machine("No devices were found", "13.0", status=6)
    assert device.describe("auto") == "Running on the CPU."
