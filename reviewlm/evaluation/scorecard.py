"""`measures.Reference` on a small sample, as copies of earlier notebooks call it."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from reviewlm.clusters.assignment import Clustering
from reviewlm.evaluation import measures
from reviewlm.settings import ScorecardSettings

LABELS, STYLES = {name: measures.LABELS[name] for name in measures.SWEEP}, measures.STYLES


@dataclass(frozen=True)
class Scorecard:
    reviews: pd.DataFrame
    clustering: Clustering
    settings: ScorecardSettings

    @property
    def per_cluster(self) -> int:
        return self._reference.per_cluster

    def real(self, split: str) -> pd.DataFrame:
        return self._reference.sample(split, self._reference.size)

    def __call__(self, written: pd.DataFrame) -> dict[str, float]:
        return self._reference(written)

    @cached_property
    def _reference(self) -> measures.Reference:
        size = self.settings.comparison_samples
        return measures.Reference(self.reviews, self.clustering, self.settings, "test", size, balanced=True)
