"""The page of segments finds what is planted, and nothing where there is nothing."""

import numpy as np
import pandas as pd
import pytest
from conftest import algorithms
from scipy.stats import fisher_exact

from reviewlm.jobs.comparisons import differences, rises

NOTEBOOK = algorithms("10_segments")
RISING, BAD = 7, "product 11"


def planted(seed, n=6_000):
    """Twenty segments over two years, of which one triples; and forty products, of which one is rated badly."""
    rng = np.random.default_rng(seed)
    day = rng.integers(730, size=n)
    segment = np.where(rng.random(n) < 0.1 * (day / 730) ** 3, RISING, rng.integers(20, size=n))
    product = pd.Series(rng.choice(40, n, p=(weights := 1 / np.arange(5, 45)) / weights.sum())).map("product {}".format)
    usual, poor = (
        rng.choice([1, 2, 3, 4, 5], n, p=p) for p in ([0.05, 0.05, 0.1, 0.2, 0.6], [0.25, 0.15, 0.2, 0.1, 0.3])
    )
    date = pd.Timestamp("2023-01-01") + pd.to_timedelta(day, "D")
    rating = np.where(rng.random(n) < 0.05, np.nan, np.where(product == BAD, poor, usual))
    return pd.DataFrame({"segment": segment, "rating": rating, "date": date, "product": product})


def found_in(reviews):
    low = reviews[reviews["rating"] <= 2]
    return differences(reviews, low.assign(segment=np.arange(len(low)) % 10))


@pytest.mark.parametrize("seed", range(10))
def test_a_planted_rise_and_a_planted_bad_product_are_found(seed):
    more = found_in(planted(seed)).query("more")
    assert set(more.query("question == 'segment time'")["level"]) == {RISING}
    assert set(more.query("question == 'product rating'")["group"]) == {BAD}


@pytest.mark.parametrize("seed", range(10))
def test_on_shuffled_columns_nothing_is_reported(seed):
    rng = np.random.default_rng(seed)
    assert found_in(planted(seed).apply(lambda column: rng.permutation(column.to_numpy()))).empty


def test_a_bad_product_is_found_though_hundreds_are_larger():
    rows = pd.DataFrame({"product": np.arange(9_000) // 30, "rating": np.resize([5.0] * 29 + [1.0], 9_000)})
    rows = pd.concat([rows, pd.DataFrame({"product": [-1] * 15, "rating": 1.0})], ignore_index=True)
    sample = rows[:100].assign(segment=0, date=pd.NaT)
    assert differences(sample, sample[:0], rows)["group"].tolist() == [-1]


def test_a_comparison_is_fishers_exact_test():
    reviews = planted(0).dropna()
    row = found_in(reviews).query("question == 'product rating' and more").iloc[0]
    counts = pd.crosstab(reviews["product"] == BAD, reviews["rating"] <= row["level"])
    assert row["p"] == pytest.approx(2 * fisher_exact(counts, alternative="greater").pvalue, rel=1e-6, abs=0)
    assert (row["share"], row["others"]) == pytest.approx((counts[True] / counts.sum(axis=1)).tolist()[::-1])


def test_a_product_that_divides_opinion_is_not_both_worse_and_better():
    ratings = [1.0] * 150 + [5.0] * 150 + [4.0] * 600
    reviews = pd.DataFrame({"segment": 0, "rating": ratings, "date": pd.NaT, "product": ["a"] * 300 + ["b"] * 600})
    assert set(differences(reviews, reviews[:0]).query("group == 'a'")["more"]) == {True}


@pytest.mark.parametrize("same", [{"date": pd.NaT}, {"date": pd.Timestamp("2024-01-05")}])
def test_columns_that_are_missing_or_constant_give_nothing(same):
    reviews = planted(0).assign(rating=5.0, product=None, **same)
    assert differences(reviews, reviews[:0]).empty


def test_a_segment_does_not_grow_because_its_product_sold_more():
    reviews = planted(0).assign(rating=5.0, segment=lambda table: np.arange(len(table)) % 5)
    is_new = np.random.default_rng(0).random(len(reviews)) < np.where(reviews["date"] > "2024-06-30", 0.4, 0.05)
    reviews = reviews.assign(product=np.where(is_new, "new", "old"))
    reviews.loc[is_new & (reviews.index % 3 > 0), "segment"] = RISING
    assert differences(reviews, reviews[:0]).query("question == 'segment time'").empty
    assert RISING in set(differences(reviews.assign(product=None), reviews[:0]).query("more")["level"])


def test_a_theme_is_a_share_of_reviews_though_each_has_several():
    before = pd.DataFrame({"product": None, "segment": [["late", "rude"]] * 10 + [["rude"]] * 40 + [[]] * 50})
    (rise,) = rises(before, before[:20].assign(segment=[["late", "rude"]] * 12 + [["late"]] * 8)).itertuples()
    assert (rise.level, rise.hits, rise.n, rise.others) == ("late", 20, 20, 0.1)


def test_more_low_ratings_lately_are_found():
    reviews = planted(0).assign(
        low=lambda table: (table.index % np.where(table["date"] > "2024-09-30", 3, 9) == 0) * 1.0
    )
    assert differences(reviews, reviews[:0]).query("question == 'rating time'")["more"].tolist() == [True] * 3


def test_quotes_differ_and_say_something():
    fitting = "The strap tore on the <b>second</b> day, and nobody answered."
    shown = NOTEBOOK.quotes(pd.Series(["word " * 99, "Bad.", fitting, fitting.upper()]))
    assert shown[0] == "The strap tore on the second day, and nobody answered." and shown[1].endswith("word …")
