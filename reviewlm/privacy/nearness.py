"""The privacy test of a synthetic table: do its rows lie nearer to the training reviews than to the held-out ones?

A writer that has memorised nothing cannot tell the two apart, so a row's nearest real review is a training review as
often as their number explains. That is scaled to 50%, and copies score 100%.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import norm
from sklearn.metrics import pairwise_distances_chunked

from reviewlm.measures.estimates import Estimate
from reviewlm.measures.novelty import word_vectorizer

LIMIT = 0.55
FEWEST = 20  # rows with one nearest review. With fewer, even copies could be luck.
TIE = -1


@dataclass(frozen=True)
class Nearness:
    """One way to compare. `nearest` gives, for each row, the number of its nearest real review, and how near."""

    nearest: Callable[[pd.DataFrame], tuple[np.ndarray, np.ndarray]]
    real: pd.DataFrame  # with the `text` and the `split` of each

    @property
    def is_training(self) -> np.ndarray:
        return (self.real["split"] == "train").to_numpy()

    @property
    def odds(self) -> float:
        """That the nearest is a training review, by chance."""
        return self.is_training.sum() / max(1, (~self.is_training).sum())

    @classmethod
    def of_texts(
        cls, real: pd.DataFrame, form: Callable[[str], str], vectors: Callable[[Iterable[str]], Any] | None = None
    ) -> "Nearness":
        """By the cosine of the `vectors` of each `text` in that `form`; by default TF-IDF of words and word pairs."""
        real = real.assign(text=real["text"].map(form)).drop_duplicates("text")
        vectors = vectors or word_vectorizer().fit(real["text"]).transform
        theirs = vectors(real["text"])

        def best(distances: np.ndarray, _: int) -> np.ndarray:
            least = distances.min(1)
            tied = (distances <= least[:, None] + 1e-6).sum(1) > 1
            return np.c_[np.where(tied, TIE, distances.argmin(1)), 1 - least]

        def nearest(rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
            ours = vectors(rows["text"].map(form))
            parts = pairwise_distances_chunked(ours, theirs, reduce_func=best, metric="cosine", working_memory=128)
            found = np.concatenate(list(parts))
            return found[:, 0].astype(int), found[:, 1]

        return cls(nearest, real)

    @classmethod
    def of_columns(cls, real: pd.DataFrame, columns: list[str]) -> "Nearness":
        """A row points to a review if that one alone has its values."""
        alone = np.flatnonzero(~real.duplicated(columns, keep=False))
        index = pd.MultiIndex.from_frame(real[columns].iloc[alone])

        def nearest(rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
            return np.r_[alone, TIE][index.get_indexer(pd.MultiIndex.from_frame(rows[columns]))], np.ones(len(rows))

        return cls(nearest, real)

    def share(self, rows: pd.DataFrame) -> Estimate:
        """Rows with the same nearest review stand or fall together, so Wilson's interval counts fewer of them."""
        found = self.nearest(rows)[0]
        if len(found := found[found != TIE]) < FEWEST:
            return Estimate()
        p, n, z = self.is_training[found].mean(), len(found) ** 2 / (np.bincount(found) ** 2).sum(), norm.ppf(0.975)
        centre, margin = p + z**2 / (2 * n), z * np.sqrt(p * (1 - p) / n + z**2 / (4 * n**2))
        ends = np.clip((centre + np.array([-margin, margin])) / (1 + z**2 / n), 0, 1)
        return Estimate(*(float(x / (x + self.odds * (1 - x))) for x in (p, *ends)))

    def excess(self, rows: pd.DataFrame) -> np.ndarray:
        """No row if they pass; or else those nearest to training reviews, as many as new ones must replace."""
        found, similarity = self.nearest(rows)
        suspects, n = np.flatnonzero((found != TIE) & self.is_training[found]), (found != TIE).sum()
        allowed = n * LIMIT * self.odds / (LIMIT * self.odds + 1 - LIMIT)
        if n < FEWEST or len(suspects) <= allowed:
            return suspects[:0]
        # A new row helps only if it is nearest to a held-out review.
        wanted = np.ceil(len(suspects) - allowed + 1) * (1 + self.odds)
        return suspects[np.argsort(-similarity[suspects], kind="stable")[: int(wanted)]]
