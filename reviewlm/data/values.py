"""The cells of the user's other columns, as numbers or categories."""

import unicodedata
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from reviewlm.errors import InputError
from reviewlm.settings import MAX_CLUSTERS

# As databases, pandas and spreadsheets write an empty cell. "None" and "N/A" are things that people write.
EMPTY = ["", "null", "nan", "\\n", "<na>"]
EMPTY += ["#n/a", "#name?", "#value!", "#ref!", "#div/0!", "#num!", "#null!", "#error!"]
_NUMBER = (
    r"(?i)^(?:rated |rating:? )?(?P<number>[-+]?\d+(?:\.\d+|,\d\d?)?(?:e[-+]\d\d)?)"
    r" ?(?:(?:/|out of|of|von|sur|de|su|van|av|af|z|na|из) ?(?P<top>5|10|20|100)(?:[.,]0)?)?"
    r"(?: ?(?:stars?|stern(?:en?)?|étoiles?|estrell?as?|stell[ae]|sterren|bubbles?|points?|★))?(?: rating)?$"
)
_STAR = "[★⭐*]"
_PLAIN_NUMBER = r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]{1,15})?"  # so a code such as 00123 stays text


def tidy(cells: pd.Series) -> pd.Series:
    """Each as text with single spaces, or "" where there is no value."""
    text = cells.astype("string").fillna("").str.replace(r"\s+", " ", regex=True).str.strip()
    return text.mask(text.str.lower().isin([*EMPTY, "n/a"]), "")


def by_distinct(read: Callable[[pd.Series], Any], cells: pd.Series) -> Any:
    """`read` of the tidy cells, of which it sees each only once."""
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    return read(tidy(pd.Series(distinct))).take(codes).set_axis(cells.index)


def plain_figures(text: pd.Series) -> pd.Series:
    """With the digits of any script, and full-width marks, as ASCII has them; and no marks of direction."""
    text = text.str.replace("[\u200e\u200f]", "", regex=True)
    text = text.str.replace(r"(?![0-9])\d", lambda digit: str(int(digit[0])), regex=True)
    return text.str.replace("[，－．／：％]", lambda mark: unicodedata.normalize("NFKC", mark[0]), regex=True)


def fractions(text: pd.Series) -> pd.DataFrame:
    """The `number` in each tidy cell, and the `top` of its scale where it states one, as 3/10 does."""
    found = plain_figures(text).str.extract(_NUMBER)
    found = found.apply(lambda part: part.str.replace(",", ".").fillna("nan").astype(object)).astype(float)
    is_drawn = text.str.fullmatch(f"(?:{_STAR}|[☆½ \ufe0f])+").astype(bool)
    stars = (text.str.count(_STAR) + text.str.count("½") / 2).astype(float)
    return found.assign(number=found["number"].mask(is_drawn, stars))


def numbers(cells: pd.Series) -> pd.Series:
    """4, 4,0, 4/5, "4.0 out of 5 stars" and ★★★★☆ are all 4. Anything else is NaN."""
    return by_distinct(lambda text: fractions(text)["number"], cells)


def labels(cells: pd.Series) -> pd.Series:
    """One spelling for each value: 5.0 is 5, and Books is books if that came first. An empty cell is "".

    3/5 is 3 as well, unless the cells have several scales.
    """

    def spelt(text: pd.Series) -> pd.Series:
        is_code = text.str.match(r"0\d|\d{16}").astype(bool)
        number, top = (part.map("{:.15g}".format, na_action="ignore") for _, part in fractions(text).items())
        if top.nunique() > 1:
            number = number.mask(top.notna(), number + "/" + top)
        return one_spelling(text.mask(number.notna() & ~is_code, number))

    return by_distinct(spelt, cells)


def one_spelling(text: pd.Series) -> pd.Series:
    return text.groupby(text.str.casefold()).transform("first")


def typed(cells: pd.Series) -> pd.Series:
    """As numbers, if every filled cell is a plain one."""
    text = cells.astype("string").str.strip().replace("", pd.NA)
    return pd.to_numeric(text) if text.notna().any() and text.dropna().str.fullmatch(_PLAIN_NUMBER).all() else cells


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
