"""Whether a validation loss still falls. Training stops by this rule, and verdicts wait for it."""

import math
from collections.abc import Iterable

LEAST_GAIN = 0.001  # nats per word


def stalls(losses: Iterable[float]) -> list[bool]:
    """For each epoch, whether it failed to gain on the last one that did."""
    best, stalled = math.inf, []
    for loss in losses:
        stalled.append(loss > best - LEAST_GAIN)
        best = best if stalled[-1] else loss
    return stalled


def has_stalled(losses: Iterable[float], epochs: int) -> bool:
    """In each of the last so many."""
    return 0 < epochs == sum(stalls(losses)[-epochs:])
