"""Which of the user's columns hold the rating, the date and the product, and what they say of each review."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import pandas as pd

from reviewlm.data import columns, dates, named, ratings, values
from reviewlm.data.columns import ROLES, usual
from reviewlm.errors import InputError
from reviewlm.settings import Settings

READABLE = 0.8  # the share of a column's filled cells that must be ratings, or dates
_CLASSIFIERS = ("score", "confidence", "probability", "sentimentscore", "sentimentconfidence")


@dataclass(frozen=True)
class Roles:
    """The name of each column, or "" where there is none. The product's is that of its ids, if there is one."""

    rating: str
    date: str
    product: str

    @classmethod
    def of(cls, reviews: pd.DataFrame, settings: Settings, data: Sequence[str] = ()) -> "Roles":
        """`data` is the run's setting."""
        return Details(reviews).roles(settings, data)

    def read(self, reviews: pd.DataFrame) -> pd.DataFrame:
        """The columns rating, low (0 or 1), date and product. What is unknown is NaN."""
        return Details(reviews).table(self)

    def highest_low(self, reviews: pd.DataFrame) -> float:
        """The rating up to which one is low, as 2 of five stars."""
        return float(Details(reviews).ratings(self.rating).highest_low)


def described(reviews: pd.DataFrame, settings: Settings, data: Sequence[str] = ()) -> str:
    return Details(reviews).described(settings, data)


