"""Ratings, dates and products as exports spell them; and `where`."""

import numpy as np
import pandas as pd
import pytest

from reviewlm import InputError
from reviewlm.data import attributes, dates, ratings, values
from reviewlm.data.roles import Roles
from reviewlm.settings import Settings


@pytest.mark.parametrize(
    "cell", [4, 4.0, "4", " 4,0", "4/5", "4.00E+00", "4.0 out of 5 stars", "4 Stars", "★★★★☆", "Rated 4 of 5"]
)
def test_a_rating_is_a_number_however_it_is_spelt(cell):
    assert values.numbers(pd.Series([cell, None, "good", "4 months"])).tolist() == pytest.approx(
        [4, *[np.nan] * 3], nan_ok=True
    )


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-03-04", "2024-03-25"],
        ["2024-03-04T23:30:00-08:00", "2024-03-25 00:10:00.123Z"],
        ["03/04/2024", "3/25/2024 9:15 PM"],
        ["04/03/2024", "25/03/24"],
        ["04.03.2024", "25.03.2024"],
        ["03 4, 2024", "03 25, 2024"],
        ["4-Mar-24", "Reviewed in the United States on March 25, 2024"],
        [1709553600, 1711368000],
        [1709553600000, 1711368000000],
        [45355, 45376.5],
        [20240304, 20240325],
    ],
)
def test_a_date_is_the_same_however_it_is_spelt(cells):
    found = dates.read(pd.Series([*cells, None, "10:45", "0"], dtype=object), "date")
    assert found.dt.strftime("%Y-%m-%d").fillna("").tolist() == ["2024-03-04", "2024-03-25", "", "", ""]


def test_dates_that_could_be_either_are_refused_with_the_remedy():
    with pytest.raises(InputError, match=r"'when'.*'01/02/2024'.*date_column=none"):
        dates.read(pd.Series(["05/05/2024", "01/02/2024"]), "when")


def test_a_value_has_one_spelling_and_a_code_keeps_its_zeros():
    assert values.labels(pd.Series(["Books", " books", "5.0", "5", "007", "N/A"])).tolist() == [
        "Books",
        "Books",
        "5",
        "5",
        "007",
        "",
    ]


@pytest.mark.parametrize(
    ("cells", "bound"),
    [
        ([1, 5], 2),
        ([1, 2], 1),
        ([0, 1, 2], 0),
        ([1, 1], 0),
        ([1, 5] * 99 + [6], 2),
        ([0, 10], 4),
        ([0, 1], 0),
        ([-1, 1], -1),
        ([5, 95], 40),
    ],
)
def test_low_is_by_the_scale(cells, bound):
    assert ratings.read(pd.Series(cells)).highest_low == bound


@pytest.fixture
def export():
    rows = {"name": [f"customer {i}" for i in range(40)], "score": range(0, 400, 10), "asins": ["A", "B"] * 20}
    return pd.DataFrame(rows | {"Reviews.Rating": [1, 5] * 20, "reviews.date": "2024-01-31", "text": "fine"})


def test_the_usual_columns_are_found_but_not_a_reviewers_name_or_a_count(export):
    assert Roles.of(export, Settings()) == Roles("Reviews.Rating", "reviews.date", "asins")
    assert Roles.of(export[["text", "name", "score"]], Settings()) == Roles("", "", "")
    assert Roles.of(export, Settings(rating_column="SCORE", date_column="none")) == Roles("score", "", "asins")


@pytest.mark.parametrize(
    ("setting", "message"),
    [({"rating_column": "rating"}, "Did you mean rating_column=Reviews.Rating"), ({"date_column": "name"}, "no dates")],
)
def test_a_wrong_column_is_named(export, setting, message):
    with pytest.raises(InputError, match=message):
        Roles.of(export, Settings(**setting))


SHOP = """text;Rating;kind;date
a;1,0;Home and Garden;2024-01-31
b;2;Books;2024-03-31 18:00
c;5;books;2024-04-01
d;;Toys, Games;
"""


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("rating<=2", "ab"),
        ("rating=1", "a"),
        ("rating != 5", "abd"),
        ("kind == 'BOOKS' and rating > 2", "c"),
        ("kind=home and garden", "a"),
        ("kind=Home and Garden|toys, games and rating!=1", "d"),
        ("date<=2024-03,kind=books", "b"),
        ("date>2024-03-31", "c"),
        ("rating=", "d"),
        ("date=2024-03", "b"),
        ("date>=2024", "abc"),
    ],
)
def test_where_picks_rows_and_counts_the_rest(load, where, kept):
    corpus = load(SHOP, where=where)
    assert "".join(corpus.reviews["text"]) == kept and list(corpus.reviews) == ["text", "Rating", "kind", "date"]
    assert corpus.dropped == {f"not where {where}": 4 - len(kept)}


def test_rating_stands_for_the_column_with_a_usual_name(load):
    assert load("text,Stars\na,1\nb,5\n", where="rating<3").reviews["text"].tolist() == ["a"]


@pytest.mark.parametrize(
    ("where", "kept"),
    [("rating<=2", "b"), ("Date>=2024 and Rating=5", "a"), ("product=mug", "b"), ("kind=rating", "a")],
)
def test_where_takes_the_columns_that_the_settings_name(load, where, kept):
    content = "text,rating,My marks,date,visit,kind\na,1,5,2020-01-01,2024-05-01,rating\nb,5,1,,2020-01-01,mug\n"
    chosen = {"rating_column": "my_marks", "date_column": "visit", "product_column": "kind"}
    assert "".join(load(content, where=where, **chosen).reviews["text"]) == kept


def test_a_setting_can_name_the_bare_column_for_where(load):
    content = "text,rating,review_rating\na,1,5\nb,5,1\n"
    assert [load(content, where="rating<=2", rating_column=name).raw[0] for name in ("", "rating")] == ["b", "a"]


def test_a_column_called_name_is_a_product_only_beside_the_reviewers_own():
    table = pd.DataFrame({"name": ["Customer", "Kim"] * 20, "category": ["tea", "mugs"] * 20})
    assert Roles.of(table, Settings()).product == "category"
    assert Roles.of(table.assign(**{"reviews.username": "kim"}), Settings()).product == "name"


def test_where_comes_before_the_sample(load):
    corpus = load("text,n\n" + "".join(f"review {i},{i % 10}\n" for i in range(500)), where="n=3", max_reviews=50)
    assert corpus.reviews["n"].tolist() == [3] * 50


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("rating", "Write it as"),
        ("rating<high", "a number or a date"),
        ("date>2024-13", "a number or a date"),
        ("ratin=1", "no column 'ratin'.*'Rating'"),
        ("rating!=1,2", r"1\|2"),
        ("rating>5", "no reviews where rating>5"),
    ],
)
def test_a_wrong_where_is_named(load, where, message):
    with pytest.raises(InputError, match=message):
        load(SHOP, where=where)


def test_an_attribute_keeps_two_scales_apart():
    attribute = attributes.Attribute.of(pd.Series(["3/5", "3 out of 10"] * 5, name="rating"))
    assert attribute.values == ("3/5", "3/10") and attributes.requested({"rating": "3/10"}, [attribute], "") == [1]
