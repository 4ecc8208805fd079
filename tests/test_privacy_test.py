"""The privacy test of a synthetic table, the draw of its columns, and what becomes of a table that fails."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from reviewlm import InputError
from reviewlm.jobs.synthesis import COLUMNS, WORDS, Synthesizer
from reviewlm.measures import novelty
from reviewlm.privacy import columns
from reviewlm.privacy.nearness import LIMIT, Nearness
from reviewlm.privacy.screen import Screen

NAMES = ["cluster", "rating", "product", "month"]


def texts(rng, n):
    return pd.DataFrame({"text": [" ".join(words) for words in rng.zipf(1.3, size=(n, 18)).astype(str)]})


def with_splits(rng, table):
    return table.assign(split=rng.permutation(np.resize(["train"] * 4 + ["test"], len(table))))


def shop(rng, n):
    """A cluster has products of its own, and one cluster is rated badly."""
    cluster = rng.integers(10, size=n)
    rating = np.where(rng.random(n) < np.where(cluster == 0, 0.6, 0.05), 1, rng.choice([3, 4, 5, 5, 5], n))
    product = np.where(rng.random(n) < 0.9, cluster + rng.integers(3, size=n), rng.integers(12, size=n))
    table = pd.DataFrame({"rating": rating, "product": product, "month": rng.integers(36, size=n)}).astype(str)
    return with_splits(rng, table.assign(cluster=cluster))


def test_shared_runs_are_counted_for_each_text():
    assert novelty.shared_runs(["a b c d", "x", "", "c d a b"], ["b c d", "a b"]).tolist() == [3, 0, 0, 2]


def test_new_texts_score_half_and_copies_and_near_copies_all(rng):
    real = with_splits(rng, texts(rng, 3_000))
    test, copies = Nearness.of_texts(real, str), real.query("split == 'train'").head(900)
    near = copies.assign(text=[" ".join(np.delete(text.split(), slice(5, None, 6))) for text in copies["text"]])
    assert test.share(texts(rng, 3_000)).value == pytest.approx(0.5, abs=0.06)
    assert test.share(copies).value == 1 and test.share(near).low > 0.95 and len(test.excess(near))
    diluted = pd.concat([near.head(300), texts(rng, 700)])
    assert test.share(diluted).value > LIMIT


def test_the_interval_covers_the_truth_on_few_reviews(rng):
    """Many rows share each nearest review here, so the luck of the split outweighs that of the rows."""
    real, rows = texts(rng, 300), texts(rng, 1_000)
    nearest = Nearness.of_texts(real, str).nearest(rows)
    found = [Nearness(lambda _: nearest, with_splits(rng, real)).share(rows) for _ in range(300)]
    assert 0.92 <= np.mean([one.low <= 0.5 <= one.high for one in found]) < 1


def test_real_columns_fail_and_drawn_ones_pass(rng):
    real = shop(rng, 12_000)
    test, training = Nearness.of_columns(real, NAMES), real.query("split == 'train'")[NAMES]
    assert test.share(training.head(1_000)).value == 1
    assert test.share(columns.drawn(training, 9_000, rng)).value == pytest.approx(0.5, abs=0.05)


def test_drawn_columns_keep_their_shares_and_what_many_reviews_show(rng):
    real = shop(rng, 5_000)[NAMES]
    drawn = columns.drawn(real, 2_000, rng)
    for name in NAMES:
        assert (drawn[name].value_counts() / 2_000 - real[name].value_counts() / 5_000).abs().max() < 0.015
    assert (drawn.query("cluster == 0")["rating"] == "1").mean() == pytest.approx(0.6, abs=0.06)
    assert (drawn["product"].astype(int) - drawn["cluster"]).between(0, 2).mean() > 0.87


def test_a_combination_of_one_review_is_no_likelier_than_one_of_none(rng):
    common = [(cluster, str(cluster), month) for cluster in range(4) for month in "ab" for _ in range(10)]
    real = pd.DataFrame([*common, (0, "1", "a"), (1, "1", "lone"), (4, "2", "b")], columns=NAMES[:3])
    drawn = pd.concat([columns.mixed(real, rng) for _ in range(60)])
    counts = drawn.groupby(["cluster", "rating"]).size()
    assert counts.get((0, "1"), 0) < 30 and "lone" not in set(drawn["product"]) and 4 not in set(drawn["cluster"])


def synthesizer(rng, real, draft, prompt=""):
    """Its writer gives `draft(n)`, and its screen knows no review, so only the test stands in a copy's way."""
    tokenizer, sampling = SimpleNamespace(cleaning={"tokenizer": "words"}), SimpleNamespace(drafts=1)
    writer = SimpleNamespace(cluster_names=["all"], attributes=(), tokenizer=tokenizer, sampling=sampling)
    ways = {WORDS: Nearness.of_texts(real, str), COLUMNS: Nearness.of_columns(real, ["cluster"])}
    made = Synthesizer(writer, Screen([], "", public=True), ways=ways)
    made._drafts = lambda rows, _: (
        draft(len(rows)).reset_index(drop=True).assign(condition=rows, prompt=prompt, merit=0)
    )
    return made


@pytest.fixture
def real(rng):
    return with_splits(rng, texts(rng, 4_000)).assign(cluster=0)


def test_a_table_of_copies_is_not_written(rng, real):
    made = synthesizer(rng, real, lambda n: real.query("split == 'train'")[["text"]].sample(n, random_state=rng))
    with pytest.raises(InputError, match="fails the privacy test, and is not written: by words, 100%"):
        list(made.table(100, rng))


def test_a_table_with_some_copies_loses_them_and_says_so(rng, real):
    drafts = [pd.concat([real.query("split == 'train'")[["text"]].head(160), texts(rng, 240)])]
    made = synthesizer(rng, real, lambda n: drafts.pop() if drafts else texts(rng, n))
    (table,) = made.table(400, rng)
    assert len(table) == 400 and made.ways[WORDS].share(table).value <= LIMIT and made.replaced > 0
    assert table["text"].isin(real["text"]).sum() <= max(0, 160 - made.replaced)


def test_a_draft_that_retells_its_prompt_is_dropped(rng, real):
    shown = real["text"][0]
    drafts = [pd.DataFrame({"text": [" ".join(shown.split()[3:])]})]
    made = synthesizer(rng, real, lambda n: drafts.pop() if drafts else texts(rng, n), f"review : {shown} review :")
    assert made.write(np.zeros((1, 1), int), rng) != [""] and made.counts["retells its prompt"] == 1
