"""Which cluster a text belongs to."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from reviewlm.clusters.embedding import Embedder
from reviewlm.errors import InputError


@dataclass(frozen=True)
class Clustering:
    """The judge: an embedder, and the centroids that k-means found in its space.

    Where the clusters are the values of a column, a linear classifier decides in place of the nearest centroid.
    """

    embedder: Embedder
    centroids: np.ndarray  # (k, D)
    classifier: np.ndarray | None = None  # (k, D + 1), with the bias last

    @classmethod
    def of_labels(cls, embedder: Embedder, vectors: np.ndarray, labels: np.ndarray, k: int) -> "Clustering":
        """Fitted by logistic regression. Each label counts alike, however rare; one that is absent is never given."""
        from sklearn.linear_model import LogisticRegression  # which `assign` would wait for

        fitted = LogisticRegression(class_weight="balanced", max_iter=1_000).fit(vectors, labels)
        rows = np.c_[fitted.coef_, fitted.intercept_]
        centroids, classifier = np.zeros((k, vectors.shape[1]), np.float32), np.zeros((k, rows.shape[1]), np.float32)
        classifier[:, -1] = -np.inf
        classifier[fitted.classes_] = rows if len(rows) > 1 else [-rows[0], rows[0]]
        centroids[fitted.classes_] = [vectors[labels == label].mean(0) for label in fitted.classes_]
        return cls(embedder, centroids, classifier)

    @staticmethod
    def check_told_apart(vectors: np.ndarray, k: int) -> None:
        """An embedder gives one vector to all that it cannot read. k-means needs k that differ beyond rounding."""
        left = (
            np.arange(len(vectors)) if len(vectors) < 20_000 else np.linspace(0, len(vectors) - 1, 20_000).astype(int)
        )
        for found in range(k):
            if not len(left):
                raise InputError(
                    f"The embedder tells only {found} of the training reviews apart, fewer than the {k} clusters. "
                    "It may not know their script, or emoji. Set another embedder, or fewer clusters."
                )
            left = left[np.abs(vectors[left] - vectors[left[0]]).max(1) > 1e-4]

    def __len__(self) -> int:
        return len(self.centroids)

    def assign(self, texts: Iterable[str]) -> np.ndarray:
        """The cluster of each cleaned text."""
        return self.decide(self.embedder(texts))

    def decide(self, vectors: np.ndarray) -> np.ndarray:
        """The cluster of each vector, as `KMeans.predict` or `LogisticRegression.predict` finds it."""
        blocks = np.split(vectors, range(10_000, len(vectors), 10_000))
        return np.concatenate([self._scores(block.astype(float)).argmax(1) for block in blocks])

    def scores(self, vectors: np.ndarray) -> np.ndarray:
        """(N, k), highest for the cluster that `decide` gives. One that is never given gets the lowest of all."""
        scores = self._scores(vectors)
        return scores.clip(min=scores[np.isfinite(scores)].min())

    def _scores(self, vectors: np.ndarray) -> np.ndarray:
        if self.classifier is None:
            return vectors @ self.centroids.T - (self.centroids.astype(vectors.dtype) ** 2).sum(1) / 2
        return vectors @ self.classifier[:, :-1].T + self.classifier[:, -1]

    def distances(self, vectors: np.ndarray, clusters: np.ndarray) -> np.ndarray:
        """From each vector to the centroid of its cluster."""
        blocks = (slice(start, start + 10_000) for start in range(0, len(vectors), 10_000))
        return np.concatenate([np.linalg.norm(vectors[b] - self.centroids[clusters[b]], axis=1) for b in blocks])
