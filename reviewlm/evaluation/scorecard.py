"""Control and realism together, on a small sample: for comparing many ways of writing."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from reviewlm.clusters.assignment import Clustering
from reviewlm.evaluation import novelty, realism
from reviewlm.settings import ScorecardSettings

LABELS = {
    "cluster_accuracy": "Cluster Accuracy",
    "detector_auc": "detector AUC",
    "fluency_ratio": "fluency ratio",
    "novelty": "novelty",
    "distinct_bigrams": "distinct word pairs",
}
STYLES = {"Cluster Accuracy": ".0%", "novelty": ".1%", "distinct word pairs": ".0%"}
READ_FOR_FLUENCY = 0.2  # of a sample; the language model is the slowest of the judges


@dataclass(frozen=True)
class Scorecard:
    """Call it on `per_cluster` reviews of each cluster, with the columns cluster and text."""

    reviews: pd.DataFrame  # the run's
    clustering: Clustering
    settings: ScorecardSettings

    @property
    def per_cluster(self) -> int:
        return max(1, self.settings.comparison_samples // len(self.clustering))

    def real(self, split: str) -> pd.DataFrame:
        """As many real reviews of each cluster, where the split has them."""
        return self._shuffled(self.reviews[self.reviews["split"] == split]).groupby("cluster").head(self.per_cluster)

    def __call__(self, written: pd.DataFrame) -> dict[str, float]:
        written, real = self._shuffled(written), self.real("test")["text"].tolist()
        texts = written["text"].tolist()
        return {
            "cluster_accuracy": float(np.mean(self.clustering.assign(texts) == written["cluster"])),
            "detector_auc": realism.detector_auc(real, texts, self.clustering.embedder, self.settings.seed),
            "fluency_ratio": self._perplexity(texts) / self._real_perplexity,
            "novelty": novelty.novelty(texts, self.reviews.loc[self.reviews["split"] == "train", "text"].tolist()),
            "distinct_bigrams": novelty.distinct_bigrams(texts),
        }

    @cached_property
    def _real_perplexity(self) -> float:
        return self._perplexity(self._shuffled(self.real("test"))["text"].tolist())

    def _perplexity(self, texts: list[str]) -> float:
        if not self.settings.fluency_model:
            return np.nan
        read = texts[: 1 + int(READ_FOR_FLUENCY * self.settings.comparison_samples)]
        return realism.outside_perplexity(read, self.settings.fluency_model, self.settings.device)

    def _shuffled(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.sample(frac=1, random_state=self.settings.seed)
