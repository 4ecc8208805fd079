"""A theme is one problem. A clause has the theme of the centre nearest to it, and a review those of all its clauses."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from reviewlm.themes import CATALOGUE
from reviewlm.themes import clauses as text
from reviewlm.themes.modes import unit

FITS, SURE = 0.56, 0.66  # the cosines with a centre from which a clause belongs to it, and surely does
PRAISE = -0.3  # the log-odds of a complaint below which a clause is not looked at
UNDECIDED = -1.0  # and those of a review above which one clause can make it a complaint
CUES = {problem: re.compile(rf"\b(?:{cue})", re.IGNORECASE) for problem, cue in CATALOGUE["cues"].items()}
GENERAL = 3  # directions that all outcomes share, and that tell no problem from another

Embed = Callable[[Sequence[str]], np.ndarray]


@dataclass(frozen=True)
class Reader:
    """From reviews to the vectors of their clauses."""

    embed: Embed
    weights: dict[str, float]  # of terms, for `complaining`
    products: list[str]

    def __call__(self, reviews: pd.Series, least: float = PRAISE) -> tuple[pd.DataFrame, np.ndarray]:
        """Each `clause` that `sounds` enough like a complaint, under the label of its review."""
        table = text.clauses(reviews).to_frame("clause")
        table["sounds"] = text.complaining(table["clause"], self.weights)
        table = table[table["sounds"] >= least]
        return table, self.vectors(table["clause"].tolist())

    def plain(self, clauses: Sequence[str]) -> np.ndarray:
        return unit(self.embed(text.blanked(clauses, self.products))) if clauses else self.outcomes[:0]

    def vectors(self, clauses: Sequence[str]) -> np.ndarray:
        vectors, general = self.plain(clauses), np.linalg.svd(self.outcomes, full_matrices=False)[2][:GENERAL]
        return unit(vectors - vectors @ general.T @ general)

    @cached_property
    def outcomes(self) -> np.ndarray:
        return self.plain(CATALOGUE["outcomes"])


@dataclass(frozen=True)
class Themes:
    """Each of the `centres` (K, D) stands for one of the `problems`, or for none, which is "".

    A problem is a name from the catalogue, a customer's clause, or a user's example. The themes' have `names`.
    """

    reader: Reader
    centres: np.ndarray
    problems: list[str]
    names: dict[str, str]
    own: int = 0  # the last so many centres are the user's, and take no clause from the others

    def __call__(self, reviews: pd.Series) -> pd.DataFrame:
        """A row for each `clause` and `theme` of it, under the label of its review.

        It has how well it `fits` that, and how much it `sounds` like a complaint.
        """
        table, vectors = self.reader(
            reviews, -np.inf if self.own else PRAISE
        )  # the weights may not know a user's words
        ours = len(self.centres) - self.own
        found = nearest(table, vectors, self.centres[:ours], self.problems[:ours])
        found = found[found["sounds"] >= PRAISE]
        if self.own:
            found = pd.concat([found, nearest(table, vectors, self.centres[ours:], self.problems[ours:])])
        return found.assign(theme=found.pop("problem").map(self.names)).dropna(subset="theme")

    def of(self, reviews: pd.Series) -> pd.Series:
        """Each review's themes, as a list. The labels of the `reviews` must differ."""
        return listed(self(reviews), reviews.index)

    def sounds(self, reviews: pd.Series) -> pd.Series:
        """The log-odds that each is a low rating, by its words. Where all reviews were low, so is any.

        The words may be new to the run, as "caught fire" would be, so a clause that names a problem can decide.
        """
        weights = self.reader.weights
        odds = pd.Series(text.complaining(reviews.str[: text.READ], weights) + (not weights), reviews.index)
        found = nearest(*self.reader(reviews[odds.between(UNDECIDED, 0)], UNDECIDED), self.centres, self.problems)
        return odds.mask(odds.index.isin(found.index), 1.0)


def nearest(table: pd.DataFrame, vectors: np.ndarray, centres: np.ndarray, problems: Sequence[object]) -> pd.DataFrame:
    """The clauses that are near enough to the centre of a `problem`, have its cue, and are nearer to no other."""
    fits, meant = vectors @ centres.T, np.array(problems, object)
    for problem, cue in CUES.items():
        is_near = fits[:, own := meant == problem].max(1, initial=0) >= FITS
        lacking = [row for row in np.flatnonzero(is_near) if not cue.search(table["clause"].iloc[row])]
        fits[np.ix_(np.array(lacking, int), own)] = 0
    table = table.assign(problem=meant[fits.argmax(1)], fits=fits.max(1))
    return table[(table["fits"] >= FITS) & (table["problem"] != "")]


def listed(clauses: pd.DataFrame, reviews: pd.Index) -> pd.Series:
    """From a table of `clauses`, the themes of each of these `reviews`."""
    found = clauses["theme"].groupby(level=0).unique().to_dict()
    return pd.Series([list(found.get(label, ())) for label in reviews], reviews, object)
