"""Rows that are no review, or no new one: a scraper's copies, the shop's own text, and totals."""

import itertools

import numpy as np
import pandas as pd
import pytest

from reviewlm.data import prepare, reading, sifting
from reviewlm.data.roles import Roles
from reviewlm.jobs import comparisons
from reviewlm.run import counting
from reviewlm.settings import Settings
from reviewlm.text.notices import own_words

SHORT = ["Great product", "Love it", "Good", "Broke", "Too small", "Works well", "Not for me", "Five stars"]
NOTICE = "[This review was collected as part of a promotion.]"


def reviews(rng, n=600, short=0.2):
    """Invented words, some texts of which many customers write, and columns that have nothing to do with them."""
    words = np.array(["".join(letters) for letters in rng.choice(list("abcdefghiklmnoprstuw"), (500, 5))])
    texts = [" ".join(some).capitalize() + "." for some in rng.choice(words, (n, 10))]
    rare = [" ".join(some) for some in rng.choice(words, (n, 2))]
    kind = rng.random(n)
    columns = {"text": np.where(kind < short / 4, rng.choice(SHORT, n), np.where(kind < short, rare, texts))}
    columns |= {"rating": rng.choice(5, n, p=[0.1, 0.1, 0.1, 0.2, 0.5]) + 1}
    columns |= {"date": (pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(730, size=n), "D")).astype(str)}
    return pd.DataFrame(columns | {"product": rng.choice(list("ABCDEFGHIJKLMNOPQRST"), n)})


def repeated(table, rng, copies, changes):
    """A third of the rows stand so many times, and each copy has another value in one of the columns `changes`."""
    again = table.loc[table.sample(frac=1 / 3, random_state=rng).index.repeat(copies - 1)].reset_index(drop=True)
    changed = rng.choice(changes or [""], len(again))
    for name in changes:
        again[name] = again[name].mask(changed == name, rng.choice(table[name], len(again)))
    return pd.concat([table, again], ignore_index=True)


def as_csv(table):
    return table.to_csv(index=False)


def has_finding(table, path, segment_of):
    table.to_csv(path, index=False)
    corpus = prepare.load(settings := Settings(data=path))
    counted = counting.of_files(settings, corpus.reviews, Roles.of(corpus.reviews, Settings()))
    sample = counted.sample.assign(segment=corpus.raw.map(segment_of))
    low = counted.with_texts(counted.table.query("low == 1"), 2_000)
    return len(comparisons.differences(sample, low.assign(segment=low["written"].map(segment_of)), counted.table)) > 0


def test_repeated_rows_with_random_ratings_give_no_finding(tmp_path, monkeypatch):
    def trials():
        for seed, changes in enumerate([[], ["date"], ["product"], ["date", "product"]]):
            for copies in (2, 5):
                table = repeated(reviews(rng := np.random.default_rng(seed)), rng, copies, changes)
                yield has_finding(table, tmp_path / "r.csv", lambda text: ord(text[0]) % 4 + 4 * (len(text) < 40))

    assert not any(trials())
    monkeypatch.setattr(sifting.repeats, "copies", lambda blocks, varied: np.zeros(sum(map(len, blocks)), bool))
    assert 3 in itertools.accumulate(trials())


@pytest.mark.parametrize("copies", [2, 5])
@pytest.mark.parametrize(
    ("names", "extra", "changes"),
    [
        ("text rating date product", {}, []),
        ("content score at appId", {"userName": 9_999, "scraped_at": 50}, ["scraped_at"]),
        ("reviewText overall reviewTime asin", {"reviewerID": 9_999}, ["asin"]),
        ("Kommentar Sterne Datum Produkt", {"Abgerufen": 50, "Farbe": 9}, ["Abgerufen", "Farbe"]),
    ],
)
def test_a_file_with_copies_gives_the_sample_of_the_clean_one(load, rng, names, extra, changes, copies):
    table = reviews(rng).set_axis(names.split(), axis=1)
    table = table.assign(**{name: rng.integers(n, size=len(table)) for name, n in extra.items()})
    clean, dirty = (load(as_csv(one), max_reviews=200) for one in (table, repeated(table, rng, copies, changes)))
    pd.testing.assert_frame_equal(dirty.reviews, clean.reviews)
    assert dirty.dropped == clean.dropped | {"repeated": 200 * (copies - 1)} and "repeated" not in clean.dropped


