"""Reading the curves of a training history."""

import pandas as pd


def best_epoch(history: pd.DataFrame) -> int:
    """The epoch with the lowest validation loss."""
    return int(history.set_index("epoch")["validation_loss"].idxmin())


def overfitting_epoch(history: pd.DataFrame) -> int | None:
    """The epoch after which validation loss stays higher while training loss goes on falling, if there is one."""
    losses, best = history.set_index("epoch"), best_epoch(history)
    change = losses.iloc[-1][["training_loss", "validation_loss"]] - losses.loc[best]
    return best if change["training_loss"] < 0 < change["validation_loss"] else None
