"""Where tensors live."""

import torch

from reviewlm.errors import InputError


def resolve(device: str) -> torch.device:
    """The device for a setting: `auto` is CUDA when it is there."""
    if device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    chosen = torch.device(device)
    if chosen.type == "cuda" and (chosen.index or 0) >= torch.cuda.device_count():
        raise InputError(f"PyTorch finds no device {device} here. Use device=auto or device=cpu.")
    return chosen
