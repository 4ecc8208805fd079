"""Which differences between segments, products and times are beyond chance.

Every comparison is Fisher's exact test of one share, a group's against that of all the others. A change over time
must also hold among the same products, or a product that sold more would pass for a trend.
"""

import numpy as np
import pandas as pd
from scipy.stats import hypergeom, norm

ALPHA = 0.01  # the most chance that a page without any true difference reports one
FEWEST = 10  # reviews of a product that is compared
MAX_PRODUCTS = 200  # with the most reviews, whose segments are compared as well as their ratings
LATEST = (0.5, 0.25, 0.1)  # the shares of the reviews, in whole months, that are tried as "lately"
COLUMNS = ["group", "level", "hits", "n", "share", "others", "p"]


def differences(reviews: pd.DataFrame, complaints: pd.DataFrame, rows: pd.DataFrame | None = None) -> pd.DataFrame:
    """The differences beyond chance, the clearest first, from tables with a segment, rating, date and product.

    A complaint's segment may be a list of its themes.
    The products' ratings need no segment, and are those of all `rows`, if `reviews` are a sample of such.

    A row says: of the `n` reviews in `group`, a `share` has `level`, which is `more` or less than of the `others`.

    | question | group | level |
    |---|---|---|
    | segment rating, product rating | a segment, a product | a rating up to this |
    | segment time, complaint time | the reviews since this month | a segment |
    | rating time | the rows since this month | 1, a low rating |
    | segment product, complaint product | a product | a segment |

    The questions share `ALPHA` evenly, and so do the comparisons of each (Bonferroni).
    """
    rows = reviews if rows is None else rows
    questions = {
        "segment rating": _by_rating(reviews["segment"], reviews["rating"]),
        "product rating": _by_rating(_products(rows), rows["rating"]),
        "segment time": _by_time(reviews),
        "complaint time": _by_time(complaints),
        "rating time": _by_time(rows.assign(segment=rows.get("low"), date=rows.get("date", pd.NaT))).query(
            "level == 1"
        ),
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


def rises(before: pd.DataFrame, now: pd.DataFrame) -> pd.DataFrame:
    """The segments or themes that are commoner `now` beyond chance. A new product may be the cause."""
    both = pd.concat([before, now], ignore_index=True)
    tests = _compare(pd.Series("now", both.index).where(both.index >= len(before)), both["segment"])
    return tests[(tests["p"] * len(tests) <= ALPHA) & (tests["share"] > tests["others"])].sort_values("p")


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
    return _joined([_lately(dated, since.reindex(dated.index)) for since in lately])


def _lately(reviews: pd.DataFrame, since: pd.Series) -> pd.DataFrame:
    """Each p is the larger of Fisher's and that of the Cochran-Mantel-Haenszel test within products."""
    tests, known = _compare(since, reviews["segment"]), reviews["segment"].notna()
    products = _products(reviews)[known].astype(object).fillna("")
    if tests.empty or products.nunique() < 2:
        return tests
    levels, everyone = reviews["segment"].explode().dropna(), products.value_counts()
    totals = pd.crosstab(levels.to_numpy(), products[levels.index].to_numpy()).reindex(
        columns=everyone.index, fill_value=0
    )
    recent = since[known].notna().groupby(products).mean()
    expected = (totals * recent).sum(axis=1)
    variance = (totals * (everyone - totals) * recent * (1 - recent) / (everyone - 1).clip(lower=1)).sum(axis=1)
    excess = (tests["hits"] - tests["level"].map(expected)) * np.sign(tests["share"] - tests["others"])
    within = 2 * norm.sf((excess - 0.5) / tests["level"].map(variance).clip(lower=1e-12) ** 0.5)
    return tests.assign(p=np.maximum(tests["p"], within))


def _compare(groups: pd.Series, levels: pd.Series) -> pd.DataFrame:
    """A test for each group and level. A review without a group is among the others; one without a level is not."""
    everyone, sizes, levels = levels.count(), groups[levels.notna()].value_counts(), levels.explode().dropna()
    hits, totals = pd.crosstab(groups[levels.index].to_numpy(), levels.to_numpy()), levels.value_counts()
    hits = hits.reindex(sizes.index, fill_value=0)
    tests = hits.reindex(columns=totals.index, fill_value=0).rename_axis(index="group", columns="level").stack()
    tests = tests.rename("hits").reset_index().astype({"group": object, "level": object, "hits": int})
    total, n = tests["level"].map(totals).astype(int), tests["group"].map(sizes).astype(int)
    tails = hypergeom.sf(tests["hits"] - 1, everyone, total, n), hypergeom.cdf(tests["hits"], everyone, total, n)
    shares = {"share": tests["hits"] / n, "others": (total - tests["hits"]) / (everyone - n)}
    return tests.assign(n=n, **shares, p=2 * np.minimum(*tails))[n < everyone]


def _joined(tables: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=COLUMNS)
