"""A theme is a crowd of clauses that name one problem. A review has the themes of all its clauses."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import resources

import numpy as np
import pandas as pd

from reviewlm.themes import clauses as text
from reviewlm.themes.modes import drawn, modes, unit
from reviewlm.themes.naming import title, typical_clauses

# These were chosen by reading the themes of the first and the last 12,000 Amazon reviews.
CLEAR = 0.3  # log-odds above which a clause helps to find the themes. Above 0, it can belong to one.
OUTCOME, OUTCOMES_THEME = 0.62, 0.57  # the cosine with an outcome from which a clause, or a theme, names no problem
GENERAL = 3  # directions that all outcomes share, and that tell no problem from another
FITS = 0.53  # the cosine with a centre from which a clause belongs to it
CLAIMS = 0.72  # and that from which a user's example stands for a theme that was found
AKIN, TOGETHER = 0.54, 3.3  # two crowds are one theme from this cosine, if they meet in reviews so many times chance
SYNONYMS = 0.72  # or from this cosine of their names
FEWEST, RAREST = 3, 0.005  # reviews of a theme, and their share of all
TELLING, COMPARED = 1.5, 500  # a theme is so many times as common in low ratings as in so many others
SEARCHED = 10_000  # clauses among which the themes are found
OUTCOMES = resources.files(__package__).joinpath("outcomes.txt").read_text(encoding="utf-8").splitlines()

Embed = Callable[[Sequence[str]], np.ndarray]


@dataclass(frozen=True)
class Themes:
    """Each of the `centres` (K, D) has a name, which several may share, and the clause that is most `typical` of it."""

    embed: Embed
    weights: dict[str, float]  # of terms, for `complaining`
    products: list[str]
    centres: np.ndarray
    names: list[str]
    typical: list[str]
    own: int = 0  # the last so many centres are the user's, whose words the `weights` may never have seen

    @classmethod
    def find(
        cls,
        low: pd.Series,
        others: pd.Series,
        embed: Embed,
        most: int,
        *,
        own: Mapping[str, Sequence[str]] = {},
        mask: Callable[[list[str]], list[str]] = list,
    ) -> "Themes":
        """Up to the `most` themes of the `low` ratings, and the user's `own`, each of which has some examples.

        The `others` show what is no complaint. A clause that `mask` changes is no name.
        """
        products = text.product_words(pd.concat([others, low]).sample(frac=1, random_state=0))
        themes = cls(embed, text.learn_weights(low, others), products, np.zeros((0, 0)), [], [])
        table, vectors = themes._read(read := low.sample(min(len(low), SEARCHED // 3), random_state=0))
        is_clear = (table["sounds"] >= CLEAR * bool(themes.weights)).to_numpy()
        table, vectors = table[is_clear][:SEARCHED].reset_index(names="review"), vectors[is_clear][:SEARCHED]
        centres = modes(vectors, table.groupby("review")["review"].transform("size").to_numpy(np.float32) ** -0.5)

        crowds = {int(place): some for place, some in _nearest(table, vectors, centres).groupby("centre")}
        holders, reviews = {place: set(some["review"]) for place, some in crowds.items()}, table["review"].nunique()
        usual = themes._shares(others.sample(min(len(others), COMPARED), random_state=0), centres)
        least = np.maximum(max(FEWEST, RAREST * reviews), TELLING * usual * len(read))
        large = [place for place in crowds if len(holders[place]) >= least[place]]
        problems = {place: holders[place] for place in large if themes._is_problem(crowds[place])}
        typical = typical_clauses({place: crowds[place] for place in problems}, products, mask)
        worded = dict(zip(typical, themes._embedded(list(typical.values())), strict=True))
        heads = _heads(problems, centres, worded, reviews, most)
        names = [title(typical[head]) for head in heads.values()]
        found = replace(
            themes, centres=centres[list(heads)], names=names, typical=list(map(typical.__getitem__, heads))
        )
        return found._with(own, vectors)

    def __call__(self, reviews: pd.Series) -> pd.DataFrame:
        """A row for each `clause` that sounds like a complaint and is no mere outcome, under the label of its review.

        It has its `theme`, if any; how well it `fits` that; and how much it `sounds` like a complaint.
        """
        table = _nearest(*self._read(reviews, every=self.own > 0), self.centres)
        table = table[(table["sounds"] >= 0) | (table["centre"] >= len(self.centres) - self.own)]
        return table.assign(theme=table.pop("centre").map(dict(enumerate(self.names))))

    def of(self, reviews: pd.Series) -> pd.Series:
        """Each review's themes, as a list. The labels of the `reviews` must differ."""
        found = self(reviews)["theme"].dropna().groupby(level=0).unique().to_dict()
        return pd.Series([list(found.get(label, ())) for label in reviews.index], reviews.index, object)

    def sounds(self, reviews: pd.Series) -> pd.Series:
        """The log-odds that each is a low rating, by its words. Where all reviews were low, so is any."""
        return pd.Series(text.complaining(reviews.str[: text.READ], self.weights) + (not self.weights), reviews.index)

    def _with(self, own: Mapping[str, Sequence[str]], vectors: np.ndarray) -> "Themes":
        """An example that is as good as a found theme gives it the user's name. Any other is a new centre."""
        claimed, centres, names, typical = dict[int, str](), list(self.centres), list[str](), self.typical.copy()
        for name, examples in own.items():
            for example, vector in zip(examples, self._specific(self._embedded(examples)), strict=True):
                fits = self.centres @ vector + np.isin(self.typical, [example])
                if fits.max(initial=0) >= CLAIMS:
                    claimed[int(fits.argmax())] = name
                else:  # a sentence has its own turns of phrase, which its neighbours even out
                    centres.append(drawn(vector, vectors))
                    names, typical = [*names, name], [*typical, example]
        renamed = {
            self.names[place]: name for place, name in claimed.items() if self.names.index(self.names[place]) == place
        }
        names = [claimed.get(place, renamed.get(name, name)) for place, name in enumerate(self.names)] + names
        return replace(
            self,
            centres=np.reshape(centres, (-1, vectors.shape[1])),
            names=names,
            typical=typical,
            own=len(centres) - len(self.centres),
        )

    def _read(self, reviews: pd.Series, *, every: bool = False) -> tuple[pd.DataFrame, np.ndarray]:
        table = text.clauses(reviews).to_frame("clause")
        table["sounds"] = text.complaining(table["clause"], self.weights)
        table = table[(table["sounds"] >= 0) | every]
        vectors = self._embedded(table["clause"].tolist())
        is_specific = (vectors @ self._outcomes.T).max(1) < OUTCOME
        return table[is_specific], self._specific(vectors[is_specific])

    def _shares(self, reviews: pd.Series, centres: np.ndarray) -> np.ndarray:
        """Of the reviews that have a clause at each centre."""
        found = _nearest(*self._read(reviews), centres)["centre"].dropna().reset_index().drop_duplicates()
        return np.bincount(found["centre"].astype(int), minlength=len(centres)) / max(1, len(reviews))

    def _is_problem(self, members: pd.DataFrame) -> bool:
        centre = unit(self._embedded(members["clause"].tolist()).mean(0))
        return bool((self._outcomes @ centre).max() < OUTCOMES_THEME)

    def _embedded(self, clauses: Sequence[str]) -> np.ndarray:
        return unit(self.embed(text.blanked(clauses, self.products))) if clauses else self._outcomes[:0]

    def _specific(self, vectors: np.ndarray) -> np.ndarray:
        general = np.linalg.svd(self._outcomes, full_matrices=False)[2][:GENERAL]
        return unit(vectors - vectors @ general.T @ general)

    @cached_property
    def _outcomes(self) -> np.ndarray:
        return self._embedded(OUTCOMES)


