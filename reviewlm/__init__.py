"""Cluster customer reviews, train an LSTM that writes new ones of any cluster, and measure how well it works."""

from reviewlm.errors import InputError
from reviewlm.run.reader import Run

__all__ = ["InputError", "Run"]
