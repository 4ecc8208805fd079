"""Does a generated review land in the cluster that was asked for?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats


@dataclass(frozen=True)
class Share:
    """A proportion and its 95% Wilson interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, hits: pd.Series) -> "Share":
        test = stats.binomtest(int(hits.sum()), len(hits))
        low, high = test.proportion_ci(method="wilson")
        return cls(float(test.statistic), float(low), float(high))

    def __str__(self) -> str:
        return f"{self.value:.0%} ({self.low:.0%} to {self.high:.0%})"


@dataclass(frozen=True)
class Trend:
    """Spearman's rank correlation and its two-sided p-value, or None for both where there is none."""

    rho: float | None
    p: float | None

    @property
    def direction(self) -> str:
        if self.rho is None or self.p is None or self.p >= 0.05:
            return "shows no clear trend"
        return "rises" if self.rho > 0 else "falls"

    def __str__(self) -> str:
        if self.rho is None or self.p is None:
            return "too few differences to test"
        return f"rank correlation {self.rho:+.2f}, " + ("p < 0.001" if self.p < 0.001 else f"p = {self.p:.2g}")


def trend(cause: pd.Series, accuracy: pd.Series) -> Trend:
    """Does accuracy move with `cause` over the clusters? They are few, so p comes from permutations."""
    ranks = pd.DataFrame({"cause": cause, "accuracy": accuracy}).dropna().rank()
    if len(ranks) < 3 or ranks.nunique().min() < 2:
        return Trend(None, None)
    method = stats.PermutationMethod(rng=np.random.default_rng(0))
    result = stats.pearsonr(ranks["cause"], ranks["accuracy"], method=method)
    return Trend(float(result.statistic), float(result.pvalue))


def cluster_accuracy(samples: pd.DataFrame) -> Share:
    """The share of `samples` whose `assigned` cluster is the requested `cluster`."""
    return Share.of(samples["assigned"] == samples["cluster"])


def accuracy_by_cluster(samples: pd.DataFrame) -> pd.Series:
    return (samples["assigned"] == samples["cluster"]).groupby(samples["cluster"]).mean()


def confusion(samples: pd.DataFrame, k: int) -> np.ndarray:
    """Counts (k, k): a row for each requested cluster, a column for each assigned one."""
    return np.bincount(samples["cluster"] * k + samples["assigned"], minlength=k * k).reshape(k, k)


def difference(first: pd.DataFrame, second: pd.DataFrame) -> Share:
    """The Cluster Accuracy of `first` less that of `second`, with Newcombe's interval."""
    a, b = cluster_accuracy(first), cluster_accuracy(second)
    gap = a.value - b.value
    below, above = np.hypot(a.value - a.low, b.high - b.value), np.hypot(a.high - a.value, b.value - b.low)
    return Share(gap, float(gap - below), float(gap + above))
