"""Does a generated review land in the cluster that was asked for?"""

import numpy as np
import pandas as pd

from reviewlm.evaluation.estimates import Estimate, share


def cluster_accuracy(samples: pd.DataFrame) -> Estimate:
    """The share of `samples` whose `assigned` cluster is the requested `cluster`."""
    return share(int((samples["assigned"] == samples["cluster"]).sum()), len(samples))


def accuracy_by_cluster(samples: pd.DataFrame) -> pd.Series:
    return (samples["assigned"] == samples["cluster"]).groupby(samples["cluster"]).mean()


def confusion(samples: pd.DataFrame, k: int) -> np.ndarray:
    """Counts (k, k): a row for each requested cluster, a column for each assigned one."""
    return np.bincount(samples["cluster"] * k + samples["assigned"], minlength=k * k).reshape(k, k)
