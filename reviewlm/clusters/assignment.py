"""Which cluster a text belongs to."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import pairwise_distances_argmin

from reviewlm.clusters.embedding import Embedder


@dataclass(frozen=True)
class Clustering:
    """An embedder and the centroids that k-means found in its space."""

    embedder: Embedder
    centroids: np.ndarray  # (k, D)

    def __len__(self) -> int:
        return len(self.centroids)

    def assign(self, texts: Iterable[str], *, label: str = "") -> np.ndarray:
        """The nearest centroid to each cleaned text, as `KMeans.predict` finds it."""
        return pairwise_distances_argmin(self.embedder(texts, label=label), self.centroids)
