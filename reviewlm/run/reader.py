"""A saved run, for use from Python."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from reviewlm.errors import InputError, strings
from reviewlm.run import formats, ledger
from reviewlm.settings import MODELS, TorchSettings, validate
from reviewlm.text.cleaning import clean

if TYPE_CHECKING:
    from reviewlm.clusters.assignment import Clustering
    from reviewlm.generator import Generator


class Run:
    """The folder that `reviewlm report` or the notebooks wrote. Each part is read once, on first use."""

    def __init__(self, path: str | Path, *, device: str = "auto") -> None:
        self.path = Path(path).expanduser()
        self.settings: dict[str, Any] = ledger.read_summary(self.path)["settings"]
        self._device = validate(TorchSettings, {"device": device}).device

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    @cached_property
    def reviews(self) -> pd.DataFrame:
        """A row per review: text (cleaned), split, cluster, and the other columns of the input."""
        return formats.read_reviews(self.path)

    @cached_property
    def clusters(self) -> pd.DataFrame:
        """A row per cluster: cluster, name, size, length, spread, keywords."""
        return formats.read_clusters(self.path)

    @cached_property
    def metrics(self) -> dict[str, Any]:
        return ledger.read_metrics(self.path)

    @property
    def models(self) -> list[str]:
        """The names of the trained models."""
        return [name for name in MODELS if formats.has_model(self.path, name)]

    def generator(self, model: str | None = None) -> Generator:
        """A trained model; by default the first of `models`."""
        if not self.models:
            raise InputError(
                f"{self.path} has no saved model. Give a folder where 03_training or `reviewlm report` ran."
            )
        if model is not None and model not in self.models:
            raise InputError(f"{self.path} has no model {model!r}. Choose one of: {', '.join(self.models)}.")
        return formats.read_generator(self.path, model or self.models[0], self._device)

    def assign(self, texts: str | Iterable[str]) -> list[int]:
        """The cluster of each text, after cleaning it as the run's reviews were."""
        cleaning = formats.read_cleaning(self.path)
        cleaned = [clean(text, **cleaning) for text in strings(texts, "a text to assign")]
        return self._clustering.assign(cleaned).tolist() if cleaned else []

    @cached_property
    def _clustering(self) -> Clustering:
        return formats.read_clustering(self.path, self._device)
