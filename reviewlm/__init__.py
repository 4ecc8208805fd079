"""Cluster customer reviews, train an LSTM that writes new ones of any cluster, and measure how well it works."""

import importlib
from typing import TYPE_CHECKING, Any

from reviewlm.errors import InputError, NotebookError

if TYPE_CHECKING:
    from reviewlm.data.preview import read_reviews
    from reviewlm.report.build import build_lecture, build_report, build_segments, build_studies, build_synthetic
    from reviewlm.report.notebooks import copy_notebooks
    from reviewlm.run.reader import Run

__all__ = ["InputError", "NotebookError", "Run", "copy_notebooks", "read_reviews"]
__all__ += ["build_lecture", "build_report", "build_segments", "build_studies", "build_synthetic"]
_HOMES = {"Run": "run.reader", "read_reviews": "data.preview", "copy_notebooks": "report.notebooks"}


def __getattr__(name: str) -> Any:
    """These are imported on first use, so that the model, its training and its decoding need only torch and NumPy."""
    if name not in __all__:
        raise AttributeError(f"module 'reviewlm' has no attribute {name!r}")
    return getattr(importlib.import_module(f"reviewlm.{_HOMES.get(name, 'report.build')}"), name)


def __dir__() -> list[str]:
    return __all__
