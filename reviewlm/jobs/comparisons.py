"""Which differences between segments, products and times are beyond chance.

Every comparison is Fisher's exact test of one share, a group's against that of all the others.
"""

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

ALPHA = 0.01  # the most chance that a page without any true difference reports one
FEWEST = 10  # reviews of a product that is compared
MAX_PRODUCTS = 200  # with the most reviews, whose segments are compared as well as their ratings
LATEST = (0.5, 0.25, 0.1)  # the shares of the reviews, in whole months, that are tried as "lately"
COLUMNS = ["group", "level", "hits", "n", "share", "others", "p"]


def differences(reviews: pd.DataFrame, complaints: pd.DataFrame, rows: pd.DataFrame | None = None) -> pd.DataFrame:
    """The differences beyond chance, the clearest first, from tables with a segment, rating, date and product.

    The products' ratings need no segment, and are those of all `rows`, if `reviews` are a sample of such.

    A row says: of the `n` reviews in `group`, a `share` has `level`, which is `more` or less than of the `others`.

    | question | group | level |
    |---|---|---|
    | segment rating, product rating | a segment, a product | a rating up to this |
    | segment time, complaint time | the reviews since this month | a segment |
    | segment product, complaint product | a product | a segment |

    The questions share `ALPHA` evenly, and so do the comparisons of each (Bonferroni).
    """
    rows = reviews if rows is None else rows
    questions = {
        "segment rating": _by_rating(reviews["segment"], reviews["rating"]),
        "product rating": _by_rating(_products(rows), rows["rating"]),
        "segment time": _by_time(reviews),
        "complaint time": _by_time(complaints),
        "segment product": _by_product(reviews),
        "complaint product": _by_product(complaints),
    }
    asked = {question: tests for question, tests in questions.items() if len(tests)}
    found = [
        tests[tests["p"] <= ALPHA / len(asked) / len(tests)].assign(question=question)
        for question, tests in asked.items()
    ]
    table = _joined(found).reindex(columns=[*COLUMNS, "question"])
    return table.assign(more=table["share"] > table["others"]).sort_values("p", kind="stable", ignore_index=True)


def _products(reviews: pd.DataFrame, most: int | None = None) -> pd.Series:
    counts = reviews["product"].value_counts().iloc[:most]
    return reviews["product"].where(reviews["product"].isin(counts.index[counts >= FEWEST]))


def _by_rating(groups: pd.Series, ratings: pd.Series) -> pd.DataFrame:
    cuts = ratings.dropna().drop_duplicates().sort_values()[:-1]
    cuts = cuts.iloc[:: 1 + len(cuts) // 10]
    tests = (
        _compare(groups, (ratings <= cut).astype(float).where(ratings.notna())).query("level == 1").assign(level=cut)
        for cut in cuts
    )
    table = _joined(list(tests))
    # A group with many of both the lowest and the highest ratings is worse or better as its mean is, and not both.
    is_worse = table["group"].map(ratings.groupby(groups).mean()) < ratings.mean()
    return table.assign(p=table["p"].where((table["share"] > table["others"]) == is_worse, 1.0))


def _by_product(reviews: pd.DataFrame) -> pd.DataFrame:
    return _compare(_products(reviews, MAX_PRODUCTS), reviews["segment"].where(reviews["product"].notna()))


def _by_time(reviews: pd.DataFrame) -> pd.DataFrame:
    dated = reviews.dropna(subset="date")
    months = dated["date"].dt.to_period("M").sort_values()
    starts = {months.iloc[int(len(months) * (1 - share))] for share in LATEST if len(months)}
    starts = {max(start, months.iloc[0] + 1) for start in starts}
    lately = (pd.Series(start, months.index).where(months >= start) for start in sorted(starts))
    return _joined([_compare(since, dated["segment"]) for since in lately])


def _compare(groups: pd.Series, levels: pd.Series) -> pd.DataFrame:
    """A test for each group and level. A review without a group is among the others; one without a level is not."""
    hits, totals = pd.crosstab(groups, levels), levels.value_counts()
    tests = hits.reindex(columns=totals.index, fill_value=0).rename_axis(index="group", columns="level").stack()
    tests = tests.rename("hits").reset_index().astype({"group": object, "level": object, "hits": int})
    everyone, total = totals.sum(), tests["level"].map(totals).astype(int)
    n = tests.groupby("group")["hits"].transform("sum")
    tails = hypergeom.sf(tests["hits"] - 1, everyone, total, n), hypergeom.cdf(tests["hits"], everyone, total, n)
    shares = {"share": tests["hits"] / n, "others": (total - tests["hits"]) / (everyone - n)}
    return tests.assign(n=n, **shares, p=2 * np.minimum(*tails))[n < everyone]


def _joined(tables: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=COLUMNS)
