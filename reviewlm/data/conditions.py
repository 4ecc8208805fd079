"""A column of the user's, such as a rating, in place of k-means."""

import unicodedata

import numpy as np
import pandas as pd

from reviewlm.errors import InputError
from reviewlm.settings import MAX_CLUSTERS

# As databases, pandas and spreadsheets write an empty cell. "None" and "N/A" are things that people write.
EMPTY = ["", "null", "nan", "\\n", "<na>"]
EMPTY += ["#n/a", "#name?", "#value!", "#ref!", "#div/0!", "#num!", "#null!", "#error!"]


def tidy(values: pd.Series) -> pd.Series:
    """Each value as text with single spaces, or "" where there is none."""
    text = values.astype("string").fillna("").str.replace(r"\s+", " ", regex=True).str.strip()
    return text.mask(text.str.lower().isin([*EMPTY, "n/a"]), "")


def plain_figures(text: pd.Series) -> pd.Series:
    """With the digits of any script, and full-width marks, as ASCII has them; and no marks of direction."""
    text = text.str.replace("[\u200e\u200f]", "", regex=True)
    odd = r"(?![0-9])\d|[，－．／：％]"
    return text.str.replace(odd, lambda one: _in_ascii(one[0]), regex=True)


def _in_ascii(character: str) -> str:
    return str(int(character)) if character.isdecimal() else unicodedata.normalize("NFKC", character)


def as_clusters(values: pd.Series, column: str) -> tuple[np.ndarray, list[str]]:
    """The cluster of each tidy value, in rising order of the values, and each cluster's name.

    5, 5.0 and 5,0 are one value, and so are Books and books. A number's name is `rating=5`, which no id can be.
    """
    numbers = pd.to_numeric(values.str.replace(r"^(-?\d+),(\d\d?)$", r"\1.\2", regex=True), errors="coerce")
    shown = values.where(numbers.isna(), numbers.map(lambda number: f"{column}={number:.15g}"))
    shown = shown.mask(shown.str.lower() == "all", f"{column}=all")
    order = numbers if numbers.notna().all() else values.where(numbers.isna(), numbers.astype(str)).str.casefold()
    clusters, distinct = pd.factorize(order, sort=True)
    if len(distinct) > MAX_CLUSTERS:
        raise InputError(
            f"The column {column!r} has {len(distinct):,} different values, and a condition takes up to "
            f"{MAX_CLUSTERS}. Group them, or name another column."
        )
    return clusters, shown.groupby(clusters).first().tolist()
