"""Which cluster a text belongs to."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import pairwise_distances_argmin_min

from reviewlm.clusters.embedding import Embedder


@dataclass(frozen=True)
class Clustering:
    """An embedder and the centroids that k-means found in its space."""

    embedder: Embedder
    centroids: np.ndarray  # (k, D)

    def __len__(self) -> int:
        return len(self.centroids)

    def assign(self, texts: Iterable[str]) -> np.ndarray:
        """The cluster of each cleaned text."""
        return self.nearest(self.embedder(texts))[0]

    def nearest(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nearest centroid to each vector, as `KMeans.predict` finds it, and the distance to it."""
        return pairwise_distances_argmin_min(vectors, self.centroids)
