"""New reviews among a run's clusters: where each belongs, and whether it fits at all."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import regex

from reviewlm.clusters.assignment import Clustering

UNUSUAL = 0.01  # the share of the run's held-out reviews that lie too far from their cluster
STRANGE = 0.5  # a review is unusual too if more than this share of its words are in none of the run's
COLUMNS = ["cluster", "cluster_name", "similarity", "unusual"]
_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*+")


@dataclass(frozen=True)
class Placement:
    clustering: Clustering
    least: float  # similarity
    words: frozenset[str]

    @classmethod
    def of(cls, clustering: Clustering, reviews: pd.DataFrame) -> "Placement":
        held_out = reviews.loc[reviews["split"] != "train", "text"]
        vectors = clustering.embedder(held_out.sample(min(len(held_out), 2_000), random_state=0))
        words = frozenset(_WORD.findall(" ".join(set(" ".join(reviews["text"].head(100_000)).split()))))
        return cls(clustering, float(np.quantile(_nearest(clustering, vectors)[1], UNUSUAL)), words)

    def __call__(self, cleaned: pd.Series, names: Iterable[str]) -> pd.DataFrame:
        """The `COLUMNS` for each cleaned text. An empty one has no cluster."""
        table = pd.DataFrame({"cluster": pd.Series(dtype="Int64"), "similarity": pd.Series(dtype=float)}, cleaned.index)
        if (worded := cleaned != "").any():
            vectors = self.clustering.embedder.once(cleaned[worded])
            table.loc[worded, "cluster"], table.loc[worded, "similarity"] = _nearest(self.clustering, vectors)
        # The embedder puts gibberish near the reviews of a word or two, so distance alone would pass it.
        strange = [sum(w not in self.words for w in some) > STRANGE * len(some) for some in map(_WORD.findall, cleaned)]
        return table.assign(
            cluster_name=table["cluster"].map(dict(enumerate(names))),
            unusual=~(table["similarity"] >= self.least) | np.array(strange, bool),
        )[COLUMNS]


def _nearest(clustering: Clustering, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each vector's cluster, and its cosine with that centroid."""
    clusters = clustering.decide(vectors)
    own, centres = vectors.astype(float), clustering.centroids[clusters]
    lengths = np.linalg.norm(own, axis=1) * np.linalg.norm(centres, axis=1)
    return clusters, (own * centres).sum(1) / lengths.clip(min=1e-12)
