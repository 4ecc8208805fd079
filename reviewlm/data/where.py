"""The setting `where`: which rows to use, by their columns."""

import operator
from dataclasses import dataclass, field

import pandas as pd
import regex

from reviewlm.data import columns, dates, ratings, values
from reviewlm.data.column_names import VOTES, meant, usual
from reviewlm.errors import InputError

_ORDERS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
_SIGN = r"[<>!=]=|[<>=]"
# "and" or a comma stands in many a value, so it joins two tests only if a column and a sign come next.
_JOINT = regex.compile(rf"(?i)(?:\s+and\s+|[,&]+)(?=(?:(?!\sand\s)[^,&])+?(?:{_SIGN}))")


@dataclass
class Test:
    """One test, on the blocks of one table."""

    column: str
    sign: str
    value: str
    _other_ratings: list[str] = field(default_factory=list)
    _first: pd.Series | None = None  # block, which settles the scale and the order of a date for the later ones

    def column_among(self, names: list[str], file: str) -> str:
        if not (found := columns.matching(names, meant(names, self.column))):
            raise InputError(
                f"{file} has no column {self.column!r} for the setting where. It has {columns.listed(names)}."
            )
        self._other_ratings = usual(names, "rating")[1:] if self.column.lower() == "rating" else []
        return found[0]

    def passes(self, cells: pd.Series) -> pd.Series:
        """An empty cell is neither less nor more than anything."""
        both = pd.concat([self._first, cells], ignore_index=True).rename(cells.name)
        self._first = cells if self._first is None else self._first
        return self._matches(both)[len(both) - len(cells) :].set_axis(cells.index) != (self.sign == "!=")

    def _matches(self, cells: pd.Series) -> pd.Series:
        compare, value, name = _ORDERS.get(self.sign, operator.eq), self.value.strip("'\""), str(cells.name)
        is_year = regex.fullmatch(r"(19|20)\d\d", value)
        if _is_date(value) or (is_year and (usual([name], "date") or values.numbers(cells).isna().all())):
            period = pd.Period(value)
            return compare(_dates(cells).dt.to_period(period.freq), period)
        wanted = pd.Series([value, *(one.strip(" '\"") for one in value.split("|"))])
        numbers = values.numbers(wanted)
        is_rating = (
            usual([name], "rating") or columns.plain(name).endswith(("rating", "stars"))
        ) and ratings.share_readable(cells) > 0.5
        found = self._ratings(cells, numbers.max()) if is_rating else values.numbers(cells)
        if self.sign in _ORDERS:
            return compare(found, numbers[0])
        if not is_rating:
            return values.labels(cells).str.casefold().isin(values.labels(wanted).str.casefold())
        is_spelt_so = values.labels(cells).str.casefold().isin(wanted[numbers.isna()].str.casefold())
        return found.isin(numbers.dropna()) | is_spelt_so | (found.isna() & (wanted == "").any())

    def _ratings(self, cells: pd.Series, highest: float) -> pd.Series:
        found, scale = ratings.read(cells)
        if columns.plain(str(cells.name)) in VOTES and scale.top > 10:
            return values.numbers(cells)
        for other in self._other_ratings[:1]:
            if ratings.are_computed(found) and scale.top <= 5:
                raise InputError(
                    f"The column {cells.name!r} holds averages or confidences. In where, name that of each review's "
                    f"own rating, such as {other!r}."
                )
        if scale.top < highest <= values.numbers(cells).max():
            raise InputError(f"The ratings in {cells.name!r} are read as {scale}. In where, give one on that scale.")
        return found


def parse(where: str) -> list[Test]:
    """Tests such as `rating<=2 and category=books|apps and date>=2024-03`."""
    tests = []
    for part in _JOINT.split(where) if where.strip() else []:
        if not (found := regex.fullmatch(rf"\s*([^<>!=]+?)\s*({_SIGN})\s*([^<>=]*?)\s*", part)):
            raise InputError(f"Cannot read where={part!r:.60}. Write it as rating<=2, category=books or date>=2024-03.")
        column, sign, value = found[1].strip("`'\""), found[2], found[3]
        bare = value.strip("'\"")
        if sign in _ORDERS and not _is_date(bare) and values.numbers(pd.Series([bare])).isna().all():
            raise InputError(f"Cannot read where={part!r:.60}. After {sign}, give a number or a date, as 2024-03-31.")
        if sign not in _ORDERS and regex.fullmatch(r"\d+(, ?\d+)+", bare):
            raise InputError(f"Cannot read where={part!r:.60}. Write several values as 1|2, and a fraction as 1.2.")
        tests.append(Test(column, sign, value))
    return tests


def _dates(cells: pd.Series) -> pd.Series:
    found = dates.read(cells, str(cells.name))
    if (unread := cells[found.isna()][dates.stated]).size:
        raise InputError(
            f"The setting where cannot tell which date {unread.iloc[0]!r:.40} in the column {cells.name!r} is. "
            "Save such dates as 2024-12-31, or empty their cells."
        )
    return found


def _is_date(value: str) -> bool:
    return bool(regex.fullmatch(r"\d{4}-\d\d(-\d\d)?", value) and dates.read(pd.Series([value]), "").notna().all())
