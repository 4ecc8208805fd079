"""The cells of the user's other columns, as numbers, dates or categories."""

import warnings

import pandas as pd

from reviewlm.corpus.conditions import tidy
from reviewlm.errors import InputError

_NUMBER = (
    r"(?i)^(?:rated )?([-+]?\d+(?:\.\d+|,\d\d?)?(?:e[-+]\d\d)?)"
    r" ?(?:(?:/|out of|of|von|sur|de) ?(?:5|10|100))?(?: ?(?:stars?|sternen?|★))?$"
)
_DAY_AND_MONTH = r"^(\d\d?)([-/.])(\d\d?)[-/.](?:\d\d|\d{4})\b"
_ZONE = r"(?<=:\d\d)(?:\.\d+)? ?(?:Z|[-+]\d\d:?\d\d|[A-Z]{3,4})$"
_TIMESTAMPS = {"s": 1e8, "ms": 1e11, "us": 1e14, "ns": 1e17}  # the least of each, in 1973
_SPREADSHEET_DAYS = (25_569, 73_050)  # 1970 to 2099


def numbers(cells: pd.Series) -> pd.Series:
    """4, 4,0, 4/5, "4.0 out of 5 stars" and ★★★★☆ are all 4. Anything else is NaN."""
    text = tidy(cells)
    found = pd.to_numeric(text.str.extract(_NUMBER)[0].str.replace(",", "."), errors="coerce").astype(float)
    return found.mask(text.str.fullmatch("[★☆]+").astype(bool), text.str.count("★").astype(float))


def labels(cells: pd.Series) -> pd.Series:
    """One spelling for each value: 5.0 is 5, and Books is books if that came first. An empty cell is ""."""
    text = tidy(cells)
    is_code = text.str.match(r"0\d|\d{16}").astype(bool)
    text = text.mask((found := numbers(text)).notna() & ~is_code, found.map("{:.15g}".format))
    return text.groupby(text.str.casefold()).transform("first")


def dates(cells: pd.Series, column: str) -> pd.Series:
    """On the clock that each was written by, and NaT for what is no date. The whole column settles what 01/02 means."""
    text = tidy(cells).str.replace(r"^Reviewed .*\bon ", "", regex=True).str.replace(_ZONE, "", regex=True)
    distinct = pd.Series(text.unique())
    is_number = distinct.str.fullmatch(r"\d+(\.\d+)?") & ~distinct.str.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d")
    written = distinct.where(distinct.str.contains(r"\d{4}|\d[-/.]\w+[-/.]\d\d") & ~is_number)
    found = pd.to_datetime(written, format="ISO8601", errors="coerce", utc=True)
    with warnings.catch_warnings(action="ignore"):  # of time zones that it does not know
        rest = written[found.isna()]
        others = pd.to_datetime(rest, format="mixed", dayfirst=_day_is_first(rest, column), errors="coerce", utc=True)
    counted = _counted(pd.to_numeric(distinct[is_number]).astype(float))
    parts = [part.dropna().dt.as_unit("s") for part in (found, others, counted)]
    moments = pd.concat(parts).dt.tz_localize(None).reindex(distinct.index)
    moments = moments.where(moments.dt.year.between(1971, 2099))  # an export's 0 or 9999-12-31 stands for no date
    return moments.set_axis(distinct).reindex(text).set_axis(cells.index)


def _day_is_first(texts: pd.Series, column: str) -> bool:
    parts = texts.str.extract(_DAY_AND_MONTH).dropna()
    first, second = parts[0].astype(int), parts[2].astype(int)
    if (first > 12).any() != (second > 12).any() or (first == second).all():
        return bool((first > 12).any())
    if (parts[1] == ".").all() and not (second > 12).any():
        return True
    example = texts[(first != second).idxmax()]
    raise InputError(
        f"The column {column!r} does not show whether {example!r:.30} has the day or the month first. "
        "Save its dates as 2024-12-31, or do without them: date_column=none."
    )


def _counted(counts: pd.Series) -> pd.Series:
    """Unix time in any unit, or a spreadsheet's days."""
    seconds = ((counts - _SPREADSHEET_DAYS[0]) * 86_400).where(counts.between(*_SPREADSHEET_DAYS))
    for least in _TIMESTAMPS.values():
        seconds = seconds.mask(counts.between(least, 40 * least), counts * _TIMESTAMPS["s"] / least)
    return pd.to_datetime(seconds.round(), unit="s", utc=True)
