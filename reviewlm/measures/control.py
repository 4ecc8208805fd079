"""Does a generated review land in the cluster, and show the values, that were asked for?"""

import numpy as np
import pandas as pd

from reviewlm.clusters.assignment import Clustering
from reviewlm.clusters.embedding import Embedder
from reviewlm.data.attributes import ANY, Attribute
from reviewlm.measures.estimates import Estimate, share


def cluster_accuracy(samples: pd.DataFrame) -> Estimate:
    """The share of `samples` whose `assigned` cluster is the requested `cluster`."""
    return share(int((samples["assigned"] == samples["cluster"]).sum()), len(samples))


def accuracy_by_cluster(samples: pd.DataFrame) -> pd.Series:
    return (samples["assigned"] == samples["cluster"]).groupby(samples["cluster"]).mean()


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


def confusion(samples: pd.DataFrame, k: int) -> np.ndarray:
    """Counts (k, k): a row for each requested cluster, a column for each assigned one."""
    return np.bincount(samples["cluster"] * k + samples["assigned"], minlength=k * k).reshape(k, k)
