"""Reading the curves of a training history."""

import numpy as np
import pandas as pd

from reviewlm.measures.estimates import Estimate, difference, share
from reviewlm.training.convergence import has_stalled

FLAT = 0.01  # nats per word
SETTLED = 3  # epochs without a gain


def best_epoch(history: pd.DataFrame) -> int:
    """The epoch with the lowest validation loss."""
    return int(history.set_index("epoch")["validation_loss"].idxmin())


def overfitting_epoch(history: pd.DataFrame) -> int | None:
    """The epoch after which validation loss stays higher while training loss goes on falling, if there is one."""
    losses, best = history.set_index("epoch"), best_epoch(history)
    change = losses.iloc[-1][["training_loss", "validation_loss"]] - losses.loc[best]
    return best if change["training_loss"] < 0 < change["validation_loss"] else None


def converged(history: pd.DataFrame) -> bool:
    """Whether the validation loss has clearly risen again, or has stopped falling."""
    losses = history["validation_loss"]
    return bool(losses.iloc[-1] > losses.min() + FLAT) or has_stalled(losses, SETTLED)


def turning_point(history: pd.DataFrame) -> Estimate:
    """The best epoch, between the first and the last that are as good to within `FLAT`.

    If the last of all is among those, the turn may be yet to come, and the range is open.
    """
    losses = history.set_index("epoch")["validation_loss"]
    near = losses.index[losses <= losses.min() + FLAT]
    return Estimate(best_epoch(history), int(near[0]), np.inf if near[-1] == losses.index[-1] else int(near[-1]))


def later_gain(history: pd.DataFrame) -> Estimate:
    """Cluster Accuracy in the last three epochs, less that in the three around the best. None counts twice."""
    counts, best = history.set_index("epoch")["confusion"].map(np.vstack), best_epoch(history)
    late, around = counts.loc[best + 2 :].tail(3), counts.loc[best - 1 : best + 1]
    if late.empty:
        return Estimate()
    return difference(*(share(np.trace(total), total.sum()) for total in (late.sum(), around.sum())))
