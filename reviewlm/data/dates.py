"""A column of dates, in any of the ways that exports write them."""

import re
import warnings
from functools import cache
from typing import Any

import pandas as pd

from reviewlm.data import values
from reviewlm.errors import InputError

# What exports write for no date, and a spreadsheet in its closing row.
_NO_DATE = r"(?i)|[-–—?]+|na|nat|none|unknown|total|(?:0|0000-00-00|0001-01-01|1970-01-01|1900-01-01|9999-12-31)\b.*"
# "Reviewed in Spain on", "Rezension aus Deutschland vom"; but not the month in "mars 5 2024" or "März 2024".
_LEAD_IN = (
    r"(?i)^\D*\s(?=\d+[-/.]\d+[-/.]\d|\d\d?(?:\.|er|º)? (?!de \d)[^\W\d]{2}\D*\d{4})"
    r"|^\D*\s(?=(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.? \d)"
)
_ZONE = r"(?<=:\d\d)(?:\.\d+)?( [AP]M)? ?(?:Z|(?:GMT|UTC)? ?[-+]\d\d?(?::?\d\d)?|[A-Z]{3,4})(?: UTC| \(.*\))?$"
_IN_FIGURES = r"^(?P<a>\d{4}|\d\d?)(?P<mark>[-/.]) ?(?P<b>\d\d?)[-/.] ?(?P<c>\d{4}|\d\d?)(?!\d)"
_WITH_A_YEAR = r"\d{4}|\d[-/.]\w+[-/.]\d\d|\d\d\. ?\d+\. ?\d|\d\. \d+\. \d\d|\d [^\W\d]+\.? \d\d"
_AFTER_THE_DAY = r"(?<=[日일]).+|(?<=\d{4})\D+\d\d?[:h]\d\d.*"
_PER_SECOND = (1, 1e3, 1e6, 1e9)  # the units of Unix time
_SPREADSHEET_DAYS = (25_569, 73_050)  # 1970 to 2099
_TRIES = 30  # texts in a row that are no date in any language, after which the rest are not asked about


def read(cells: pd.Series, column: str) -> pd.Series:
    """Each day, on the clock that it was written by, or NaT. The whole column settles what 01/02 means."""
    return values.by_distinct(lambda text: _days(text, column), cells)


def unread(cells: pd.Series, days: pd.Series) -> pd.Series:
    """Those that are meant for a date, and of which `read` made none."""
    cells = cells[days.isna()]
    return cells[~values.by_distinct(lambda text: text.str.fullmatch(_NO_DATE), cells).astype(bool)]


def _days(text: pd.Series, column: str) -> pd.Series:
    """Each way of reading gets the texts that those before it have left."""
    text = values.plain_figures(text).str.replace(_LEAD_IN, "", regex=True).str.replace(_ZONE, r"\1", regex=True)
    is_count = text.str.fullmatch(r"\d+(\.\d+)?") & ~text.str.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d(\d{6})?")
    rest = text[text.str.contains(_WITH_A_YEAR) & ~is_count]
    iso = _parsed(rest[~rest.str.match(r"\d\d?\D")], "ISO8601")
    figures = rest.drop(iso.index).str.extract(_IN_FIGURES).dropna()
    english = _parsed(rest := rest.drop(iso.index).drop(figures.index), "mixed")
    others = _of_other_languages(rest.drop(english.index))
    parts = [_counted(text[is_count]), iso, _of_figures(figures, text, column), english, others]
    days = pd.concat([part.dt.as_unit("s") for part in parts]).reindex(text.index).dt.normalize()
    return days.where(days.dt.year.between(1971, 2099))  # an export's 0 or 9999-12-31 stands for no date


def _parsed(texts: pd.Series, form: str) -> pd.Series:
    """Those that pandas can read."""
    with warnings.catch_warnings(action="ignore"):  # of time zones that it does not know
        return pd.to_datetime(texts, format=form, errors="coerce", utc=True).dropna().dt.tz_localize(None)


