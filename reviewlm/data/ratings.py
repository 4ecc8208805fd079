"""A column of ratings: its scale, and each cell's place on it."""

from dataclasses import dataclass

import pandas as pd
import regex

from reviewlm.data import values

LOW = 0.4  # of the top of its scale, up to which a rating is low
_TOPS = (5, 10, 20, 100)
_STARRY = regex.compile(r"(?i)star|stern|rating|overall|bewertung|score")  # names under which 1 to 3 are stars
_COUNTING = "zero one two three four five six seven eight nine ten"
_STARS = {
    1: "terrible|awful|very poor|very bad|very dissatisfied|very unsatisfied|did not like it",
    2: "poor|bad|dissatisfied|unsatisfied|somewhat dissatisfied|it was ok",
    3: "average|fair|ok|okay|neutral|neither satisfied nor dissatisfied|liked it",
    4: "good|very good|great|satisfied|somewhat satisfied|really liked it",
    5: "excellent|very satisfied|it was amazing",
}
_THUMBS = {
    0: "negative|neg|no|false|down|thumbs down|not recommended|👎",
    1: "positive|pos|yes|true|up|thumbs up|recommended|👍",
}
_NOT_RATED = r"|[-–—?]+|na|none|no rating|not rated|unrated|.*unspecified"
_CODES = (-1, -99, 99, 999)  # that surveys write for no answer


@dataclass(frozen=True)
class Ratings:
    numbers: pd.Series  # each on the commonest scale among them, or NaN
    top: float
    highest_low: float
    readable: float  # the share of the cells that hold a rating, among those that do not say "not rated"
    notes: tuple[str, ...] = ()  # on what is not read as it is written

    @property
    def scale(self) -> str:
        return ", ".join([f"out of {self.top:g}", f"low up to {self.highest_low:g}", *self.notes])

    @property
    def are_computed(self) -> bool:
        """People give whole and half stars. An average or a classifier's confidence is seldom one."""
        return bool((self.numbers.dropna() % 0.5 != 0).mean() > 0.3)


def read(cells: pd.Series) -> Ratings:
    """The column's name tells few stars from few levels."""
    found = values.by_distinct(_written, cells)
    number, top, notes = found["number"], found["top"], []
    readable = number.count() / max(found["is_meant"].sum(), 1)
    bare = number[top.isna()].dropna()
    if (rest := bare[~bare.isin(_CODES)]).size and 3 < rest.max() <= 10 and rest.min() >= 0:
        number, bare = number.mask(number.isin(_CODES)), rest
    if len(bare) > top.count() and 10 < bare.max() <= 50 and (bare % 5 == 0).all() and not (bare == 5).any():
        number, top = number.mask(top.isna(), number / 10), top.fillna(5)
        notes.append("written as 10 to 50")
    elif len(bare) > top.count():
        if bare.max() <= 4 and not _are_stars(bare, str(cells.name)):
            return Ratings(number, bare.max(), _lowest_levels(bare), readable)
        top = top.fillna(_top(bare))
    usual = float(next(iter(top[number.notna()].mode()), 5))
    top = top.fillna(usual)
    if top[number.notna()].nunique() > 1:
        notes.append("other scales converted")
    if (unrated := (top == 5) & (number == 0)).any():
        notes.append("0 is no rating")
    rating = (number * usual / top).where(number.between(0, top) & ~unrated)
    return Ratings(rating, usual, 0 if usual == 1 else LOW * usual, readable, tuple(notes))


def with_scale(cells: pd.Series, others: pd.Series) -> pd.Series:
    """Written as 3/10, if only the `others` show their scale."""
    together, alone = read(pd.concat([cells, others], ignore_index=True)), read(cells)
    numbers, top = together.numbers[: len(cells)].set_axis(cells.index), together.top
    if top not in _TOPS or (alone.numbers.equals(numbers) and alone.top == top):
        return cells
    return numbers.map(lambda value: f"{value:g}/{top:g}", na_action="ignore").astype("string").fillna(cells)


def _written(text: pd.Series) -> pd.DataFrame:
    """As `values.fractions`, but also in words, in per cent and as a web page's style, such as bubble_40."""
    is_meant = ~text.str.lower().str.fullmatch(_NOT_RATED).astype(bool)
    text = text.str.lower().str.replace(r"^(?:\S+ )*\S*(?:bubble|stars?)[_-](?=\d)", "", regex=True)
    text = text.str.replace("_", " ").str.replace(r" ?%$", "/100", regex=True)
    text = text.str.replace(r"(?<=\d)(?: ?½| 1/2)", ".5", regex=True)
    figures = {word: str(number) for number, word in enumerate(_COUNTING.split())}
    text = text.str.replace(rf"\b(?:{'|'.join(figures)})\b", lambda word: figures[word[0]], regex=True)
    found = values.fractions(text)
    for top, table in ((5, _STARS), (1, _THUMBS)):
        meant = text.astype(object).map({word: level for level, words in table.items() for word in words.split("|")})
        found = found.assign(
            number=meant.astype(float).fillna(found["number"]), top=found["top"].mask(meant.notna(), top)
        )
    if (found["top"] == 1).any():
        found.loc[(text == "neutral").astype(bool)] = [0.5, 1]
    return found.assign(is_meant=is_meant)


def _are_stars(ratings: pd.Series, column: str) -> bool:
    """Of ratings up to 4, which may be the worse part of five stars, or levels such as thumbs."""
    if ratings.max() > 3:
        return bool(ratings.min() > 0 or _STARRY.search(column))
    return bool(ratings.min() > 0 and _STARRY.search(column))


def _lowest_levels(ratings: pd.Series) -> float:
    """The lowest of two or three, and the lower two of 0 to 4. One level alone is low if it is 0 or less."""
    if ratings.nunique() == 1:
        return min(ratings.min(), 0)
    return ratings.min() + (ratings.max() - ratings.min() >= 4)


def _top(ratings: pd.Series) -> float:
    highest = ratings.nlargest(2).tolist()
    if len(ratings) >= 10 and highest[0] > 2 * highest[1] and highest[0] > 10:  # a slip, such as 55 for 5
        ratings = ratings[ratings < highest[0]]
    usual = ratings.quantile(0.99, interpolation="higher" if len(ratings) < 100 else "lower")
    return next((top for top in _TOPS if not usual > top), ratings.max())
