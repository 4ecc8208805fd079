"""Which of the user's columns hold the rating, the date and the product."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from reviewlm.corpus import columns, named, values
from reviewlm.corpus.conditions import tidy
from reviewlm.errors import InputError
from reviewlm.settings import ColumnSettings

NONE = "none"  # as a setting: do without
READABLE = 0.8  # the share of a column's filled cells that must be ratings, or dates
LOW = 0.4  # of the top of its scale, up to which a rating is low
# The first that fits is taken. Each may have "review" or "reviews" in front.
_USUAL = {
    "rating": "rating stars starrating overall overallrating score star ratings bewertung sterne note sentiment",
    "date": "date datetime unixreviewtime time timestamp createdat created datecreated creationdate createddate "
    "publishedat publisheddate datepublished postedat submittedat submissiondate timestampcreated at datum month",
    "product": "product productname producttitle item itemname app appname business businessname hotel hotelname name "
    "model variation category productcategory categories productid itemid sku parentasin asin asins "
    "businessid brand produkt",
}


@dataclass(frozen=True)
class Roles:
    """The name of each column, or "" where there is none."""

    rating: str
    date: str
    product: str

    @classmethod
    def of(cls, reviews: pd.DataFrame, settings: ColumnSettings, data: Sequence[str] = ()) -> "Roles":
        """`data` is the run's setting. In our own film reviews, the column label holds thumbs down and up."""
        wanted = {role: getattr(settings, f"{role}_column") for role in _USUAL}
        if data and set(data) <= named.MOVIES.keys():
            wanted["rating"] = wanted["rating"] or "label"
        return cls(*(_find(reviews, role, name) for role, name in wanted.items()))

    def read(self, reviews: pd.DataFrame, beside: pd.DataFrame | None = None) -> pd.DataFrame:
        """The columns rating, low (0 or 1), date and product. What is unknown is NaN.

        Other reviews `beside` them help to settle the scale, the order of day and month, and each product's spelling.
        """
        both = pd.concat([beside, reviews], ignore_index=True)
        rating, date, product = (both.get(name, pd.Series("", both.index)) for name in vars(self).values())
        rating, product = values.numbers(rating), values.labels(product).replace("", None)
        low = (rating <= highest_low(rating)).astype(float).where(rating.notna())
        found = pd.DataFrame({"rating": rating, "low": low, "date": values.dates(date, self.date), "product": product})
        return found[len(both) - len(reviews) :].set_axis(reviews.index)


def highest_low(ratings: pd.Series) -> float:
    """2 of five stars and 4 of ten points, whatever a few stray values say; and the lowest of two or three levels."""
    if ratings.max() <= 3:
        return ratings.min() - (ratings.nunique() == 1)
    usual_top = ratings.quantile(0.99)
    return LOW * next((top for top in (5, 10, 100) if not usual_top > top), usual_top)


def meant(names: Iterable[str], wanted: str) -> str:
    """`wanted`; but rating, date or product, where no column is so called, stands for the one with a usual name."""
    names = list(names)
    return wanted if columns.matching(names, wanted) else next(_usually(names, wanted.lower()), wanted)


def _usually(names: Iterable[str], role: str) -> Iterator[str]:
    """A column that is called just name is the reviewer's, unless another is."""
    by_plain = {columns.plain(name): name for name in reversed(list(names))}
    if not any(name.endswith(("username", "reviewername", "author")) for name in by_plain):
        by_plain.pop("name", None)
    usual = (front + name for name in _USUAL.get(role, "").split() for front in ("", "review", "reviews"))
    return (by_plain[name] for name in usual if name in by_plain and name not in ("reviewname", "reviewsname"))


def _find(reviews: pd.DataFrame, role: str, wanted: str) -> str:
    setting = f"{role}_column"
    if wanted.lower() == NONE:
        return ""
    if wanted:
        name = columns.among_others(reviews, wanted, setting)
        if not _fits(reviews[name], role):
            example = next(iter(tidy(reviews[name]).sort_values(key=lambda text: text == "")))
            raise InputError(
                f"The column {name!r} holds no {role}s, but {example!r:.40}. Give {setting} another, or none."
            )
        return name
    return next((name for name in _usually(reviews, role) if _fits(reviews[name], role, guessed=True)), "")


def _fits(cells: pd.Series, role: str, *, guessed: bool = False) -> bool:
    """A guess must not take a count of votes for a rating, or a reviewer's name for a product."""
    if (filled := cells[tidy(cells) != ""]).empty:
        return False
    if role == "product":
        return not guessed or 1 < filled.nunique() <= len(filled) / 5
    read = values.dates(filled, str(cells.name)) if role == "date" else values.numbers(filled)
    return read.notna().mean() >= READABLE and not (guessed and role == "rating" and read.quantile(0.99) > 10)
