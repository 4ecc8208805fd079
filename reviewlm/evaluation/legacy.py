"""`measures.Reference` as users' copies of released notebooks call it. Nothing else does."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from reviewlm.clusters.assignment import Clustering
from reviewlm.evaluation import measures
from reviewlm.evaluation.measures import Reference

LABELS, STYLES = {name: measures.LABELS[name] for name in measures.SWEEP}, measures.STYLES


class Panel:
    def __init__(self, reviews: pd.DataFrame, embedder: Any, settings: Any) -> None:
        self._full = Reference(reviews, Clustering(embedder, np.empty(0)), settings, "test", measures.FULL_SIZE)
        self.test, self.real = self._full.real, self._full.sample

    def __call__(self, written: pd.DataFrame) -> dict[str, float]:
        return self._full(written, [name for name in measures.REALISM if name != "strong_detector_auc"])


@dataclass
class Scorecard:
    reviews: pd.DataFrame
    clustering: Clustering
    settings: Any

    def __post_init__(self) -> None:
        size = self.settings.comparison_samples
        self._small = Reference(self.reviews, self.clustering, self.settings, "test", size, balanced=True)
        self.per_cluster, self.real = self._small.per_cluster, lambda split: self._small.sample(split, size)

    def __call__(self, written: pd.DataFrame) -> dict[str, float]:
        return self._small(written)
