"""The LSTM cell with peepholes: equations 4.1 to 4.5.

Gates lie side by side in the order of `torch.nn.LSTM`: input, forget, candidate, output.
`x` is always the input's share of the gates, W_x x + b, of width 4H.
"""

import warnings
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from reviewlm.hardware.device import narrowed
from reviewlm.hardware.linear import packed

# Each takes a gradient and the function's output y, and makes one pass over them: g y (1 - y), and g (1 - y²).
_through_sigmoid, _through_tanh = torch.ops.aten.sigmoid_backward.grad_input, torch.ops.aten.tanh_backward.grad_input


def step(x: Tensor, h: Tensor, c: Tensor, w_h: Tensor, w_c: Tensor | None) -> tuple[Tensor, Tensor]:
    """One time step. x is (B, 4H), h and c are (B, H), w_h is (4H, H), the peepholes w_c are (3, H) or None."""
    z_i, z_f, z_c, z_o = torch.addmm(x, h, w_h.T).chunk(4, dim=1)
    w_ci, w_cf, w_co = (0, 0, 0) if w_c is None else w_c
    i = torch.sigmoid(z_i + w_ci * c)  # (4.1)
    f = torch.sigmoid(z_f + w_cf * c)  # (4.2)
    c = f * c + i * torch.tanh(z_c)  # (4.3)
    o = torch.sigmoid(z_o + w_co * c)  # (4.4)
    h = o * torch.tanh(c)  # (4.5)
    return h, c


def unroll(x: Tensor, sizes: list[int], h: Tensor, c: Tensor, w_h: Tensor, w_c: Tensor | None) -> Tensor:
    """The hidden states (N, H) of a packed batch x (N, 4H), of which `sizes[t]` reviews reach step t.

    It equals `step` in a loop. Its backward pass is written out, so that the gradient of `w_h` is one
    large matrix product and not a small one at every step.
    """
    can_fuse = x.is_cuda and x.dtype == torch.float32 and w_c is not None
    return _Unroll.apply(x, sizes, h, c, w_h, w_c, checked_kernels(x.device) if can_fuse else PLAIN)


def unroll_in_library(x: Tensor, sizes: list[int], h: Tensor, c: Tensor, w_h: Tensor) -> Tensor:
    """Equals `unroll` without peepholes, in one call to `torch.lstm`.

    That wants to multiply by W_x itself, so it is given the identity. cuDNN reads all weights from one buffer.
    """
    width = len(w_h)
    parts = [torch.eye(width, dtype=x.dtype, device=x.device), w_h, *x.new_zeros(2, width)]
    buffer = torch.cat([part.flatten() for part in parts]).split([part.numel() for part in parts])
    weights = [piece.view_as(part) for piece, part in zip(buffer, parts, strict=True)]
    state = [h[None].contiguous(), c[None].contiguous()]
    return torch.lstm(x, torch.tensor(sizes), state, weights, True, 1, 0.0, torch.is_grad_enabled(), False)[0]


class Pointwise(NamedTuple):
    """All that a step of `unroll` does besides its matrix product, in each direction. They work in place."""

    forward: Callable[..., None]
    backward: Callable[..., None]


def _tanh(x: Tensor, *, out: Tensor | None = None) -> Tensor:
    """On a CPU torch's own is MKL's, which on AMD takes five times as long as these four passes."""
    return torch.add(x, x, out=out).sigmoid_().mul_(2).sub_(1) if x.is_cpu else torch.tanh(x, out=out)


def _activate(z: Tensor, c: Tensor, w_c: Tensor | None, h_new: Tensor, c_new: Tensor) -> None:
    i, f, candidate, o = z.unbind(1)
    if w_c is not None:
        z[:, :2].addcmul_(c[:, None], w_c[:2])
    z[:, :2].sigmoid_()
    torch.mul(f, c, out=c_new).addcmul_(i, _tanh(candidate, out=candidate))
    if w_c is not None:
        o.addcmul_(c_new, w_c[2])
    torch.mul(o.sigmoid_(), _tanh(c_new), out=h_new)


def _carry_back(d_z: Tensor, d_output: Tensor, d_h: Tensor, d_c: Tensor, through_h: Tensor, through_c: Tensor) -> None:
    d_c.addcmul_(d_h.add_(d_output), through_h)
    d_z[:, :3].mul_(d_c[:, None])
    d_z[:, 3].mul_(d_h)
    d_c.mul_(through_c)


PLAIN = Pointwise(_activate, _carry_back)


