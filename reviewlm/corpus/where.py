"""The setting `where`: which rows to use, by their columns."""

import operator
from dataclasses import dataclass

import pandas as pd
import regex

from reviewlm.corpus import columns, roles, values
from reviewlm.errors import InputError

_ORDERS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
_SIGN = r"[<>!=]=|[<>=]"
# "and" or a comma stands in many a value, so it joins two tests only if a column and a sign come next.
_JOINT = regex.compile(rf"(?i)(?:\s+and\s+|[,&]+)(?=(?:(?!\sand\s)[^,&])+?(?:{_SIGN}))")


@dataclass(frozen=True)
class Test:
    column: str
    sign: str
    value: str

    def column_among(self, names: list[str], file: str) -> str:
        if not (found := columns.matching(names, roles.meant(names, self.column))):
            raise InputError(
                f"{file} has no column {self.column!r} for the setting where. It has {columns.listed(names)}."
            )
        return found[0]

    def passes(self, cells: pd.Series) -> pd.Series:
        """An empty cell is neither less nor more than anything."""
        compare, value = _ORDERS.get(self.sign, operator.eq), self.value.strip("'\"")
        if _is_date(value) or (regex.fullmatch(r"(19|20)\d\d", value) and values.numbers(cells).isna().all()):
            period = pd.Period(value)
            found = compare(values.dates(cells, self.column).dt.to_period(period.freq), period)
        elif self.sign in _ORDERS:
            found = compare(values.numbers(cells), values.numbers(pd.Series([value]))[0])
        else:
            wanted = values.labels(pd.Series([value, *(one.strip(" '\"") for one in value.split("|"))]))
            found = values.labels(cells).str.casefold().isin(wanted.str.casefold())
        return found != (self.sign == "!=")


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


def _is_date(value: str) -> bool:
    return bool(regex.fullmatch(r"\d{4}-\d\d(-\d\d)?", value) and values.dates(pd.Series([value]), "").notna().all())
