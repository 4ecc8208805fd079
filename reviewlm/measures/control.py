"""Does a generated review land in the cluster, and show the values, that were asked for?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from reviewlm.clusters.assignment import Clustering
from reviewlm.clusters.embedding import Embedder
from reviewlm.data.attributes import ANY, Attribute
from reviewlm.measures.estimates import Estimate


@dataclass(frozen=True)
class Control:
    """Of `samples`, each with the `cluster` that was requested and the one that it was `assigned` to."""

    samples: pd.DataFrame

    @property
    def accuracy(self) -> Estimate:
        """Cluster Accuracy."""
        return Estimate.share(int(self._hits.sum()), len(self.samples))

    @property
    def by_cluster(self) -> pd.Series:
        return self._hits.groupby(self.samples["cluster"]).mean()

    def confusion(self, k: int) -> np.ndarray:
        """Counts (k, k): a row for each requested cluster, a column for each assigned one."""
        return np.bincount(self.samples["cluster"] * k + self.samples["assigned"], minlength=k * k).reshape(k, k)

    @property
    def _hits(self) -> pd.Series:
        return self.samples["assigned"] == self.samples["cluster"]


def by_value(attribute: Attribute, reviews: pd.DataFrame, written: pd.DataFrame, embedder: Embedder) -> pd.DataFrame:
    """For each value, how often a judge finds it in the `real` test reviews that have it, and in the `synthetic` ones.

    The judge is a logistic regression on the training reviews' vectors, in which each value counts alike.
    """

    def coded(table: pd.DataFrame) -> pd.DataFrame:
        return table[["text"]].assign(code=attribute.codes(table[attribute.name])).query(f"code != {ANY}")

    def agreement(table: pd.DataFrame) -> pd.Series:
        found = judge.assign(table["text"]) if len(table) else np.zeros(0)
        return (table["code"] == found).groupby(table["code"]).mean().reindex(range(len(judge)))

    training, test = (coded(reviews[reviews["split"] == split]) for split in ("train", "test"))
    vectors, codes = embedder(training["text"]), training["code"].to_numpy()
    judge = Clustering.of_labels(embedder, vectors, codes, len(attribute.values))
    return pd.DataFrame({"real": agreement(test), "synthetic": agreement(coded(written))}).set_axis(attribute.values)