@cache
@torch.inference_mode(False)
@torch.enable_grad()
def checked_kernels(device: torch.device) -> Pointwise:
    """The fused kernels, if on this device they give the states and gradients of the plain ones. Otherwise those."""
    rng, sizes, size = torch.Generator().manual_seed(0), [9, 9, 4, 1], 100
    shapes = [(sum(sizes), 4 * size), (9, size), (9, size), (4 * size, size), (3, size)]
    x, *rest = inputs = [(0.3 * torch.randn(shape, generator=rng)).to(device).requires_grad_() for shape in shapes]

    def results(kernels: Pointwise) -> list[Tensor]:
        hidden = _Unroll.apply(x, sizes, *rest, kernels)
        return [hidden, *torch.autograd.grad(hidden.square().sum(), inputs)]

    try:
        from reviewlm.lstm import fused

        kernels = Pointwise(fused.forward, fused.backward)
        torch.testing.assert_close(results(kernels), results(PLAIN), rtol=1e-3, atol=1e-4)
    except Exception as error:  # Triton, the C compiler that it calls and the driver share no narrower class
        cause = str(error).strip().partition("\n")[0]
        warnings.warn(f"The fused LSTM cell failed its check ({cause}). The slower plain cell runs.", stacklevel=1)
        return PLAIN
    return kernels


def _product(weight: Tensor) -> Callable[[Tensor, Tensor, int], object]:
    """Puts `x @ weight.T` in place of its second argument, or with a 1 adds it there."""
    if weight.is_cpu and narrowed(weight) != weight.dtype:
        dense = packed(weight, None)
        return lambda x, out, adds: out.add_(dense(x)) if adds else out.copy_(dense(x))
    return lambda x, out, adds: out.addmm_(x, weight.T, beta=adds)


class _Unroll(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, sizes: list[int], h: Tensor, c: Tensor, w_h: Tensor, w_c: Tensor | None, kernels: Pointwise
    ) -> Tensor:
        gates = x.clone().view(len(x), 4, -1)  # (N, 4, H), activated in place
        hidden, cells = h.new_empty(2, len(x), h.shape[1])
        h_before, c_before, c, recurrent = [], [], c.contiguous(), _product(w_h)
        for z, h_new, c_new in zip(gates.split(sizes), hidden.split(sizes), cells.split(sizes), strict=True):
            h_before.append(h[: len(z)])
            c_before.append(c[: len(z)])
            recurrent(h_before[-1], z.flatten(1), 1)
            kernels.forward(z, c_before[-1], w_c, h_new, c_new)
            h, c = h_new, c_new
        ctx.sizes, ctx.kernels = sizes, kernels
        ctx.save_for_backward(gates, cells, torch.cat(h_before), torch.cat(c_before), w_h, w_c)
        return hidden

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_hidden: Tensor) -> tuple[Tensor | None, ...]:
        gates, cells, h_before, c_before, w_h, w_c = ctx.saved_tensors
        i, f, candidate, o = gates.unbind(1)
        squashed = _tanh(cells)
        # Local derivatives for all steps at once: of c by the first three gates, and of h by the output gate.
        d_gates = torch.empty_like(gates)
        d_i, d_f, d_candidate, d_o = d_gates.unbind(1)
        _through_sigmoid(candidate, i, grad_input=d_i)
        _through_sigmoid(c_before, f, grad_input=d_f)
        _through_tanh(i, candidate, grad_input=d_candidate)
        _through_sigmoid(squashed, o, grad_input=d_o)
        h_by_c, c_by_c_before = _through_tanh(o, squashed, grad_input=squashed), f
        if w_c is not None:
            h_by_c.addcmul_(d_o, w_c[2])
            c_by_c_before = torch.addcmul(f, d_i, w_c[0]).addcmul_(d_f, w_c[1])

        d_h0, d_c0 = cells.new_zeros(2, ctx.sizes[0], cells.shape[1])  # carried back through time
        parts = (t.contiguous().split(ctx.sizes) for t in (d_gates, d_hidden, h_by_c, c_by_c_before))
        recurrent = _product(w_h.T)
        for d_z, d_output, through_h, through_c in reversed(list(zip(*parts, strict=True))):
            ctx.kernels.backward(d_z, d_output, d_h := d_h0[: len(d_z)], d_c0[: len(d_z)], through_h, through_c)
            recurrent(d_z.flatten(1), d_h, 0)

        d_w_c = None
        if w_c is not None:
            seen = ((d_i, c_before), (d_f, c_before), (d_o, cells))
            d_w_c = torch.stack([torch.mul(d_gate, cell, out=h_by_c).sum(0) for d_gate, cell in seen])
        d_x, narrow = d_gates.flatten(1), narrowed(w_h) if w_h.is_cpu else w_h.dtype
        return d_x, None, d_h0, d_c0, (d_x.T.to(narrow) @ h_before.to(narrow)).to(w_h), d_w_c, None
