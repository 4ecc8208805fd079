"""Reading the curves of a training history."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from reviewlm.measures.estimates import Estimate
from reviewlm.training.convergence import has_stalled

FLAT = 0.01  # nats per word
SETTLED = 3  # epochs without a gain


@dataclass(frozen=True)
class Curve:
    history: pd.DataFrame  # a row per epoch

    @property
    def best_epoch(self) -> int:
        """The one with the lowest validation loss."""
        return int(self._by_epoch["validation_loss"].idxmin())

    @property
    def overfitting_epoch(self) -> int | None:
        """The epoch after which validation loss stays higher while training loss goes on falling, if there is one."""
        losses = self._by_epoch[["training_loss", "validation_loss"]]
        change = losses.iloc[-1] - losses.loc[self.best_epoch]
        return self.best_epoch if change["training_loss"] < 0 < change["validation_loss"] else None

    @property
    def converged(self) -> bool:
        """Whether the validation loss has clearly risen again, or has stopped falling."""
        losses = self.history["validation_loss"]
        return bool(losses.iloc[-1] > losses.min() + FLAT) or has_stalled(losses, SETTLED)

    @property
    def turning_point(self) -> Estimate:
        """The best epoch, between the first and the last that are as good to within `FLAT`.

        If the last of all is among those, the turn may be yet to come, and the range is open.
        """
        losses = self._by_epoch["validation_loss"]
        near = losses.index[losses <= losses.min() + FLAT]
        return Estimate(self.best_epoch, int(near[0]), np.inf if near[-1] == losses.index[-1] else int(near[-1]))

    @property
    def later_gain(self) -> Estimate:
        """Cluster Accuracy in the last three epochs, less that in the three around the best. None counts twice."""
        counts, best = self._by_epoch["confusion"].map(np.vstack), self.best_epoch
        if (late := counts.loc[best + 2 :].tail(3)).empty:
            return Estimate()
        totals = late.sum(), counts.loc[best - 1 : best + 1].sum()
        after, around = (Estimate.share(np.trace(total), total.sum()) for total in totals)
        return after - around

    @property
    def _by_epoch(self) -> pd.DataFrame:
        return self.history.set_index("epoch")
