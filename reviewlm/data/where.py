"""The setting `where`: which rows to use, by their columns."""

import operator
from dataclasses import dataclass

import pandas as pd
import regex

from reviewlm.data import columns, dates, ratings, values
from reviewlm.data.reading import Block
from reviewlm.errors import InputError
from reviewlm.settings import Settings

WANTED = " wanted"  # the working column of the rows that pass; the user's own have had their spaces stripped
_ORDERS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
_SIGN = r"[<>!=]=|[<>=]"
# "and" or a comma stands in many a value, so it joins two tests only if a column and a sign come next.
_JOINT = regex.compile(rf"(?i)(?:\s+and\s+|[,&]+)(?=(?:(?!\sand\s)[^,&])+?(?:{_SIGN}))")
_ROLE = regex.compile(rf"(?i)(?<=(?:^|\sand\s|[,&])\s*)(?:rating|date|product)(?=\s*(?:{_SIGN}))")


@dataclass(frozen=True)
class Test:
    column: str  # in backticks, even rating, date or product is the name of a column and no more
    sign: str
    value: str

    def passes(self, block: Block) -> pd.Series:
        """An empty cell is neither less nor more than anything."""
        names = list(block.first)
        if not (found := columns.matching(names, columns.meant(names, self.column).strip("`"))):
            raise InputError(
                f"{block.origin.name} has no column {self.column.strip('`')!r} for the setting where. "
                f"It has {columns.listed(names)}."
            )
        cells = columns.cells(block.cells, found[0])
        both = cells if block.cells is block.first else pd.concat([block.first[found[0]], cells], ignore_index=True)
        return self._matches(both, names)[len(both) - len(cells) :].set_axis(cells.index) != (self.sign == "!=")

    def _matches(self, cells: pd.Series, names: list[str]) -> pd.Series:
        compare, value, name = _ORDERS.get(self.sign, operator.eq), self.value.strip("'\""), str(cells.name)
        is_year = regex.fullmatch(r"(19|20)\d\d", value)
        if _is_date(value) or (is_year and (columns.usual([name], "date") or values.numbers(cells).isna().all())):
            period = pd.Period(value)
            return compare(_days(cells).dt.to_period(period.freq), period)
        wanted = pd.Series([value, *(one.strip(" '\"") for one in value.split("|"))])
        numbers = values.numbers(wanted)
        rated = self._ratings(cells, names, numbers.max())
        if self.sign in _ORDERS:
            return compare(values.numbers(cells) if rated is None else rated, numbers[0])
        labels = values.labels(cells).str.casefold()
        if rated is None:
            return labels.isin(values.labels(wanted).str.casefold())
        is_spelt_so = labels.isin(wanted[numbers.isna()].str.casefold())
        return rated.isin(numbers.dropna()) | is_spelt_so | (rated.isna() & (wanted == "").any())

    def _ratings(self, cells: pd.Series, names: list[str], highest: float) -> pd.Series | None:
        """The cells on their scale, or None if they are no ratings."""
        plain = columns.plain(name := str(cells.name))
        is_named_so = columns.usual([name], "rating") or plain.endswith(("rating", "stars"))
        if not is_named_so or (found := ratings.read(cells)).readable <= 0.5:
            return None
        if plain in columns.VOTES and found.top > 10:
            return values.numbers(cells)
        others = columns.usual(names, "rating")[1:] if self.column.lower() == "rating" else []
        if others and found.are_computed and found.top <= 5:
            raise InputError(
                f"The column {name!r} holds averages or confidences. In where, name that of each review's "
                f"own rating, such as {others[0]!r}."
            )
        if found.top < highest <= values.numbers(cells).max():
            raise InputError(f"The ratings in {name!r} are read as {found.scale}. In where, give one on that scale.")
        return found.numbers


def spelt_out(settings: Settings) -> Settings:
    """In `where`, the column that `rating_column` names takes the place of the word rating; so for date and product."""

    def column(word: regex.Match) -> str:
        chosen = getattr(settings, f"{word[0].lower()}_column")
        return word[0] if chosen.lower() in ("", "none") else f"`{chosen}`"

    return settings.model_copy(update={"where": _ROLE.sub(column, settings.where)})


def parse(where: str) -> list[Test]:
    """Tests such as `rating<=2 and category=books|apps and date>=2024-03`."""
    tests = []
    for part in _JOINT.split(where) if where.strip() else []:
        if not (found := regex.fullmatch(rf"\s*([^<>!=]+?)\s*({_SIGN})\s*([^<>=]*?)\s*", part)):
            raise InputError(f"Cannot read where={part!r:.60}. Write it as rating<=2, category=books or date>=2024-03.")
        column, sign, value = found[1].strip("'\""), found[2], found[3]
        bare = value.strip("'\"")
        if sign in _ORDERS and not _is_date(bare) and values.numbers(pd.Series([bare])).isna().all():
            raise InputError(f"Cannot read where={part!r:.60}. After {sign}, give a number or a date, as 2024-03-31.")
        if sign not in _ORDERS and regex.fullmatch(r"\d+(, ?\d+)+", bare):
            raise InputError(f"Cannot read where={part!r:.60}. Write several values as 1|2, and a fraction as 1.2.")
        tests.append(Test(column, sign, value))
    return tests


def _days(cells: pd.Series) -> pd.Series:
    found = dates.read(cells, str(cells.name))
    if (unread := dates.unread(cells, found)).size:
        raise InputError(
            f"The setting where cannot tell which date {unread.iloc[0]!r:.40} in the column {cells.name!r} is. "
            "Save such dates as 2024-12-31, or empty their cells."
        )
    return found


def _is_date(value: str) -> bool:
    return bool(regex.fullmatch(r"\d{4}-\d\d(-\d\d)?", value) and dates.read(pd.Series([value]), "").notna().all())
