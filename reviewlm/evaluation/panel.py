"""`measures.Reference` at full size, as copies of earlier notebooks call it."""

import numpy as np
import pandas as pd

from reviewlm.clusters.assignment import Clustering
from reviewlm.clusters.embedding import Embedder
from reviewlm.evaluation.measures import FULL_SIZE, REALISM, Reference
from reviewlm.settings import EvaluationSettings


class Panel:
    def __init__(self, reviews: pd.DataFrame, embedder: Embedder, settings: EvaluationSettings) -> None:
        self._reference = Reference(reviews, Clustering(embedder, np.empty(0)), settings, "test", FULL_SIZE)
        self.test, self.real = self._reference.real, self._reference.sample

    def __call__(self, written: pd.DataFrame) -> dict[str, float]:
        return self._reference(written, [name for name in REALISM if name != "strong_detector_auc"])
