"""Which of the user's columns hold the rating, the date and the product."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from reviewlm.data import columns, dates, named, products, ratings, values
from reviewlm.data.column_names import VOTES, meant, usual
from reviewlm.data.conditions import tidy
from reviewlm.data.ratings import highest_low
from reviewlm.errors import InputError
from reviewlm.settings import Settings

__all__ = ["Roles", "described", "highest_low", "meant"]

NONE = "none"  # as a setting: do without
READABLE = 0.8  # the share of a column's filled cells that must be ratings, or dates
_ROLES = ("rating", "date", "product")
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
        return cls(*(_find(reviews, role, settings, data) for role in _ROLES))

    def read(self, reviews: pd.DataFrame, beside: pd.DataFrame | None = None) -> pd.DataFrame:
        """The columns rating, low (0 or 1), date and product. What is unknown is NaN.

        Other reviews `beside` them help to settle the scale, the order of day and month, and each product's label.
        """
        both = pd.concat([beside, reviews], ignore_index=True)
        taken = (*vars(self).values(), _names_beside(both, self.product))
        rating, date, product, name = (both.get(column, pd.Series("", both.index)) for column in taken)
        rating, scale = ratings.read(rating)
        low = (rating <= scale.highest_low).astype(float).where(rating.notna())
        product = products.labelled(product, name).replace("", None)
        found = pd.DataFrame({"rating": rating, "low": low, "date": dates.read(date, self.date), "product": product})
        found = found[len(both) - len(reviews) :].set_axis(reviews.index)
        found.attrs["highest_low"] = float(scale.highest_low)
        return found


def described(reviews: pd.DataFrame, settings: Settings, data: Sequence[str] = ()) -> str:
    """One line on the columns and the scale. A column that cannot be read is no error here, since few jobs need it."""

    def part(role: str) -> str:
        try:
            name = _find(reviews, role, settings, data)
        except InputError as error:
            return f"no {role} ({error})"
        if not name:
            passed_over = [] if getattr(settings, f"{role}_column") else usual(reviews, role)
            return f"no {role}" + "".join(f" ({one!r} holds {_example(reviews[one])})" for one in passed_over[:1])
        if role == "rating":
            found, scale = ratings.read(reviews[name])
            without = f", {found.isna().sum():,} without one" * bool(found.hasnans)
            return f"rating in {name!r} ({scale}{without})"
        if role == "date":
            found = dates.read(reviews[name], name)
            unread = (found.isna() & dates.stated(reviews[name])).sum()
            span = f"{found.min():%Y-%m-%d} to {found.max():%Y-%m-%d}" + f", {unread:,} unreadable" * bool(unread)
            return f"date in {name!r} ({span})"
        names = _names_beside(reviews, name)
        return f"product in {name!r}" + f" (named by {names!r})" * bool(names)

    return "Columns: " + "; ".join(map(part, _ROLES))


def _find(reviews: pd.DataFrame, role: str, settings: Settings, data: Sequence[str]) -> str:
    wanted = getattr(settings, setting := f"{role}_column")
    if role == "rating" and data and set(data) <= named.MOVIES.keys():
        wanted = wanted or "label"  # thumbs down and up, in our own film reviews
    if wanted.lower() == NONE:
        return ""
    if not wanted:
        return next(iter(_guesses(reviews, role)), "")
    name = columns.among_others(reviews, wanted, setting)
    if not _fits(reviews[name], role):
        raise InputError(
            f"The column {name!r} holds no {role}s, but {_example(reviews[name])}. Give {setting} another, or none."
        )
    return name


def _guesses(reviews: pd.DataFrame, role: str) -> list[str]:
    """The best first."""
    if role == "date":
        return next(([name] for name in usual(reviews, role) if _fits(reviews[name], role)), [])
    if role == "rating":
        own = [name for name in usual(reviews, role) if _fits(reviews[name], role) and _is_own_rating(reviews, name)]
        return sorted(own, key=lambda name: _are_averages(reviews[name]))
    ids, names = usual(reviews, "id"), usual(reviews, "name")
    filled = {name: _filled(reviews[name]) for name in ids + usual(reviews, role)}
    several = [name for name, cells in filled.items() if cells.nunique() > 1]
    several = [name for name in several if name not in ids or len(filled[name]) >= len(reviews) / 2]
    # Products with a few reviews each are too many to compare, and a category then tells more.
    best = [name for name in several if filled[name].nunique() <= len(filled[name]) / 5]
    best = best or [name for name in several if name in ids + names and columns.plain(name) != "name"]
    return [name for name in several if name in ids] + best if best and best[0] in names else best


def _fits(cells: pd.Series, role: str) -> bool:
    if role == "rating":
        return ratings.share_readable(cells) >= READABLE and ratings.read(cells)[0].notna().any()
    if role == "date":
        return (filled := cells[dates.stated(cells)]).size and dates.read(
            filled, str(cells.name)
        ).notna().mean() >= READABLE
    return not _filled(cells).empty


def _is_own_rating(reviews: pd.DataFrame, name: str) -> bool:
    """A guess must not take a count of votes, a classifier's verdict or a shop's average for the review's rating."""
    rating, scale = ratings.read(reviews[name])
    plain = columns.plain(name)
    if plain == "sentiment" and any(columns.plain(other) in _CLASSIFIERS for other in reviews):
        return False
    if scale.top > 10 and plain in VOTES:
        return bool(values.fractions(tidy(reviews[name].drop_duplicates()))["top"].notna().any())
    if scale.top > 100 or (ratings.are_computed(rating) and rating.max() <= 1):
        return False
    if (rating.dropna() % 1 == 0).all():
        return True
    shops = [reviews[other] for other in reviews if columns.plain(other) == "name"]
    shops += [reviews[other] for other in usual(reviews, "id") + usual(reviews, "name")]
    return not any(_goes_with(rating, shop) for shop in [*shops, pd.Series("", reviews.index)])


def _are_averages(cells: pd.Series) -> bool:
    return ratings.are_computed(ratings.read(cells)[0])


def _goes_with(rating: pd.Series, shop: pd.Series) -> bool:
    """Whether most reviews share their shop with another, and nearly every such shop has a single rating."""
    groups = rating.dropna().groupby(shop)
    shared = groups.size()[lambda sizes: sizes > 1]
    return bool(shared.sum() > rating.count() / 2 and shared[groups.nunique() == 1].sum() >= 0.9 * shared.sum())


def _names_beside(reviews: pd.DataFrame, product: str) -> str:
    """The column that names the products, where `product` holds their ids."""
    names = usual(reviews, "name") if product in usual(reviews, "id") else []
    return next((name for name in names if _fits(reviews[name], "product")), "")


def _filled(cells: pd.Series) -> pd.Series:
    return cells[values.by_distinct(lambda text: text != "", cells).astype(bool)]


def _example(cells: pd.Series) -> str:
    return f"{next(iter(tidy(_filled(cells)[:1])), '')!r:.40}"
