"""The user's own table: which of its columns a synthetic one keeps, and how their cells are written."""

import warnings
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd
import regex
from pandas.tseries.api import guess_datetime_format

from reviewlm.data import columns, dates, values
from reviewlm.data.attributes import OTHER, Attribute
from reviewlm.jobs.titles import Titles
from reviewlm.privacy.screen import Screen

OURS = ("cluster", "cluster_name", "synthetic")
MOST = 20  # further columns that are kept
USUAL = 0.9  # the share of a column's filled cells whose values must be common; and that must follow from a product
LONGEST = 60  # characters of a value
_TITLES = regex.compile(r"(reviews?|comment)?(title|summary|headline|heading|subject|titel|titre|t[ií]tulo)")
_PERSONAL = regex.compile(
    r"(?i)user|author|reviewer|customer|buyer|guest|client|member|profile|account|patient|kunde|autor|name|mail|phone|"
    r"address|street|city|town|zip|post(al|code)|location|birth|order|ticket|url|link|image|photo|token|"
    r"(\b|_)(ip|u?u?id|lat|lon|lng)(\b|_)|id$"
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
        labels = values.labels(self._reviews[name])
        filled = labels[self._training.index][lambda cells: cells != ""]
        of_product = any(columns.usual([name], role) for role in ("id", "product"))
        common = Attribute.of(filled).values
        if filled.empty:
            self.left_out[name] = "as empty"
        elif _PERSONAL.search(name) and not of_product:
            self.left_out[name] = "as they may tell who wrote a review"
        elif leader := next((one for one in self._learnt if of_product and self._goes_with(filled, one)), ""):
            self._follows[name] = leader
        elif _TITLES.fullmatch(columns.plain(name)) and not self.title:
            self.title = name
        elif filled.isin(common).mean() < USUAL or max(map(len, common)) > LONGEST:
            self.left_out[name] = "as few reviews share their values"
        elif not of_product and any(self._screen.details([one for one in common if not one.isdigit() or one[6:]])):
            self.left_out[name] = "as they hold personal details"
        elif len(self._labels.columns) - len(self._learnt) > MOST:
            self.left_out[name] = f"as only {MOST} further columns are kept"
        else:
            self._labels[name] = labels.where(labels.isin(common), "")

    def _goes_with(self, filled: pd.Series, leader: str) -> bool:
        known = self._labels[leader][filled.index][lambda labels: ~labels.isin(["", OTHER])]
        commonest = filled[known.index].groupby(known).agg(lambda cells: cells.value_counts().iloc[0])
        return bool(len(known) and commonest.sum() >= USUAL * len(known) and filled[known.index].nunique() > 1)

    def _cells(self, name: str, leader: str, labels: pd.Series) -> pd.Series:
        """For each label of the `leader`, the commonest way in which the training reviews write this column."""
        real, theirs = self._training[name], self._labels[leader][self._training.index]
        usual = real[~theirs.isin(["", OTHER])].dropna().groupby(theirs).agg(lambda cells: cells.mode().iloc[0])
        cells = usual.reindex(labels).set_axis(labels.index).astype(real.dtype)
        return cells if pd.api.types.is_numeric_dtype(real) else cells.mask(labels == OTHER, OTHER)

    def _dates(self, months: pd.Series, rng: np.random.Generator) -> pd.Series:
        """A random day of each month, in the first of the usual forms that gives most of the user's own cells back."""
        starts = pd.to_datetime(months, format="%Y-%m", errors="coerce")
        days = starts + pd.to_timedelta((rng.random(len(months)) * starts.dt.days_in_month) // 1, "D")
        days = days.clip(self._days.min(), self._days.max())
        real = self._reviews[self._date][self._days.notna()].head(200)
        if pd.api.types.is_numeric_dtype(real) and real.median() > 1e8:  # Unix time, in seconds or their thousandths
            unit = 1_000 ** round(np.log10(real.median() / 1e9) / 3)
            return ((days - pd.Timestamp(0)) // pd.Timedelta(seconds=1)).astype("Int64") * unit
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
