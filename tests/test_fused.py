"""The fused cell in Triton's interpreter and compiler, neither of which needs a GPU; and on one."""

import collections
import os
import subprocess
import sys
from dataclasses import replace

import pytest
import torch
from test_devices import GPU
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from reviewlm.hardware.device import TUNINGS
from reviewlm.lstm import cell

fused = pytest.importorskip("reviewlm.lstm.fused")  # conftest has chosen the interpreter, unless there is a GPU
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
pytestmark = GPU if torch.cuda.is_available() else []

COMPILE = """
import triton
from triton.backends.compiler import GPUTarget
from reviewlm.lstm import fused
for kernel in (fused.activate, fused.carry_back):
    types = dict.fromkeys(kernel.arg_names, "*fp32") | {"n": "i32", "size": "i32", "block": "constexpr"}
    for capability in (75, 90):
        source = triton.compiler.ASTSource(kernel, types, {"block": fused.BLOCK})
        print(triton.compile(source, target=GPUTarget("cuda", capability, 32)).asm["cubin"][1:4].decode())
"""


@pytest.fixture(autouse=True)
def unchecked():
    cell.checked_kernels.cache_clear()
    yield
    cell.checked_kernels.cache_clear()


def inputs(sizes, size):
    torch.manual_seed(0)
    shapes = [(sum(sizes), 4 * size), (size,), (size,), (4 * size, size), (3, size)]
    return [(torch.randn(shape) / size**0.25).to(DEVICE).requires_grad_() for shape in shapes]


def unrolled(kernels, sizes, x, h, c, w_h, w_c):
    return cell._Unroll.apply(x, sizes, h.expand(sizes[0], -1), c.expand(sizes[0], -1), w_h, w_c, kernels)


def by_the_equations(sizes, x, h, c, w_h, w_c):
    h, c, hidden = h.expand(sizes[0], -1), c.expand(sizes[0], -1), []
    for part in x.split(sizes):
        h, c = cell.step(part, h[: len(part)], c[: len(part)], w_h, w_c)
        hidden.append(h)
    return torch.cat(hidden)


@pytest.mark.filterwarnings("error:The fused")
@pytest.mark.parametrize(("sizes", "size"), [([1], 1), ([5, 5, 2, 1], 7), ([12, 11, 3], 100)])
def test_it_gives_the_states_and_gradients_of_the_equations(sizes, size, monkeypatch):
    monkeypatch.setitem(TUNINGS, "cpu", replace(TUNINGS["cpu"], narrow_products=None))
    given = inputs(sizes, size)
    kernels = cell.checked_kernels(DEVICE)
    assert kernels.forward is fused.forward
    ours, plain = (
        [hidden, *torch.autograd.grad(hidden.sin().sum(), given)]
        for hidden in (unrolled(kernels, sizes, *given), by_the_equations(sizes, *given))
    )
    assert_close(ours, plain, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_a_kernel_that_is_wrong_is_not_trusted(monkeypatch, direction):
    right = getattr(fused, direction)
    monkeypatch.setattr(fused, direction, lambda *tensors: (right(*tensors), tensors[0][-1].mul_(1.01)))
    with pytest.warns(UserWarning, match="failed its check"):
        assert cell.checked_kernels(DEVICE) is cell.PLAIN


def test_without_triton_the_plain_cell_runs(monkeypatch):
    monkeypatch.delattr("reviewlm.lstm.fused")
    monkeypatch.setitem(sys.modules, "reviewlm.lstm.fused", None)
    with pytest.warns(UserWarning, match="plain cell"), torch.inference_mode():
        assert cell.checked_kernels(DEVICE) is cell.PLAIN


def test_the_check_passes_inside_inference_and_draws_no_random_number():
    before = torch.get_rng_state()
    with torch.inference_mode():
        assert cell.checked_kernels(DEVICE).backward is fused.backward
    assert torch.get_rng_state().equal(before)


def launches_a_step(kernels):
    """Forwards and backwards: the operations that one more step adds, views apart."""

    class Counting(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            counts[direction] += sign * (not function.is_view)
            return function(*args, **kwargs or {})

    counts = collections.Counter()
    for sign, sizes in [(-1, [2] * 3), (1, [2] * 4)]:  # noqa: B007
        given = inputs(sizes, 4)
        with Counting():
            direction = "forward"
            hidden, direction = unrolled(kernels, sizes, *given), "backward"
            hidden.sum().backward()
    return counts["forward"], counts["backward"]


def test_a_step_is_one_product_and_one_kernel_each_way(monkeypatch):
    monkeypatch.setattr(fused, "_launch", lambda kernel, state, *_: state.clone())  # which counts as one
    monkeypatch.setattr(cell, "_tanh", torch.tanh)  # as on a GPU
    assert launches_a_step(cell.PLAIN) == (10, 6)
    assert launches_a_step(cell.Pointwise(fused.forward, fused.backward)) == (2, 2)


def test_the_kernels_compile_for_real_gpus(tmp_path):
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    result = subprocess.run(
        [sys.executable, "-c", COMPILE], env=environment, capture_output=True, text=True, check=False
    )
    assert result.stdout.split() == ["ELF"] * 4, result.stderr
