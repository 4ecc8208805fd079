"""Columns that `fluent` learns beside the cluster."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from reviewlm.data import columns, values
from reviewlm.errors import InputError

MAX_VALUES, FEWEST_REVIEWS = 50, 5  # a column's commonest values are learnt, each of at least so many reviews
ANY, OTHER = -1, "other"  # the code and the label of a value that is not learnt


@dataclass(frozen=True)
class Attribute:
    name: str
    values: tuple[str, ...]

    @classmethod
    def of(cls, cells: pd.Series) -> "Attribute":
        """From the training reviews' cells. Numbers are in rising order, and words from the commonest down."""
        counts = values.labels(cells).value_counts().drop("", errors="ignore").head(MAX_VALUES)
        learnt = counts.index[counts >= FEWEST_REVIEWS].to_series()
        return cls(str(cells.name), tuple(learnt.sort_values(key=values.numbers, kind="stable")))

    def codes(self, cells: pd.Series) -> np.ndarray:
        """The place of each cell among `values`, or `ANY`."""
        return pd.Index([value.casefold() for value in self.values]).get_indexer(values.labels(cells).str.casefold())

    def labels(self, cells: pd.Series) -> np.ndarray:
        """As they may be shown: a rare value might give a customer away."""
        return np.where(values.labels(cells) == "", "", np.array([*self.values, OTHER])[self.codes(cells)])


def learn(reviews: pd.DataFrame, names: Iterable[str]) -> tuple[Attribute, ...]:
    """The columns of these `names`, whatever their letter case."""
    training = reviews[reviews["split"] == "train"]
    chosen = dict.fromkeys(columns.among_others(reviews, columns.meant(reviews, name), "attributes") for name in names)
    attributes = tuple(Attribute.of(training[name]) for name in chosen)
    if poor := [attribute.name for attribute in attributes if len(attribute.values) < 2]:
        raise InputError(
            f"The column {poor[0]!r} has no two values with {FEWEST_REVIEWS} training reviews each, so there is "
            "nothing to learn. Leave it out of the setting attributes."
        )
    return attributes


def conditions(reviews: pd.DataFrame, attributes: Sequence[Attribute]) -> np.ndarray:
    """For each review, its cluster and the code of each attribute: (N, 1 + A)."""
    return np.column_stack([reviews["cluster"], *(one.codes(reviews[one.name]) for one in attributes)]).astype(int)


def requested(where: Mapping[str, object], attributes: Sequence[Attribute], remedy: str) -> list[int]:
    """The code of each attribute in a request such as {"rating": 1}. The `remedy` is for a column that it lacks."""
    if not isinstance(where, Mapping):
        raise InputError("Give where as a dict, such as {'rating': 1}.")
    names, codes = [attribute.name for attribute in attributes], [ANY] * len(attributes)
    for column, value in where.items():
        if not (found := columns.matching(names, columns.meant(names, str(column).strip() or "?"))):
            learnt = f"only {columns.listed(names)}" if names else "no column"
            raise InputError(f"This model has learnt {learnt}. {remedy.format(column)}")
        attribute = attributes[place := names.index(found[0])]
        codes[place] = int(attribute.codes(pd.Series([str(value), *attribute.values]))[0])
        if codes[place] == ANY:
            known = columns.listed(attribute.values)
            raise InputError(f"The model has learnt no {attribute.name} {value!r:.40}. Choose one of: {known}.")
    return codes
