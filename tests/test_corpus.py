import gzip
import json

import pandas as pd
import pytest

from reviewlm import InputError
from reviewlm.corpus import files, prepare, rows
from reviewlm.settings import CorpusSettings

CLEAN = 'stars,text\n5,"Café, très ""bon"". It’s good"\n1,None\n3,N/A\n'
TEXTS = ["café , très bon . it's good", "none", "n / a"]
RECORDS = [
    {"stars": 5, "text": 'Café, très "bon". It’s good'},
    {"stars": 1, "text": "None"},
    {"stars": 3, "text": "N/A"},
]
JSON_LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


@pytest.fixture
def load(tmp_path):
    def write_and_load(content, name="reviews.csv", **settings):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return prepare.load(CorpusSettings(data=tmp_path / name, **settings))

    return write_and_load


FORMS = {
    "clean.csv": CLEAN,
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "windows.csv": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "mac.csv": CLEAN.replace("\n", "\r"),
    "unicode.txt": pd.DataFrame(RECORDS).to_csv(sep="\t", index=False).encode("utf-16"),
    "semicolons.csv": pd.DataFrame(RECORDS).to_csv(sep=";", index=False),
    "header-case.CSV": CLEAN.replace("text", " Review Text "),
    "title.csv": "Reviews,\nExported in May, by the shop\n\n" + CLEAN,
    "empty-rows.csv": "\n" + CLEAN.replace("\n", "\n,\n\n"),
    "empty-column.csv": CLEAN.replace("\n", ",\n"),
    "line-break.csv": CLEAN.replace(" It’s", "\nIt’s"),
    "nul.csv": CLEAN.replace("None", "None\0"),
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "lines.jsonl": JSON_LINES,
    "spaced.JSON": ("\n" + JSON_LINES.replace("\n", "\r\n\r\n")).encode("utf-8-sig"),
    "packed.jsonl.gz": gzip.compress(JSON_LINES.encode()),
}


@pytest.mark.parametrize("name", FORMS)
def test_a_file_as_people_save_it_reads_like_a_clean_one(load, name):
    corpus = load(FORMS[name], name)
    assert corpus.reviews.to_dict("list") == {"text": TEXTS, "stars": [5, 1, 3]}
    assert corpus.rows == 3


def test_one_column_needs_no_quote_marks(load):
    assert load('review\ngood, cheap; fast\n"so, so"\n').reviews["text"].tolist() == ["good , cheap ; fast", "so , so"]


def test_a_row_of_data_is_not_taken_for_the_header(load):
    assert load(",kind,text\n0,Review,good\n1,Review,bad\n").reviews["text"].tolist() == ["good", "bad"]
    with pytest.raises(InputError, match="no text column among 'id', 'kind', 'message'"):
        load("id,kind,message\n0,Review,good\n1,Review,bad\n")
    for separator in (",", ", "):
        with pytest.raises(InputError, match="no text column among 'product', 'kind', 'opinion'"):
            load("product,kind,opinion\nA,Face,greasy\nB,Body,lovely\nC,Face,itchy\n".replace(",", separator))
    assert load("Shop,Acme\nstars,text\n1,bad\n", text_column="text").reviews["text"].tolist() == ["bad"]


def test_the_text_column_can_be_named(load):
    corpus = load("Export\ntext;Meine Meinung\na;Gut\n", text_column="meine_meinung")
    assert corpus.reviews.to_dict("list") == {"text": ["gut"], "text_2": ["a"]}
    assert "'Meine Meinung'" in corpus.summary()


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


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "r.csv", "is empty"),
        ("text\n", "r.csv", "no reviews"),
        ("a;b\n1;2\n", "r.csv", "no text column among 'a', 'b'.*text_column"),
        ("review,comment\n1,2\n", "r.csv", "several columns.*'review', 'comment'"),
        ("id,text\n1,ok\n2,good, cheap\n", "r.csv", "Line 3 .* 3 cells"),
        ('id,text\n1,ok\n2,"never closed\n3,lost\n', "r.csv", "Line 3 .* quote mark"),
        ('{"text": "ok"}\n{"text": "cut', "r.jsonl", "Line 2 .* JSON"),
        (b"PK\x03\x04\x14\x00\x00\x00", "r.xlsx", "not a text file"),
        (gzip.compress(CLEAN.encode())[:-9], "r.csv.gz", "Cannot read"),
    ],
)
def test_a_bad_file_names_its_cause(load, content, name, message):
    with pytest.raises(InputError, match=message):
        load(content, name)


def test_a_file_that_unpacks_past_the_limit_is_refused(load, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 1_000)
    with pytest.raises(InputError, match="holds more than"):
        load(gzip.compress(b"text\n" + b"ok\n" * 1_000), "r.csv.gz")


@pytest.mark.parametrize("max_reviews", [0, 40])
@pytest.mark.parametrize("name", ["r.csv", "r.jsonl"])
def test_the_size_of_a_block_changes_nothing(load, monkeypatch, name, max_reviews):
    table = pd.DataFrame({"text": [f"review {i}" if i % 9 else "" for i in range(300)], "stars": range(300)})
    content = table.to_csv(index=False) if name == "r.csv" else table.to_json(orient="records", lines=True)
    whole = load(content, name, max_reviews=max_reviews)
    monkeypatch.setattr(rows, "BLOCK", 25)
    streamed = load(content, name, max_reviews=max_reviews)
    pd.testing.assert_frame_equal(streamed.reviews, whole.reviews)
    assert streamed.dropped == whole.dropped and len(whole.reviews) == (max_reviews or 266)
    assert streamed.raw.tolist() == [f"review {i}" for i in streamed.reviews["stars"]]


def test_keys_may_come_and_go_between_blocks(load, monkeypatch):
    monkeypatch.setattr(rows, "BLOCK", 1)
    corpus = load('{"text": "a"}\n{"stars": 1}\n{"stars": 2, "text": "b"}\n', "r.jsonl")
    assert corpus.reviews.fillna(0).to_dict("list") == {"text": ["a", "b"], "stars": [0, 2]}
    assert corpus.dropped == {"without text": 1}


def test_a_sample_needs_little_cleaning(load, monkeypatch):
    cleaned = []
    monkeypatch.setattr(prepare, "clean", lambda text, **rules: cleaned.append(text) or text)
    monkeypatch.setattr(rows, "BLOCK", 500)
    assert len(load("text\n" + "ok\n" * 10_000, max_reviews=50).reviews) == 50
    assert len(cleaned) < 400


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("top", range(30, 40, 2))
def test_the_top_of_a_file_decides_its_encoding(load, monkeypatch, encoding, top):
    monkeypatch.setattr(files, "ENCODING_SEARCH", top)
    assert set(load(("text\n" + "été €5\n" * 20).encode(encoding)).reviews["text"]) == {"été € 5"}


def test_limits_and_a_late_change_of_encoding_are_named(load, monkeypatch):
    for module, limit in [(files, "ENCODING_SEARCH"), (files, "MAX_LINE"), (prepare, "MAX_REVIEWS")]:
        monkeypatch.setattr(module, limit, 20)
    for content, message in [
        ("ok\n" * 10 + "é", "Save it as UTF-8"),
        ("a" * 21, "a line of"),
        ("ok\n" * 21, "max_rev"),
    ]:
        with pytest.raises(InputError, match=message):
            load(f"text\n{content}".encode("cp1252"))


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
    corpus = prepare.load(CorpusSettings(data="movies:imdb", max_reviews=200))
    assert set(corpus.reviews["source"]) == {"imdb"}
    assert corpus.rows == 25_000 == len(corpus.reviews) + sum(corpus.dropped.values())
