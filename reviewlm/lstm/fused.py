"""What the peephole cell does between two matrix products, as one Triton kernel each way.

`forward` and `backward` equal those of `cell.PLAIN`, for contiguous float32 tensors. A lane is one unit of one review.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

BLOCK = 512


def forward(z: Tensor, c: Tensor, w_c: Tensor | None, h_new: Tensor, c_new: Tensor) -> None:
    _launch(activate, c, z, c, w_c, h_new, c_new)


def backward(d_z: Tensor, d_output: Tensor, d_h: Tensor, d_c: Tensor, through_h: Tensor, through_c: Tensor) -> None:
    _launch(carry_back, d_c, d_z, d_output, d_h, d_c, through_h, through_c)


def _launch(kernel: triton.KernelInterface, state: Tensor, *tensors: Tensor | None) -> None:
    with torch.cuda.device_of(state):  # Triton launches on the current GPU, wherever the tensors are
        kernel[(triton.cdiv(state.numel(), BLOCK),)](*tensors, state.numel(), state.shape[1], BLOCK)


@triton.jit(do_not_specialize=["n"])
def activate(
    z: tl.tensor,
    c: tl.tensor,
    w_c: tl.tensor,
    h_new: tl.tensor,
    c_new: tl.tensor,
    n: int,
    size: int,
    block: tl.constexpr,
) -> None:
    lane = tl.program_id(0) * block + tl.arange(0, block)
    live, unit = lane < n, lane % size
    gates, before = z + 4 * (lane - unit) + unit, tl.load(c + lane, live)
    i = tl.sigmoid(tl.load(gates, live) + tl.load(w_c + unit) * before)
    f = tl.sigmoid(tl.load(gates + size, live) + tl.load(w_c + size + unit) * before)
    candidate = 2 * tl.sigmoid(2 * tl.load(gates + 2 * size, live)) - 1  # tanh
    after = f * before + i * candidate
    o = tl.sigmoid(tl.load(gates + 3 * size, live) + tl.load(w_c + 2 * size + unit) * after)
    tl.store(gates, i, live)
    tl.store(gates + size, f, live)
    tl.store(gates + 2 * size, candidate, live)
    tl.store(gates + 3 * size, o, live)
    tl.store(c_new + lane, after, live)
    tl.store(h_new + lane, o * (2 * tl.sigmoid(2 * after) - 1), live)


@triton.jit(do_not_specialize=["n"])
def carry_back(
    d_z: tl.tensor,
    d_output: tl.tensor,
    d_h: tl.tensor,
    d_c: tl.tensor,
    through_h: tl.tensor,
    through_c: tl.tensor,
    n: int,
    size: int,
    block: tl.constexpr,
) -> None:
    lane = tl.program_id(0) * block + tl.arange(0, block)
    live, unit = lane < n, lane % size
    gates = d_z + 4 * (lane - unit) + unit
    of_h = tl.load(d_h + lane, live) + tl.load(d_output + lane, live)
    of_c = tl.load(d_c + lane, live) + of_h * tl.load(through_h + lane, live)
    for gate in tl.static_range(3):
        tl.store(gates + gate * size, tl.load(gates + gate * size, live) * of_c, live)
    tl.store(gates + 3 * size, tl.load(gates + 3 * size, live) * of_h, live)
    tl.store(d_c + lane, of_c * tl.load(through_c + lane, live), live)
