"""Copies and personal details, `novel`, `verify`, and reviews as a stream."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from reviewlm import InputError
from reviewlm.privacy.screen import Screen
from reviewlm.writer import generator as generating
from reviewlm.writer import rejection

REAL = ["a", "b", "a b", "c c"]


def by_first_word(texts):
    return np.array([text[0] > "c" for text in texts], int)


@pytest.fixture
def short(make):
    """It can write 42 reviews, of which the judge gives each cluster half."""
    return replace(
        make(top_k=0, temperature=5, generated_words=2),
        screen=lambda: Screen(REAL, ""),
        judge=by_first_word,
        cleaned=True,
    )


def test_novel_gives_every_new_review_once_across_batches_and_clusters(short, monkeypatch):
    monkeypatch.setattr(generating, "BATCH", 8)
    every = {" ".join(words) for n in (1, 2) for words in itertools.product("abcdef", repeat=n)}
    written = short.generate("all", 19, novel=True)
    assert sorted(written["text"]) == sorted(every - set(REAL))
    assert written["cluster"].tolist() == [0] * 19 + [1] * 19
    assert written.attrs["drawn"] - written.attrs["not_novel"] == 38 < written.attrs["drawn"]


def test_by_default_a_copy_is_drawn_again_and_the_measures_still_see_it(short):
    plain, written = short.generate("all", 500), replace(short, cleaned=False).generate("all", 500)
    assert plain["text"].isin(REAL).any() and "copy" not in plain
    assert len(written) == 1_000 and not written["text"].isin(REAL).any() and not written["copy"].any()
    assert written.attrs["not_novel"] >= plain["text"].isin(REAL).sum() and written["synthetic"].all()


def test_a_search_marks_its_copies(short):
    found = replace(short, cleaned=False).generate(0, 42, decoder="beam")
    assert set(found["text"][found["copy"]]) == set(REAL) and found["synthetic"].equals(~found["copy"])


def test_a_model_that_can_only_copy_marks_what_it_gives(short):
    only_copies = replace(short, cleaned=False, screen=lambda: Screen("abcdef", ""))
    written = only_copies.generate(0, 3, max_words=1)
    assert written["copy"].tolist() == [True] * 3 and written.attrs["not_novel"] == rejection.MAX_SCREENED


def test_a_real_reviews_detail_is_drawn_again_or_masked(short):
    words = replace(short.tokenizer, words=("kimcooks", *"bcdef"))
    leaky = replace(short, tokenizer=words, screen=lambda: Screen(["Photos of it are on kimcooks.blog now."], ""))
    assert leaky.generate(0, 200)["text"].str.contains("kimcooks").any()
    written, found = (replace(leaky, cleaned=False).generate(0, 42, decoder=one) for one in ("sample", "beam"))
    assert not written["text"].str.contains("kimcooks|link").any() and written.attrs["personal"] > 0
    assert "[link] b" in set(found["text"]) and not found["text"].str.contains("kimcooks").any()
    assert replace(leaky, cleaned=False).generate(0, 1, prefix="kimcooks")["text"][0].startswith("kimcooks")


def test_a_review_is_compared_in_its_cleaned_form(short):
    written = replace(short, cleaned=False).generate(0, 5, prefix="A", novel=True, max_words=1)
    assert sorted(written["text"]) == ["A a", "A c", "A d", "A e", "A f"]


def test_verify_gives_what_the_judge_accepts_and_counts_the_rest(short):
    written, plain = short.generate("all", 1_000, verify=True), short.generate("all", 1_000, seed=1)
    assert written["cluster"].tolist() == by_first_word(written["text"]).tolist() == [0] * 1_000 + [1] * 1_000
    hits = (by_first_word(plain["text"]) == plain["cluster"]).groupby(plain["cluster"]).mean()
    assert written.attrs["drawn"] == 2_000 + written.attrs["rejected"] == pytest.approx(sum(1_000 / hits), rel=0.08)
    assert not plain.attrs


def test_a_beam_gives_its_best_that_pass(short):
    found = short.generate(1, 42, decoder="beam")
    expected = found["text"][by_first_word(found["text"]) == 1].head(4)
    assert short.generate(1, 4, decoder="beam", verify=True)["text"].tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ({"n": 39, "novel": True}, "500 in a row failed.*were real reviews or repeats"),
        ({"prefix": "f", "verify": True}, r"after 'f'.*\(100.0%\) were rejected by the judge"),
        ({"n": 30, "decoder": "beam", "beam_width": 42, "verify": True}, "found 42, of which 21 pass.*wide beam"),
    ],
)
def test_what_cannot_be_delivered_is_explained(short, call, cause):
    with pytest.raises(InputError, match=f"'Fit, size'.*{cause}"):
        short.generate(0, **call)


def test_the_summary_gives_the_shares_thrown_away():
    summary = rejection.summary({"drawn": 2_000, "not_novel": 0, "rejected": 50})
    assert summary == "Of 2,000 drawn, 50 (2.5%) were rejected by the judge."


def test_a_stream_comes_in_parts_and_marks_every_row(short, monkeypatch):
    monkeypatch.setattr(generating, "BATCH", 8)
    parts = list(short.stream("all", 10, seed=3))
    assert [len(part) for part in parts] == [8, 8, 4]
    whole = pd.concat(parts, ignore_index=True)
    assert whole.equals(short.generate("all", 10, seed=3))
    assert whole[["model", "seed", "synthetic"]].drop_duplicates().to_numpy().tolist() == [["toy", 3, True]]
