"""A synthetic table has the user's columns, as the user writes them, and none that tells who wrote a review."""

import numpy as np
import pandas as pd
import pytest

from reviewlm.data.attributes import ANY, Attribute, learn
from reviewlm.jobs.agreement import Agreement
from reviewlm.jobs.layout import Layout
from reviewlm.privacy import columns
from reviewlm.privacy.screen import Screen

N, TEXT = 240, "I got it in May, and the lid broke at once, but the box was pretty."
NAMES = {"A1": "Kettle", "B2": "Toaster"}


@pytest.fixture
def reviews(rng):
    stars, asin = rng.choice([1, 5], N), rng.choice(list(NAMES), N)
    return pd.DataFrame(
        {
            "text": [f"i got it in may {i}" for i in range(N)],
            "Stars": [f"{one}.0 out of 5 stars" for one in stars],
            "asin": asin,
            "product_title": map(NAMES.get, asin),
            "Headline": [f"The lid broke {i}" if one == 1 else "Five Stars" for i, one in enumerate(stars)],
            "posted": pd.Series(pd.date_range("2024-01-13", periods=N)).dt.strftime("%Y-%m-%d"),
            "verified": rng.choice(["true", "false"], N),
            "helpful": pd.array([*rng.integers(3, size=N - 1), 977], "Int64"),
            "reviewerID": rng.choice(["X1", "X2"], N),
            "seller": rng.choice(["ann@example.org", "bob@example.org"], N),
            "reply": [f"Dear no. {i}" for i in range(N)],
            "cluster": 0,
            "split": "train",
        }
    )


def shared(reviews, rng, **options):
    layout = Layout(reviews, learn(reviews, ["Stars", "asin"]), "posted", Screen([], ""), **options)
    rows = columns.drawn(layout.shown.assign(cluster=0), 100, rng).assign(text=TEXT, cluster_name="all", synthetic=True)
    return layout, layout(rows, rng)


def test_names_order_and_types_are_the_users(reviews, rng):
    header = ["asin", "Body", "reviewerID", "Stars", "product_title", "Headline", "posted", "verified", "helpful"]
    _, table = shared(reviews, rng, header=header, text_column="Body")
    assert list(table) == [*header[:2], *header[3:], "cluster", "cluster_name", "synthetic"]
    for name in ("Stars", "asin", "verified"):
        assert set(table[name]) == set(reviews[name])
    assert table["helpful"].dtype == "Int64" and set(table["helpful"].dropna()) == {0, 1, 2}
    assert table["product_title"].tolist() == table["asin"].map(NAMES).tolist()


def test_what_could_name_a_customer_is_left_out_with_its_reason(reviews, rng):
    layout, table = shared(reviews, rng)
    assert not {"reviewerID", "seller", "reply"} & set(table)
    assert [layout.left_out[name].split()[-1] for name in ("reviewerID", "seller", "reply")] == [
        "review",
        "details",
        "values",
    ]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("item", ["Mug for Jane Doe", *[None] * (N - 1)]),
        ("who", [f"jdoe{i % 20}" for i in range(N)]),
        ("posted_by", ["ann", "bob"] * (N // 2)),
        ("Item (customer's)", ["ann", "bob"] * (N // 2)),
        ("model", ["ann@example.org", "bob@example.org"] * (N // 2)),
        ("delivered", ["2024-03-17", "2024-03-18"] * (N // 2)),
    ],
)
def test_no_name_of_a_column_lets_a_customers_value_through(reviews, rng, name, cells):
    layout, table = shared(reviews.assign(**{name: cells}), rng)
    assert name in layout.left_out and name not in table


@pytest.mark.parametrize("name", ["paid", "velocity", "Android", "variant"])
def test_a_harmless_name_is_not_taken_for_a_personal_one(reviews, rng, name):
    assert name in shared(reviews.rename(columns={"verified": name}), rng)[1]


def test_a_title_is_a_stock_one_of_its_rating_or_from_its_own_text(reviews, rng):
    _, table = shared(reviews, rng)
    titles = table.groupby("Stars")["Headline"].unique().map(list).tolist()
    assert titles == [["And the lid broke at once"], ["Five Stars"]]


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%B %d, %Y", "%Y-%m-%dT%H:%M:%SZ", "s", "ms"])
def test_a_date_keeps_its_form(reviews, rng, form):
    days, is_unix = pd.to_datetime(reviews["posted"]), "%" not in form
    reviews["posted"] = (days - pd.Timestamp(0)) // pd.Timedelta(1, form) if is_unix else days.dt.strftime(form)
    cells = shared(reviews, rng)[1]["posted"]
    written = pd.to_datetime(cells, unit=form) if is_unix else pd.to_datetime(cells, format=form)
    assert written.between(days.min(), days.max()).all() and written.dt.day.nunique() > 20


def test_rows_to_order_have_the_value_and_what_goes_with_it(rng):
    real = pd.DataFrame({"cluster": [0] * 50 + [1] * 50, "rating": ["1"] * 50 + ["5"] * 50, "item": "tea"})
    assert columns.drawn(real, 9, rng, {"rating": "1"}).value_counts().to_dict() == {(0, "1", "tea"): 9}
    assert columns.drawn(real, 9, rng, {"rating": "5", "item": "mug"}).value_counts().to_dict() == {(1, "5", "mug"): 9}


@pytest.mark.parametrize(("is_scale", "expected"), [(True, [1, 1, 0, 0, 1]), (False, [1, 0, 0, 0, 1])])
def test_on_a_scale_a_text_may_suit_the_next_value_too(is_scale, expected):
    texts, codes = pd.Series(["awful", "poor", "fair", "good", "superb"] * 40), pd.Series([*range(5)] * 40)
    agrees = Agreement(Attribute("rating", tuple("12345")), texts, codes, is_scale=is_scale)
    assert agrees(["awful"] * 5, np.array([0, 1, 2, 4, ANY])).tolist() == list(map(bool, expected))
