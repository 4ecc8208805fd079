"""The cells of the user's other columns, as numbers or categories."""

from collections.abc import Callable

import pandas as pd

from reviewlm.data.conditions import plain_figures, tidy
from reviewlm.data.dates import read as dates

__all__ = ["by_distinct", "dates", "fractions", "labels", "numbers"]

_NUMBER = (
    r"(?i)^(?:rated |rating:? )?(?P<number>[-+]?\d+(?:\.\d+|,\d\d?)?(?:e[-+]\d\d)?)"
    r" ?(?:(?:/|out of|of|von|sur|de|su|van|av|af|z|na|из) ?(?P<top>5|10|20|100)(?:[.,]0)?)?"
    r"(?: ?(?:stars?|stern(?:en?)?|étoiles?|estrell?as?|stell[ae]|sterren|bubbles?|points?|★))?(?: rating)?$"
)
_STAR = "[★⭐*]"


def by_distinct(read: Callable[[pd.Series], pd.Series], cells: pd.Series) -> pd.Series:
    """`read` of the tidy cells, of which it sees each only once."""
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    return read(tidy(pd.Series(distinct))).take(codes).set_axis(cells.index)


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
        text = text.mask(number.notna() & ~is_code, number)
        return text.groupby(text.str.casefold()).transform("first")

    return by_distinct(spelt, cells)
