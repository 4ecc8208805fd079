"""Crowds of clauses that name one problem, whether or not the catalogue knows it."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from reviewlm.themes import clauses as text
from reviewlm.themes.model import FITS, Reader, nearest
from reviewlm.themes.modes import modes, unit
from reviewlm.themes.naming import typical_clauses

CLEAR = 0.3  # log-odds above which a clause helps to find a crowd
OUTCOME, OUTCOMES_CROWD = 0.62, 0.57  # the cosine with an outcome from which a clause, or a crowd, names no problem
KNOWN = 0.62  # the cosine with an example from which a crowd has its problem
FEWEST, CROWD = 3, 0.007  # reviews of a crowd, and their share of all
NAMED = 0.3  # the share of a new crowd's clauses that must be near its name
TELLING, COMPARED = 2.5, 500  # it is so many times as common in low ratings as in so many others
AKIN = 0.5  # the cosine from which two crowds are one theme
SEARCHED = 10_000  # clauses

Mask = Callable[[list[str]], list[str]]
Centres = list[tuple[str, np.ndarray]]  # each after its problem


def crowds(reader: Reader, low: pd.Series, others: pd.Series, known: Centres, mask: Mask) -> Centres:
    """The problem of each is a `known` one, or else the typical clause of the largest crowd like it."""
    table, vectors, plain = _clear_clauses(reader, low)
    if table.empty:
        return []
    centres = modes(vectors, table.groupby("review")["review"].transform("size").to_numpy(np.float32) ** -0.5)
    likeness, least = centres @ np.array([one for _, one in known]).T, max(FEWEST, CROWD * table["review"].nunique())
    found, new = Centres(), dict[int, pd.DataFrame]()
    for place, some in nearest(table, vectors, centres, range(len(centres))).groupby("problem"):
        is_outcome = (reader.outcomes @ unit(plain[some.index].mean(0))).max() > OUTCOMES_CROWD
        if is_outcome or some["review"].nunique() < least:
            continue
        if likeness[place].max() >= KNOWN:
            found.append((known[likeness[place].argmax()][0], centres[place]))
        else:
            new[place] = some

    typical, others = (
        typical_clauses(new, reader.products, mask),
        others.sample(min(len(others), COMPARED), random_state=0),
    )
    for (place, clause), name in zip(typical.items(), reader.vectors(list(typical.values())), strict=True):
        is_named, centre = vectors[new[place].index] @ name >= FITS, centres[place]
        if is_named.mean() < NAMED or new[place]["review"][is_named].nunique() < least:
            continue
        if new[place]["review"].nunique() / len(low) >= TELLING * _share(reader, others, centre):
            alike = (head for head, first in dict(found[::-1]).items() if head and first @ centre >= AKIN)
            found.append((next(alike, clause), centre))
    return found


def _clear_clauses(reader: Reader, reviews: pd.Series) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """Those that plainly complain, and of more than an outcome; each with its `review`, and with both its vectors."""
    table, vectors = reader(reviews, CLEAR * bool(reader.weights))
    plain = reader.plain(table["clause"].tolist())
    is_specific = ((plain @ reader.outcomes.T).max(1) < OUTCOME) & text.has_content(table["clause"], reader.products)
    kept = np.flatnonzero(is_specific)[:SEARCHED]
    return table.iloc[kept].reset_index(names="review"), vectors[kept], plain[kept]


def _share(reader: Reader, reviews: pd.Series, centre: np.ndarray) -> float:
    """Of the reviews that have a clause near it, less as many as make no crowd."""
    table, vectors = reader(reviews)
    return (table.index[vectors @ centre >= FITS].nunique() - FEWEST + 1) / max(1, len(reviews))