def test_copies_are_found_among_short_texts_alone_and_across_blocks(load, rng, monkeypatch):
    table = repeated(reviews(rng, short=1), rng, 5, []).sample(frac=1, random_state=0)
    content = as_csv(table.assign(crawl_time=range(len(table))))
    whole = load(content)
    monkeypatch.setattr(reading, "BLOCK", 300)
    monkeypatch.setattr(sifting, "HELD", 500)
    pd.testing.assert_frame_equal(load(content).reviews, whole.reviews)
    assert whole.dropped == {"repeated": 800}


def test_short_texts_alone_show_which_column_changes(load, rng):
    assert load(as_csv(repeated(reviews(rng, short=1), rng, 5, ["product"]))).dropped["repeated"] in range(780, 805)


@pytest.mark.parametrize("columns", [["text"], ["text", "rating"], ["text", "rating", "product"], None])
def test_customers_who_write_the_same_few_words_all_count(load, rng, columns):
    table = reviews(rng, short=0)
    table.loc[:149, ["text", "rating"]] = "Great product", 5
    assert load(as_csv(table[columns or list(table)])).dropped == {}


def test_another_customer_or_another_rating_makes_another_review(load, rng):
    table = reviews(rng, 50, short=0).assign(author=range(50))
    again = [table[:5].assign(author=99), table[5:10].assign(rating=9), table[10:13]]
    assert load(as_csv(pd.concat([table, *again]))).dropped == {"repeated": 3}


def test_texts_that_a_form_puts_together_are_neither_copies_nor_the_shops(load, rng, toy_written):
    texts = toy_written["text"].sample(900, replace=True, random_state=0) + " I would shop here again. Thank you."
    table = reviews(rng, 900).assign(text=texts.to_numpy(), rating=5)
    assert load(as_csv(table)).raw.tolist() == texts.tolist()


@pytest.mark.parametrize(
    "text",
    [
        "No Negative",
        "There are no comments available for this review",
        "The user didn't write a review, and has left just a rating.",
        "This guest did not leave a comment.",
        "No review text provided",
        "[deleted]",
        "This review has been removed by the moderator.",
        "Rating only",
        "Kein Kommentar",
        "此用户没有填写评论!",
        NOTICE,
    ],
)
def test_a_placeholder_has_no_words_of_the_customers(text):
    assert own_words(text) == ""


@pytest.mark.parametrize(
    "form",
    [
        NOTICE + " {}",
        "{} " + NOTICE,
        "(Translated by Google) {} (Original) Der Deckel klemmt.",
        "Der Deckel klemmt.\n\n(Translated by Google)\n{}",
        "(Traduit par Google) {}\n\n(Avis d'origine)\nDer Deckel klemmt.",
        NOTICE + " (Translated by Google) {} (Original) Der Deckel klemmt.",
        "{} Review collected by and hosted on G2.com.",
        "✅ Trip Verified | {}",
        "The media could not be loaded.\n   {}",
        "Product received for free\n{}",
        "This reviewer received a free sample of the product. {}\n3 people found this helpful",
        "{} Originally posted on example.com",
        "{}READ MORE",
    ],
)
def test_a_notice_goes_and_the_review_stays_as_it_was(form):
    assert own_words(form.format(text := "The lid (steel) is stiff. Boils fast!")) == text


@pytest.mark.parametrize(
    "text",
    [
        *SHORT,
        "No complaints",
        "No content",
        "No comments from the seller",
        "Nothing negative",
        "Total rubbish",
        "This review is for the blue one. It leaks.",
        "[Update] It broke. (Sadly)",
        "I got this as part of a promotion. It is fine.",
        "A dull book. Translated by Anthea Bell.",
        "Machine translated. Unreadable.",
        "Gripping. I wanted to read more.",
        "Watch less television. Read more.",
        "The customer service did not read my message",
    ],
)
def test_what_customers_write_stays(text):
    assert own_words(text) == text


