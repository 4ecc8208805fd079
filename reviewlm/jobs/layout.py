"""The user's own table: which of its columns a synthetic one keeps, and how their cells are written."""

import warnings
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd
import regex
from pandas.tseries.api import guess_datetime_format

from reviewlm.data import columns, dates, values
from reviewlm.data.attributes import FEWEST_REVIEWS, OTHER, Attribute
from reviewlm.jobs.titles import Titles
from reviewlm.privacy.screen import Screen

OURS = ("cluster", "cluster_name", "synthetic")
MOST = 20  # further columns that are kept
USUAL = 0.9  # the share of a column's filled cells whose values must be common; and that must follow from a product
FEW = 12  # values of a column whose meaning we do not know
LONGEST = 60  # characters of a value
_DAY = r"(?:19|20)\d\d(?:\D|[01]\d[0-3]\d).*\d|\d\D.*(?:19|20)\d\d|^1\d{9}"
_TITLES = regex.compile(r"(reviews?|comment)?(title|summary|headline|heading|subject|titel|titre|t[ií]tulo)")
_PERSONAL = regex.compile(  # in a name's words, with spaces between them
    r"user|author|autor|reviewer|writer|verfasser|nutzer|usuari|utilisateur|customer|kunde|buyer|guest|client|member|"
    r"employee|agent|staff|profile|account|patient|mail|phone|addr|street|birth|ticket|image|photo|token|"
    r"\b(by|nick|handle|login|(nick|sur|first|last|full)?name|nom|nombre|tel|city|town|ort|zip|zipcode|plz|postal|"
    r"postcode|location|lat|lon|lng|order|url|link|ip|ssn|id|uid|uuid|orderid|reviewid)\b"
)


