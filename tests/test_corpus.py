import hashlib
import json

import pandas as pd
import pytest

from reviewlm import InputError
from reviewlm.data import prepare, reading, sst2
from reviewlm.settings import LectureSettings, Settings


def test_other_columns_lose_nothing(load):
    reviews = load("text,zip,cluster,price,price\nok,00123,a,1.5,\nno,4,b,2,7\n").reviews
    assert reviews.drop(columns="price_2").to_dict("list") == {
        "text": ["ok", "no"],
        "zip": ["00123", "4"],
        "cluster_2": ["a", "b"],
        "price": [1.5, 2],
    }
    assert reviews["price_2"].isna().tolist() == [True, False]


def test_every_row_is_used_or_counted(load):
    records = [{"text": f"review {i}"} for i in range(5)] + [{"text": None}, {"stars": [1]}, {"text": "<br>?"}]
    content = "\n".join(map(json.dumps, records))
    assert load(content, "r.jsonl").dropped == {"without text": 2, "without a word after cleaning": 1}
    sampled = load(content, "r.jsonl", max_reviews=3)
    assert len(sampled.reviews) == 3 and sum(sampled.dropped.values()) == 5


def test_a_sample_comes_from_the_whole_file_in_its_order(load):
    numbers = load("text\n" + "\n".join(map(str, range(1_000))), max_reviews=100).reviews["text"].astype(int)
    assert numbers.is_monotonic_increasing and 400 < numbers.median() < 600


@pytest.mark.parametrize("max_reviews", [0, 40])
@pytest.mark.parametrize("name", ["r.csv", "r.jsonl"])
def test_the_size_of_a_block_changes_nothing(load, monkeypatch, name, max_reviews):
    table = pd.DataFrame({"text": [f"review {i}" if i % 9 else "" for i in range(300)], "stars": range(300)})
    content = table.to_csv(index=False) if name == "r.csv" else table.to_json(orient="records", lines=True)
    whole = load(content, name, max_reviews=max_reviews)
    monkeypatch.setattr(reading, "BLOCK", 25)
    streamed = load(content, name, max_reviews=max_reviews)
    pd.testing.assert_frame_equal(streamed.reviews, whole.reviews)
    assert streamed.dropped == whole.dropped and len(whole.reviews) == (max_reviews or 266)
    assert streamed.raw.tolist() == [f"review {i}" for i in streamed.reviews["stars"]]


def test_keys_may_come_and_go_between_blocks(load, monkeypatch):
    monkeypatch.setattr(reading, "BLOCK", 1)
    corpus = load('{"text": "a"}\n{"stars": 1}\n{"stars": 2, "text": "b"}\n', "r.jsonl")
    assert corpus.reviews.fillna(0).to_dict("list") == {"text": ["a", "b"], "stars": [0, 2]}
    assert corpus.dropped == {"without text": 1}


def test_a_sample_needs_little_cleaning(load, monkeypatch):
    cleaned = []
    monkeypatch.setattr(prepare, "clean", lambda text, **rules: cleaned.append(text) or text)
    monkeypatch.setattr(reading, "BLOCK", 500)
    assert len(load("text\n" + "ok\n" * 10_000, max_reviews=50).reviews) == 50
    assert len(cleaned) < 400


def test_all_copies_of_a_text_share_a_split(rng):
    reviews = pd.DataFrame({"text": rng.permutation(list(range(200)) * 3).astype(str)})
    splits = prepare.split(reviews, seed=0)
    assert splits.groupby(reviews["text"]).nunique().max() == 1
    assert splits.value_counts().to_dict() == {"train": 480, "validation": 60, "test": 60}
    assert not splits.equals(prepare.split(reviews, seed=1))


def test_a_split_column_is_obeyed_and_checked(load):
    content = "text,Part\na,Test\nb,train\nc,validation\n"
    assert prepare.split(load(content, split_column="part").reviews, 0).tolist() == ["test", "train", "validation"]
    with pytest.raises(InputError, match="holds 'dev'"):
        load(content + "d,dev\n", split_column="part")
    with pytest.raises(InputError, match="as test"):
        prepare.split(load(content.replace("Test", "train"), split_column="part").reviews, 0)


def test_the_imdb_part_of_the_default_corpus_is_counted_and_sampled_alone():
    corpus = prepare.load(Settings(data="movies:imdb", max_reviews=200))
    assert set(corpus.reviews["source"]) == {"imdb"}
    assert corpus.rows == 25_000 == len(corpus.reviews) + sum(corpus.dropped.values())
    assert corpus.credits == ["These are IMDb reviews from Maas et al. (2011)."] and not corpus.advice


def test_the_lecture_takes_the_first_sentences_of_other_data_and_splits_them(tmp_path):
    (path := tmp_path / "r.txt").write_text("".join(f"Kettle {n}. It leaks.\n" for n in range(10)))
    corpus = sst2.lecture_corpus(LectureSettings(data=str(path)))
    assert corpus.reviews["text"].tolist() == [f"kettle {n} ." for n in range(10)]
    assert corpus.reviews["split"].value_counts().to_dict() == {"train": 8, "validation": 1, "test": 1}
    assert (corpus.is_sst2, corpus.tokenizer, corpus.credits) == (False, "words", [])
    assert corpus.inputs == {str(path): hashlib.sha256(path.read_bytes()).hexdigest()}


def test_the_lecture_accounts_for_both_files_of_sst2(tmp_path):
    for name in ("train", "dev"):
        (tmp_path / f"{name}.tsv").write_text(f"sentence\tlabel\nIt 's {name} . Yes\t1\nno\t0\n\t0\n")
    corpus = sst2.lecture_corpus(LectureSettings(data=str(tmp_path)))
    assert (corpus.is_sst2, corpus.tokenizer, len(corpus.inputs)) == (True, "whitespace", 2)
    assert corpus.raw.tolist() == corpus.reviews["text"].tolist() and corpus.raw[2] == "It 's dev . Yes"
    assert (corpus.rows, corpus.dropped) == (6, {"without text": 2})
