"""Cluster customer reviews, train an LSTM that writes new ones of any cluster, and measure how well it works."""

from typing import TYPE_CHECKING, Any

from reviewlm.errors import InputError

if TYPE_CHECKING:
    from reviewlm.run.reader import Run

__all__ = ["InputError", "Run"]


def __getattr__(name: str) -> Any:
    """`Run` is imported on first use, so that the model, its training and its decoding need only torch and NumPy."""
    if name != "Run":
        raise AttributeError(f"module 'reviewlm' has no attribute {name!r}")
    from reviewlm.run.reader import Run

    return Run


def __dir__() -> list[str]:
    return __all__
