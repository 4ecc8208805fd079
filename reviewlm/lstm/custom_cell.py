"""A cell that was written in a notebook. It is saved as a list of tensor operations, so opening a run runs no code."""

import json
import operator
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor, fx
from torch.nn import functional as F

from reviewlm.errors import InputError

_NAMES = """abs add addmm cat chunk clamp cos div elu exp gelu getitem hardsigmoid hardtanh layer_norm leaky_relu lerp
linear log matmul maximum mean minimum mul neg ones_like pow relu sigmoid silu sin size softmax softplus softsign split
sqrt stack std sub sum t tanh truediv unbind zeros_like"""
_OWNERS = {"operator": operator, "torch": torch, "F": F, "Tensor": Tensor}
OPERATIONS = {f"{o}.{n}": getattr(_OWNERS[o], n) for o in _OWNERS for n in _NAMES.split() if hasattr(_OWNERS[o], n)}


def trace(cell: Callable[..., tuple[Tensor, Tensor]]) -> str:
    """Of a function like `cell.step`, as JSON: for each operation its result's name, its own, and its arguments."""
    names, steps = {function: name for name, function in OPERATIONS.items()}, []
    try:
        for node in fx.Tracer().trace(cell).nodes:
            name, args = names.get(node.target, getattr(node.target, "__name__", f"Tensor.{node.target}")), node.args
            if node.target is getattr:
                name, args = {"T": "Tensor.t", "shape": "Tensor.size"}.get(str(args[1]), args[1]), args[:1]
            steps.append([node.name, node.op if node.op in ("placeholder", "output") else name, args, node.kwargs])
        traced = json.dumps(steps, default=lambda x: {"node": x.name} if isinstance(x, fx.Node) else _slice(x))
        h, c = step(traced, torch.ones(2, 20), torch.ones(2, 5), torch.ones(2, 5), torch.ones(20, 5), None)
        if not h.shape == c.shape == (2, 5):
            raise ValueError("it must give h and c, both (B, H)")
    except Exception as error:  # whatever the user's function raises
        raise InputError(f"Cannot train that cell: {error}. See docs/notebooks.md for what it may hold.") from None
    return traced


def step(traced: str, x: Tensor, h: Tensor, c: Tensor, w_h: Tensor, w_c: Tensor | None) -> tuple[Tensor, Tensor]:
    """Without peepholes, the cell is given zeros for them."""
    inputs, values = [x, h, c, w_h, h.new_zeros(3, h.shape[1]) if w_c is None else w_c], dict[str, Any]()

    def value(of: Any) -> Any:
        if isinstance(of, dict):
            return values[of["node"]] if "node" in of else slice(*value(of["slice"]))
        return tuple(map(value, of)) if isinstance(of, list) else of

    *steps, (_, _, (output,), _) = _parsed(traced)
    for result, name, args, options in steps:
        if name == "placeholder":  # one beyond the five keeps its default
            values[result] = inputs.pop(0) if inputs else args[0]
        elif name in OPERATIONS:
            values[result] = OPERATIONS[name](*value(args), **{key: value(options[key]) for key in options})
        else:
            raise InputError(f"{name} is not among the operations of a cell")
    return value(output)


def unroll(traced: str, x: Tensor, sizes: list[int], h: Tensor, c: Tensor, w_h: Tensor, w_c: Tensor | None) -> Tensor:
    """As `cell.unroll`, under autograd."""
    hidden = []
    for words in x.split(sizes):
        h, c = step(traced, words, h[: len(words)], c[: len(words)], w_h, w_c)
        hidden.append(h)
    return torch.cat(hidden)


def _slice(part: slice) -> dict[str, Any]:
    return {"slice": [part.start, part.stop, part.step]}


_parsed = cache(json.loads)
