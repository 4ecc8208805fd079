"""Cluster customer reviews, train an LSTM that writes new ones of any cluster, and measure how well it works."""

import importlib
from typing import TYPE_CHECKING, Any

from reviewlm.errors import InputError, NotebookError

if TYPE_CHECKING:
    from reviewlm.report.build import build_report
    from reviewlm.run.reader import Run

__all__ = ["InputError", "NotebookError", "Run", "build_report"]
_MODULES = {"Run": "reviewlm.run.reader", "build_report": "reviewlm.report.build"}


def __getattr__(name: str) -> Any:
    """These are imported on first use, so that the model, its training and its decoding need only torch and NumPy."""
    if name not in _MODULES:
        raise AttributeError(f"module 'reviewlm' has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
