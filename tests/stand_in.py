"""A stand-in for a CUDA device. Its tensors lie in marked CPU memory, and it refuses what a GPU would refuse.

It sees every call that Python makes, but not into a backward pass. Gradients count as being where their weights are.
It cannot show a lack of memory, or a fault in cuDNN.
"""

import contextlib
from types import SimpleNamespace
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from reviewlm.hardware.device import obstacle
from reviewlm.lstm import cell

CUDA, CPU = torch.device("cuda:0"), torch.device("cpu")
MAY_MIX = {"copy_", "view_as", "expand_as", "tensor_split", "_has_compatible_shallow_copy_type", "__set__"}
WITH_LENGTHS = {"lstm", "gru", "_pack_padded_sequence", "_pad_packed_sequence"}  # which stay on the host


def is_there(tensor):
    hidden = tensor.is_mkldnn or torch._C._functorch.is_batchedtensor(tensor)  # oneDNN and vmap hide the storage
    return not hidden and getattr(tensor.untyped_storage(), "on_stand_in", False)


def tensors(value):
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, Tensor)]


def marked(result):
    for tensor in tensors(result):
        tensor.untyped_storage().on_stand_in = True
    return result


class StandIn(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = getattr(function, "__name__", ""), dict(kwargs or {})
        if name == "__get__":
            return self.attribute(function, args[0])
        if name in ("to", "cpu", "cuda"):
            return self.move(name, args, kwargs)
        given = tensors([args, kwargs])
        if name == "_parse_to" and any(map(is_there, given)):  # for `Module.to(tensor)`
            return CUDA, *function(*args, **kwargs)[1:]
        there, asked = any(map(is_there, given)), kwargs.get("device")
        if there and name in ("numpy", "__array__"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if name in WITH_LENGTHS and isinstance(sizes := args[1], Tensor) and not sizes.is_floating_point():
            if is_there(sizes):
                raise RuntimeError(f"{name} needs its lengths on the CPU")
            given = [tensor for tensor in given if tensor is not sizes]
        if name in ("__getitem__", "__setitem__") and is_there(args[0]):  # an index may come from the host
            given = [args[0], *tensors(args[2:])]
        if there and name not in MAY_MIX and any(tensor.dim() and not is_there(tensor) for tensor in given):
            raise RuntimeError(f"Expected all tensors to be on the same device in {name}, but found cuda:0 and cpu")
        if asked is not None and torch.device(asked).type != "meta":
            there, kwargs["device"] = torch.device(asked).type == "cuda", CPU
        if there and kwargs.get("generator") is not None:
            raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")
        result = function(*args, **kwargs)
        if asked is not None and given and isinstance(result, Tensor) and is_there(given[0]) != there:
            result = result.clone()  # `as_tensor` has handed its argument back
        if name in MAY_MIX or not there:
            return result
        if name in ("_pack_padded_sequence", "_pad_packed_sequence"):
            return marked(result[0]), result[1]
        if asked is not None and not given and name == "as_tensor":
            result = result.clone()
        return marked(result)

    def attribute(self, function, tensor):
        name = getattr(function.__self__, "__name__", "")
        if name in ("device", "is_cuda", "is_cpu", "grad") and is_there(tensor):
            return marked(function(tensor)) if name == "grad" else {"device": CUDA, "is_cuda": True}.get(name, False)
        return function(tensor)

    def move(self, name, args, kwargs):
        tensor, copy = args[0], kwargs.pop("copy", False)
        if name != "to":
            device, dtype = torch.device(name), None
        elif args[1:] and isinstance(args[1], Tensor):
            device, dtype = CUDA if is_there(args[1]) else CPU, args[1].dtype
        else:
            device, dtype, *_ = torch._C._nn._parse_to(*args[1:], **kwargs)
        if device and device.type == "meta":
            return tensor.to(device, dtype)
        there = device.type == "cuda" if device else is_there(tensor)
        result = tensor.to(dtype or tensor.dtype, copy=copy or there != is_there(tensor))
        return marked(result) if there else result


@contextlib.contextmanager
def installed():
    answers = {
        "is_available": True,
        "device_count": 1,
        "current_device": 0,
        "get_device_name": "a stand-in",
        "get_device_capability": (9, 0),
        "get_device_properties": SimpleNamespace(major=9, minor=0),
        "get_arch_list": ["sm_90"],
        "is_current_stream_capturing": False,
        "synchronize": None,
        "_exchange_device": 0,  # these two are behind `with torch.cuda.device(0)`
        "_maybe_exchange_device": 0,
    }
    replies = {name: lambda *_, answer=answer, **__: answer for name, answer in answers.items()}
    obstacle.cache_clear()
    with (
        mock.patch.multiple(torch.cuda, **replies),
        mock.patch.object(cell, "checked_kernels", lambda device: cell.PLAIN),  # Triton needs the real thing
        # PyPI's build for Linux has CUDA, and would turn to the driver for these.
        mock.patch.object(torch.accelerator, "current_accelerator", lambda *_, **__: None),
        torch.backends.cudnn.flags(enabled=False),
        StandIn(),
    ):
        yield
    obstacle.cache_clear()
