"""Numbers with 95% intervals, and what an interval says about a claim."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats


@dataclass(frozen=True)
class Estimate:
    """What could not be estimated is NaN."""

    value: float = np.nan
    low: float = np.nan
    high: float = np.nan

    def __format__(self, style: str) -> str:
        """By default, as a share."""
        value, low, high = (format(number, style or ".0%") for number in (self.value, self.low, self.high))
        if np.isnan(self.value):
            return "not measurable"
        return f"{value} (no interval)" if np.isnan(self.low) else f"{value} ({low} to {high})"

    def verdict(self, least: float = -np.inf, most: float = np.inf) -> str:
        """On the claim that the true value lies from `least` to `most`."""
        if least <= self.low and self.high <= most:
            return "holds"
        return "does not hold" if self.high < least or most < self.low else "cannot tell"

    @classmethod
    def share(cls, hits: int, trials: int) -> "Estimate":
        """With Wilson's interval."""
        low, high = stats.binomtest(int(hits), int(trials)).proportion_ci(method="wilson")
        return cls(hits / trials, float(low), float(high))

    def __sub__(self, other: "Estimate") -> "Estimate":
        """Of two independent shares, with Newcombe's interval."""
        gap = self.value - other.value
        below = np.hypot(self.value - self.low, other.high - other.value)
        above = np.hypot(self.high - self.value, other.value - other.low)
        return Estimate(gap, float(gap - below), float(gap + above))

    @classmethod
    def mean(cls, values: ArrayLike) -> "Estimate":
        """With Student's interval. One value has none, and neither have values that are all the same."""
        sample = np.asarray(values, float)
        if np.ptp(sample) == 0:
            return cls(float(sample[0]))
        return cls(float(sample.mean()), *map(float, stats.ttest_1samp(sample, 0).confidence_interval()))

    @classmethod
    def per_word(cls, totals: pd.Series, words: pd.Series) -> "Estimate":
        """The sum of the reviews' `totals` over that of their `words`. The interval counts reviews as independent."""
        ratio = totals.sum() / words.sum()
        return cls.mean(ratio + (totals - ratio * words) / words.mean())

    @classmethod
    def rank_correlation(cls, first: pd.Series, second: pd.Series) -> "Estimate":
        """Spearman's, with the interval of Bonett and Wright (2000). It takes at least five pairs."""
        pairs = pd.DataFrame({"first": first, "second": second}).dropna()
        if len(pairs) < 5 or pairs.nunique().min() < 2:
            return cls()
        rho = float(stats.spearmanr(pairs["first"], pairs["second"]).statistic)
        centre, margin = np.arctanh(np.clip(rho, -0.999, 0.999)), 1.96 * np.sqrt((1 + rho**2 / 2) / (len(pairs) - 3))
        return cls(rho, float(np.tanh(centre - margin)), float(np.tanh(centre + margin)))