def _of_figures(figures: pd.DataFrame, text: pd.Series, column: str) -> pd.Series:
    """Three figures, a, b and c. Two-figure years are from 1969 on."""

    def refuse(row: Any, what: str) -> InputError:
        return InputError(
            f"The column {column!r} does not show whether {text[row]!r:.30} has the {what} first. "
            "Save its dates as 2024-12-31, or do without them: date_column=none."
        )

    a, b, c = (figures[name].astype(int) for name in "abc")
    year_first, year_last = figures["a"].str.len() == 4, figures["c"].str.len() == 4
    if (short := ~year_first & ~year_last).any() and not year_last.any():
        if (verdict := _year_is_first(a[short], b[short], c[short])) is None:
            raise refuse((short & (a != c)).idxmax(), "year or the day")
        year_first |= verdict
    first, second = a[~year_first], b[~year_first]
    day_first = bool((first > 12).any())
    if day_first == (second > 12).any() and (first != second).any():
        if (second > 12).any() or (figures["mark"][~year_first] != ".").any():
            raise refuse((first != second).idxmax(), "day or the month")
        day_first = True
    month, day = (b, a) if day_first else (a, b)
    year, month, day = _year(c.mask(year_first, a)), month.mask(year_first, b), day.mask(year_first, c)
    days = year.astype("string") + "-" + month.astype("string") + "-" + day.astype("string")
    return _parsed(days, "%Y-%m-%d")


def _year(figure: pd.Series) -> pd.Series:
    return figure.mask(figure < 69, figure + 2_000).mask(figure.between(69, 99), figure + 1_900)


def _year_is_first(a: pd.Series, b: pd.Series, c: pd.Series) -> bool | None:
    """Of 25.08.01 and the like. Days that are taken for years lie in the future, or reach far back and far apart."""
    first, last, now = _year(a), _year(c), pd.Timestamp.now().year
    can_be_first = ((first <= now) & (b <= 12) & c.between(1, 31)).mean() > 0.95
    can_be_last = ((last <= now) & a.between(1, 31)).mean() > 0.95
    if not (can_be_first and can_be_last) or (a == c).all():
        return bool(can_be_first and not can_be_last)
    later, closer = first.min() - last.min(), (last.max() - last.min()) - (first.max() - first.min())
    votes = {bool(lead > 0) for lead in (later, closer) if abs(lead) > 2}
    return votes.pop() if len(votes) == 1 else None


def _of_other_languages(texts: pd.Series) -> pd.Series:
    days = texts[texts.str.contains(r"[^\W\d]")].str.replace(_AFTER_THE_DAY, "", regex=True)
    found, failed = {}, 0
    for day in days.unique():
        if (parsed := _in_words(day, "")).date_obj:
            found[day] = parsed
        if (failed := 0 if parsed.date_obj else failed + 1) == _TRIES:
            break
    # One language for all, if there is one: listopad is October in Croatian, and November in Polish.
    languages = dict.fromkeys(parsed.locale for parsed in found.values())
    shared = next(
        (one for one in languages if languages.keys() - {one} and all(_in_words(day, one).date_obj for day in found)),
        "",
    )
    moments = {day: _in_words(day, shared).date_obj.replace(tzinfo=None) for day in found}
    return pd.to_datetime(days.astype(object).map(moments.get), errors="coerce").dropna()


@cache
def _in_words(text: str, language: str) -> Any:
    """Unless the day is required, 5 Mart is taken for a Tuesday in May."""
    return _parser(language, bool(re.search(r"(?<!\d)\d\d?(?![\d月월])", text))).get_date_data(text[:100])


@cache
def _parser(language: str, has_day: bool) -> Any:
    from dateparser.date import DateDataParser  # which is slow to start, and few files need

    required = ["year", "month", *["day"] * has_day]
    absolute = {"PARSERS": ["absolute-time"], "REQUIRE_PARTS": required, "PREFER_DAY_OF_MONTH": "first"}
    return DateDataParser(locales=[language] if language else None, settings=absolute, try_previous_locales=False)


def _counted(text: pd.Series) -> pd.Series:
    """Unix time in any unit, or a spreadsheet's days."""
    counts = text.astype(object).astype(float)
    seconds = ((counts - _SPREADSHEET_DAYS[0]) * 86_400).where(counts.between(*_SPREADSHEET_DAYS))
    for unit in _PER_SECOND:
        seconds = seconds.mask((counts / unit).between(1e8, 4e9), counts / unit)  # 1973 to 2096
    return pd.to_datetime(seconds.round(), unit="s")