class Details:
    """The ratings, dates and products of a table of reviews. A column is parsed once, whatever is then asked of it."""

    def __init__(self, reviews: pd.DataFrame) -> None:
        self.reviews = reviews
        self.ratings = cache(lambda name: ratings.read(columns.cells(reviews, name)))
        self.days = cache(lambda name: dates.read(columns.cells(reviews, name), name))
        self.filled = cache(lambda name: reviews[name][values.by_distinct(lambda text: text != "", reviews[name])])

    def roles(self, settings: Settings, data: Sequence[str] = ()) -> Roles:
        return Roles(*(self._find(role, settings, data) for role in ROLES))

    def table(self, roles: Roles) -> pd.DataFrame:
        rating = self.ratings(roles.rating)
        low = (rating.numbers <= rating.highest_low).astype(float).where(rating.numbers.notna())
        ids, names = (columns.cells(self.reviews, name) for name in (roles.product, self._names_of(roles.product)))
        product = _labelled(ids, names).replace("", None)
        days = self.days(roles.date) if roles.date else pd.Series(pd.NaT, self.reviews.index, "datetime64[s]")
        return pd.DataFrame({"rating": rating.numbers, "low": low, "date": days, "product": product})

    def described(self, settings: Settings, data: Sequence[str] = ()) -> str:
        """One line on the columns and the scale. One that cannot be read is no error here, since few jobs need it."""
        return "Columns: " + "; ".join(self._description(role, settings, data) for role in ROLES)

    def _description(self, role: str, settings: Settings, data: Sequence[str]) -> str:
        try:
            name = self._find(role, settings, data)
        except InputError as error:
            return f"no {role} ({error})"
        if not name:
            passed_over = [] if getattr(settings, f"{role}_column") else usual(self.reviews, role)
            return f"no {role}" + "".join(f" ({one!r} holds {self._example(one)})" for one in passed_over[:1])
        if role == "rating":
            without = self.ratings(name).numbers.isna().sum()
            return f"rating in {name!r} ({self.ratings(name).scale}{f', {without:,} without one' if without else ''})"
        if role == "date":
            days, unread = self.days(name), len(dates.unread(self.reviews[name], self.days(name)))
            span = f"{days.min():%Y-%m-%d} to {days.max():%Y-%m-%d}"
            return f"date in {name!r} ({span}{f', {unread:,} unreadable' if unread else ''})"
        names = self._names_of(name)
        return f"product in {name!r}" + (f" (named by {names!r})" if names else "")

    def _find(self, role: str, settings: Settings, data: Sequence[str]) -> str:
        wanted = getattr(settings, setting := f"{role}_column")
        if role == "rating" and data and set(data) <= named.MOVIES.keys():
            wanted = wanted or "label"  # thumbs down and up, in our own film reviews
        if wanted.lower() == "none":
            return ""
        if not wanted:
            return self._guess(role)
        if not self._fits(name := columns.among_others(self.reviews, wanted, setting), role):
            example = self._example(name)
            raise InputError(f"The column {name!r} holds no {role}s, but {example}. Give {setting} another, or none.")
        return name

    def _guess(self, role: str) -> str:
        fitting = (name for name in usual(self.reviews, role) if self._fits(name, role))
        if role == "rating":
            return min(filter(self._is_own, fitting), key=lambda name: self.ratings(name).are_computed, default="")
        return next(fitting if role == "date" else iter(self._products()), "")

    def _fits(self, name: str, role: str) -> bool:
        if role == "rating":
            return self.ratings(name).readable >= READABLE and self.ratings(name).numbers.notna().any()
        if role == "date":
            read, unread = self.days(name).count(), len(dates.unread(self.reviews[name], self.days(name)))
            return read > 0 and read / (read + unread) >= READABLE
        return not self.filled(name).empty

    def _is_own(self, name: str) -> bool:
        """A guess must not take a count of votes, a classifier's verdict or a shop's average for a review's rating."""
        reviews, rating, plain = self.reviews, self.ratings(name), columns.plain(name)
        if plain == "sentiment" and any(columns.plain(other) in _CLASSIFIERS for other in reviews):
            return False
        if rating.top > 10 and plain in columns.VOTES:
            return values.by_distinct(values.fractions, reviews[name])["top"].notna().any()
        if rating.top > 100 or (rating.are_computed and rating.numbers.max() <= 1):
            return False
        if (rating.numbers.dropna() % 1 == 0).all():
            return True
        shops = [other for other in reviews if columns.plain(other) == "name"]
        shops += usual(reviews, "id") + usual(reviews, "name")
        one_shop = pd.Series("", reviews.index)
        return not any(_goes_with(rating.numbers, shop) for shop in [*(reviews[name] for name in shops), one_shop])

    def _products(self) -> list[str]:
        """The columns that could tell the product, from the best down."""
        ids, names, filled = usual(self.reviews, "id"), usual(self.reviews, "name"), self.filled
        several = [name for name in ids + usual(self.reviews, "product") if filled(name).nunique() > 1]
        several = [name for name in several if name not in ids or len(filled(name)) >= len(self.reviews) / 2]
        # Products with a few reviews each are too many to compare, and a category then tells more.
        best = [name for name in several if filled(name).nunique() <= len(filled(name)) / 5]
        best = best or [name for name in several if name in ids + names and columns.plain(name) != "name"]
        return [name for name in several if name in ids] + best if best and best[0] in names else best

    def _names_of(self, product: str) -> str:
        """The column that names the products, where `product` holds their ids."""
        names = usual(self.reviews, "name") if product in usual(self.reviews, "id") else []
        return next((name for name in names if self._fits(name, "product")), "")

    def _example(self, name: str) -> str:
        return f"{next(iter(values.tidy(self.filled(name)[:1])), '')!r:.40}"


def _goes_with(rating: pd.Series, shop: pd.Series) -> bool:
    """Whether most reviews share their shop with another, and nearly every such shop has a single rating."""
    groups = rating.dropna().groupby(shop)
    shared = groups.size()[lambda sizes: sizes > 1]
    return bool(shared.sum() > rating.count() / 2 and shared[groups.nunique() == 1].sum() >= 0.9 * shared.sum())


def _labelled(ids: pd.Series, names: pd.Series) -> pd.Series:
    """One label for each id: its commonest name, with the id added where another has that name too.

    An id without a name is its own label, and a row without an id goes by its name. With neither, it is "".
    """
    rows = pd.DataFrame({"id": values.labels(ids), "name": values.by_distinct(values.one_spelling, names)})
    counts = rows[(rows != "").all(axis="columns")].groupby(["id", "name"]).size()
    commonest = counts.sort_values(ascending=False, kind="stable").reset_index().drop_duplicates("id")
    name = commonest["name"]
    label = name.mask(name.duplicated(keep=False), name + " (" + commonest["id"] + ")")
    found = label.set_axis(commonest["id"]).reindex(rows["id"]).set_axis(rows.index)
    return found.fillna(rows["id"].mask(rows["id"] == "", rows["name"]))