@pytest.mark.parametrize(
    ("placeholder", "form"),
    [
        ("No Negative", NOTICE + " {}"),
        ("There are no comments available for this review", "(Translated by Google) {} (Original) Gut."),
        ("Der Gast hat nur eine Bewertung ohne Worte hinterlassen.", "[Produkttest im Auftrag des Herstellers] {}"),
        ("Shopper skipped the feedback form", "{} Rating gathered through the Acme rewards club."),
        ("[sans texte]", "Avis recueilli dans le cadre d'un jeu. {}"),
    ],
)
def test_a_file_with_the_shops_text_gives_the_sample_and_the_splits_of_the_clean_one(load, rng, placeholder, form):
    table = reviews(rng, short=0)
    table.loc[::7, "text"] = "Great product, fast delivery, would buy again."
    is_missing = rng.random(len(table)) < 0.4
    texts = table["text"].mask(table.index % 3 == 0, table["text"].map(form.format)).mask(is_missing, placeholder)
    clean, dirty = (load(as_csv(one), max_reviews=200) for one in (table[~is_missing], table.assign(text=texts)))
    pd.testing.assert_frame_equal(dirty.reviews, clean.reviews)
    assert dirty.raw.equals(clean.raw) and prepare.split(dirty.reviews, 0).equals(prepare.split(clean.reviews, 0))
    assert dirty.dropped == clean.dropped | {sifting.PLACEHOLDER: is_missing.sum()}
    assert 40 < dirty.trimmed < 90 and f"({dirty.trimmed} less a notice" in dirty.summary() and not clean.trimmed


@pytest.mark.parametrize(
    "closing",
    [
        ",Total,9",
        "Total,3,9",
        "Grand Total,,9",
        ",Total: 3 reviews,",
        "Summe,3,9",
        "Average,,3",
        ",Total,9\n,Average,3",
    ],
)
def test_a_closing_row_of_totals_is_no_review(load, closing):
    corpus = load(f"shop,text,rating\nTotal,Total rubbish,1\nb,10/10,5\nc,Average,3\nd,Fine,4\n{closing}\n")
    assert corpus.raw.tolist() == ["Total rubbish", "10/10", "Average", "Fine"]
    assert corpus.dropped == {sifting.TOTAL: closing.count("\n") + 1}


def test_a_last_review_may_say_average(load):
    assert load("text,rating\nFine,4\nAverage,3\n").raw.tolist() == ["Fine", "Average"]


def test_rows_that_where_leaves_out_still_show_the_scale(load, tmp_path):
    rows = "".join(f"Kettle number {n} leaks.,{1 + n % 10}\n" for n in range(50))
    reviews = load("text,rating\n" + rows, where="rating<=4").reviews
    settings = Settings(data=tmp_path / "reviews.csv", where="rating<=4")
    counted = counting.of_files(settings, reviews, Roles("rating", "", ""))
    assert counted.table["low"].tolist() == counted.sample["low"].tolist() == [1] * 20


@pytest.mark.parametrize(
    "text",
    [
        "Content was removed because they are greedy and I want my money back",
        "Message not received",
        "No text received",
        "The customer received a free replacement but it broke too. Avoid.",
    ],
)
def test_a_complaint_is_no_placeholder(text):
    assert own_words(text) == text


@pytest.mark.parametrize(
    "opening", ["The verified code never arrives.", "Don't believe the reviews.", "Would give zero star rating."]
)
def test_a_common_complaint_is_no_notice(load, rng, opening):
    table = reviews(rng, 200, short=0)
    table.loc[:19, "text"] = opening + " " + table["text"][:20]
    assert load(as_csv(table)).raw.tolist() == table["text"].tolist()


@pytest.mark.parametrize("column", ["email", "Order ID", "review_id"])
def test_another_order_makes_another_review(load, rng, column):
    table = reviews(rng, 50, short=0).assign(**{column: range(50)})
    table.loc[:14, ["text", "rating"]] = "Good product, fast delivery, would buy again.", 5
    assert load(as_csv(table)).dropped == {}


@pytest.mark.parametrize(("step", "where"), [(1, "rating<=4"), (10, "rating<=40")])
def test_picked_rows_keep_the_scale_of_their_file(load, step, where):
    rows = "".join(f"Kettle number {n} leaks.,{step * (1 + n % 10)}\n" for n in range(50))
    known = Roles("rating", "", "").read(load("text,rating\n" + rows, where=where).reviews)
    assert known["low"].tolist() == [1] * 20 and known["rating"].max() == 4 * step


def test_one_slip_does_not_change_the_scale(load):
    rows = "".join(f"Kettle number {n} leaks.,{1 + n % 5 if n else 55}\n" for n in range(50))
    assert Roles("rating", "", "").read(load("text,rating\n" + rows).reviews)["low"].sum() == 19