def _nearest(table: pd.DataFrame, vectors: np.ndarray, centres: np.ndarray) -> pd.DataFrame:
    fits = np.c_[vectors @ centres.T, np.full(len(vectors), FITS)]  # the last stands for no theme
    return table.assign(centre=np.where(fits.max(1) > FITS, fits.argmax(1), np.nan), fits=fits.max(1))


def _heads(
    holders: dict[int, set[int]], centres: np.ndarray, names: dict[int, np.ndarray], reviews: int, most: int
) -> dict[int, int]:
    """For each crowd of the `most` largest themes, the largest crowd of its theme. `holders` are their reviews.

    Customers put one problem in several ways, often in one review. Two problems meet only by chance.
    """
    heads: dict[int, int] = {}
    for place in sorted(holders, key=lambda place: -len(holders[place])):
        own, likeness = holders[place], centres @ centres[place]
        leading = sorted(set(heads.values()))  # through the others, a chain would join problems that are nothing alike
        often = [one for one in leading if len(own & holders[one]) * reviews >= TOGETHER * len(own) * len(holders[one])]
        akin = [one for one in often if likeness[one] >= AKIN]
        akin += [one for one in leading if names[one] @ names[place] >= SYNONYMS]
        heads[place] = max(akin, key=likeness.__getitem__, default=place)
    sizes = Counter(head for head, _ in {(head, review) for place, head in heads.items() for review in holders[place]})
    largest = sorted(sizes, key=lambda head: (-sizes[head], head))[:most]
    return {place: head for place, head in heads.items() if head in largest}