class Layout:
    """`shown` has the labels of the columns that are drawn, for each of the `reviews`: first the `attributes`.

    The `header` is the user's, where it is known, and `text_column` the name that the reviews have in it.
    """

    def __init__(
        self,
        reviews: pd.DataFrame,
        attributes: Sequence[Attribute],
        date_column: str,
        screen: Screen,
        header: Sequence[str] = (),
        text_column: str = "text",
    ) -> None:
        self._reviews, self._screen, self._header, self.text_column = reviews, screen, header, text_column
        self._training, self._learnt = reviews[reviews["split"] == "train"], [one.name for one in attributes]
        self._labels = pd.DataFrame({one.name: one.labels(reviews[one.name]) for one in attributes}, reviews.index)
        self._date = date_column if date_column not in self._learnt else ""
        if self._date:  # of which only the month is real
            self._days = dates.read(reviews[date_column], date_column)
            self._labels[date_column] = self._days.dt.strftime("%Y-%m").fillna("")
        self.left_out: dict[str, str] = {}  # and why
        self.title, self._follows = "", dict[str, str]()  # a column that goes with a product, as its name does
        for name in reviews.columns.difference([*columns.OURS, *self._labels], sort=False):
            self._place(name)
        self._drawn = dict(zip(self._labels, columns.unique(self._labels, taken=OURS), strict=True))
        self.shown = self._labels.rename(columns=self._drawn)

    def __call__(self, rows: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        """From rows with a `text`, the columns of `shown` and `OURS`: the user's columns in their order, then ours."""
        labels = rows[list(self.shown)].set_axis(list(self._drawn), axis="columns")
        table = {name: self._cells(name, name, labels[name]) for name in labels if name != self._date}
        table |= {name: self._cells(name, leader, labels[leader]) for name, leader in self._follows.items()}
        if self._date:
            table[self._date] = self._dates(labels[self._date], rng)
        if self.title:
            table[self.title] = pd.Series(self._titles(rows["text"], labels[self._learnt], rng), rows.index)
        own = {self.text_column: rows["text"]} | {name: table[name] for name in self._reviews if name in table}
        order = [name for name in dict.fromkeys([*self._header, *own]) if name in own]
        ours = rows[list(OURS)].set_axis(columns.unique(OURS, taken=order), axis="columns")
        return pd.DataFrame(own)[order].join(ours)

    def _place(self, name: str) -> None:
        """A column of unknown meaning is kept only if it has few values, as a list of customers has not."""
        labels = values.labels(self._reviews[name])
        filled = labels[self._training.index][lambda cells: cells != ""]
        of_product, common = _is_of_product(name), Attribute.of(filled).values
        if filled.empty:
            self.left_out[name] = "as empty"
        elif _PERSONAL.search(regex.sub(r"(?<=\p{Ll})(?=\p{Lu})|[_.-]", " ", name).lower()) and not of_product:
            self.left_out[name] = "as they may tell who wrote a review"
        elif _TITLES.fullmatch(columns.plain(name)) and not self.title:
            self.title = name
        elif columns.usual([name], "date") or pd.Series(common, dtype=str).str.contains(_DAY).any():
            self.left_out[name] = "as they would give a review's real day"
        elif of_product and (leader := next((one for one in self._learnt if self._goes_with(filled, one)), "")):
            self._follows[name] = leader
        elif not common or filled.isin(common := common if of_product else _few(filled)).mean() < USUAL:
            self.left_out[name] = "as few reviews share their values"
        elif max(map(len, common)) > LONGEST or self._hold_details(common, of_product=of_product):
            self.left_out[name] = "as they may hold personal details"
        elif len(self._labels.columns) - len(self._learnt) > MOST:
            self.left_out[name] = f"as only {MOST} further columns are kept"
        else:
            self._labels[name] = labels.where(labels.isin(common), "")

    def _hold_details(self, cells: Sequence[str], *, of_product: bool) -> bool:
        """A product may be named after a person, and have a long number."""
        if of_product:
            return any("@" in cell for cell in cells)
        return any(self._screen.details([one for one in cells if not one.isdigit() or one[6:]]))

    def _goes_with(self, filled: pd.Series, leader: str) -> bool:
        """Whether most reviews of each product share one value, which enough of them hold."""
        known = self._labels[leader][filled.index][lambda labels: ~labels.isin(["", OTHER])]
        if not _is_of_product(leader) or known.empty or self._hold_details(filled.unique(), of_product=True):
            return False
        commonest = filled[known.index].groupby(known).agg(lambda cells: cells.value_counts().iloc[0])
        return bool(commonest[commonest >= FEWEST_REVIEWS].sum() >= USUAL * len(known))

    def _cells(self, name: str, leader: str, labels: pd.Series) -> pd.Series:
        """For each label of the `leader`, the commonest way in which the training reviews write this column."""
        real, theirs = self._training[name], self._labels[leader][self._training.index]
        is_common = theirs.groupby([theirs, values.labels(real)]).transform("size") >= FEWEST_REVIEWS
        known = real[is_common & ~theirs.isin(["", OTHER])].dropna().convert_dtypes()
        cells = known.groupby(theirs).agg(lambda some: some.mode().iloc[0]).reindex(labels).set_axis(labels.index)
        return cells if pd.api.types.is_numeric_dtype(real) else cells.astype("string").mask(labels == OTHER, OTHER)

    def _dates(self, months: pd.Series, rng: np.random.Generator) -> pd.Series:
        """A random day of each month, in the first of the usual forms that gives most of the user's own cells back."""
        starts = pd.to_datetime(months, format="%Y-%m", errors="coerce")
        days = starts + pd.to_timedelta((rng.random(len(months)) * starts.dt.days_in_month) // 1, "D")
        days = days.clip(self._days.min(), self._days.max())
        real = self._reviews[self._date][self._days.notna()].head(200)
        for unit in ("s", "ms", "us", "ns") if pd.api.types.is_numeric_dtype(real) else ():  # of Unix time
            since = (self._days[real.index] - pd.Timestamp(0)) / pd.Timedelta(1, unit)
            if (abs(real / since - 1) < 1e-3).mean() >= USUAL:
                return ((days - pd.Timestamp(0)) // pd.Timedelta(1, unit)).astype("Int64")
        with warnings.catch_warnings(action="ignore"):  # that the day may come first
            cells = real.astype(str)
            forms = [guess_datetime_format(cell, first) for cell in cells[:20] for first in (False, True)]
        for form in dict.fromkeys(filter(None, forms)):
            read = pd.to_datetime(cells, format=form, errors="coerce", utc=True).dt.tz_localize(None)
            if (abs(read - self._days[real.index]) <= pd.Timedelta(days=1)).mean() >= USUAL:
                return days.dt.tz_localize("UTC").dt.strftime(form.replace("%z", "Z"))
        return days.dt.strftime("%Y-%m-%d")

    @cached_property
    def _titles(self) -> Titles:
        kinds = self._labels.loc[self._training.index, self._learnt]
        return Titles(self._training[self.title], self._training["text"], kinds, self._screen)


def _is_of_product(name: str) -> bool:
    """What stands in brackets may change the meaning, as in Item (customer's note)."""
    return "(" not in name and any(columns.usual([name], role) for role in ("id", "product"))


def _few(filled: pd.Series) -> tuple[str, ...]:
    counts = filled.value_counts().head(FEW)
    return tuple(counts.index[counts >= FEWEST_REVIEWS])
