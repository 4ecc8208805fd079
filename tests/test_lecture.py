"""Word vectors, SST-2's layout and the walkthrough, on invented files."""

import gzip
import struct
from dataclasses import replace

import numpy as np
import pytest
import torch
from bs4 import BeautifulSoup
from conftest import algorithms

from reviewlm import InputError, Run, build_lecture
from reviewlm.cli import main
from reviewlm.data import sst2
from reviewlm.lstm.recipe import Recipe
from reviewlm.lstm.vocabulary import Vocabulary
from reviewlm.settings import LectureSettings
from reviewlm.text.vectors import count_known, load_vectors
from reviewlm.training.batches import Sequences
from reviewlm.training.setup import new_model

WORDS = Vocabulary(("soup", "café", "rare", "drum"))
VECTORS = {"Drum": [0.5, 2, 0], "other": [9, 9, 9], "café": [3, -1, 0.25], "Soup": [7, 7, 7], "soup": [1, 0, -2]}
GLOVE = "".join(f"{word} {' '.join(map(str, vector))}\n" for word, vector in VECTORS.items()).encode()
BINARY = b"".join(f"{word} ".encode() + struct.pack("<3f", *vector) for word, vector in VECTORS.items())
EXPECTED = np.array([*[[np.nan] * 3] * 3, VECTORS["soup"], VECTORS["café"], [np.nan] * 3, VECTORS["Drum"]], "float32")


@pytest.fixture
def gensim():
    return pytest.importorskip("gensim")


@pytest.fixture
def glue(toy_reviews, tmp_path):
    (folder := tmp_path / "SST-2").mkdir()
    table = toy_reviews.assign(sentence=toy_reviews["text"] + " `` It 's '' ", label=1)[["sentence", "label"]]
    table[:280].to_csv(folder / "train.tsv", sep="\t", index=False)
    table[280:].to_csv(folder / "dev.tsv", sep="\t", index=False)
    return folder


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glove.txt", GLOVE),
        ("glove.txt.gz", gzip.compress(GLOVE)),
        ("windows.txt", b"\xef\xbb\xbf" + GLOVE.replace(b"\n", b"\r\n") + b"\r\n \r\n"),
        ("phrases.txt", b"soup name@example.com 4 4 4\n" + GLOVE),
        ("word2vec.vec", b"5 3\n" + GLOVE),
        ("word2vec.bin", b"5 3\n" + BINARY),
        ("word2vec.BIN.gz", gzip.compress(b"5 3\n" + BINARY)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_word_gets_its_vector_from_any_form_of_file(gensim, tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    np.testing.assert_array_equal(load_vectors(str(tmp_path / name), WORDS), EXPECTED)


def test_a_name_goes_to_gensims_downloader(gensim, monkeypatch):
    keyed = gensim.models.KeyedVectors(3)
    keyed.add_vectors(list(VECTORS), np.array(list(VECTORS.values())))
    monkeypatch.setattr("gensim.downloader.load", {"glove-toy-3": keyed, "text8": ["a corpus"]}.get)
    np.testing.assert_array_equal(load_vectors("glove-toy-3", WORDS), EXPECTED)
    with pytest.raises(InputError, match="Cannot load vectors=text8"):
        load_vectors("text8", WORDS)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "no file"),
        (b"", "no line is a word"),
        (b"text,stars\nsoup was good,5\n", "no line is a word"),
        (b"suppe 1 2 3\n", "no line is a word of the vocabulary"),
        (GLOVE + b"rare 1 2\n", "'rare' has not as many numbers"),
        (b"5 3\n" + BINARY, "Cannot load"),
    ],
)
def test_a_bad_file_of_vectors_is_named(gensim, tmp_path, content, message):
    if content is not None:
        (tmp_path / "vectors.txt").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_vectors(str(tmp_path / "vectors.txt"), WORDS)


def test_counted_vectors_put_words_of_one_kind_together(toy_reviews):
    vocabulary = Vocabulary.build(toy_reviews["text"], 100)
    vectors = algorithms("09_word_vectors").counted_vectors(toy_reviews["text"], vocabulary, size=4)
    soup, pizza, salty = vectors[vocabulary.encode("soup pizza salty")]
    assert count_known(vectors) == len(vocabulary.words) and np.linalg.norm(soup - pizza) < 0.1 * np.linalg.norm(
        soup - salty
    )


@pytest.mark.parametrize("changes", [{}, {"layers": 2}, {"tied": True}, {"tied": True, "hidden_size": 2}])
def test_any_model_starts_with_the_distances_between_the_vectors(changes):
    """Three points lie in a plane, so even two columns can hold them."""
    sequences, known = Sequences.encode(["soup rare drum"], [0], WORDS), [3, 4, 6]
    recipe = replace(Recipe(hidden_size=8, initialisation="long-memory"), **changes)
    model = new_model(recipe, WORDS, 1, sequences, "cpu", EXPECTED)
    ratios = torch.pdist(model.table.weight[known, :3]) / torch.pdist(torch.from_numpy(EXPECTED[known]))
    assert ratios.std() < 1e-5 and model.loss(*sequences.packed([0])).isfinite()


@pytest.mark.parametrize("source", [".", "train.tsv", "dev.tsv"])
def test_sst2_keeps_its_tokens_and_holds_out_only_the_dev_file(glue, toy_reviews, source):
    splits = sst2.lecture_corpus(LectureSettings(data=str(glue / source))).reviews.groupby("split")["text"].agg(list)
    expected = (toy_reviews["text"] + " `` It 's ''").tolist()
    assert splits["train"] == expected[:280] and len(splits["test"]) == 10
    assert sorted(splits["validation"] + splits["test"]) == sorted(expected[280:])


@pytest.mark.parametrize(("source", "message"), [("train.tsv", "lacks dev.tsv"), ("SST2", "the name sst2")])
def test_half_of_sst2_or_a_mistyped_folder_is_refused(glue, source, message):
    (glue / "dev.tsv").unlink()
    with pytest.raises(InputError, match=message):
        sst2.locate(str(glue / source))


def test_the_walkthrough_runs_on_local_files(gensim, glue, tmp_path, capsys):
    (vectors := tmp_path / "my vectors.txt").write_bytes(GLOVE)
    out, small = tmp_path / "out", ["hidden_size=16", "batch_size=16", "learning_rate=0.03", "dropout=0"]
    small += ["name_model="]
    assert main(["lecture", "--data", str(glue), "--vectors", str(vectors), "--out", str(out), "--set", *small]) == 0
    found = Run(out).metrics["word_vectors"]
    assert found["covered_words"] == 2 and found["prefers_sense"] == 1 and max(found["test_perplexity"].values()) < 4
    page = BeautifulSoup((out / "report.html").read_bytes(), "html.parser")
    assert "LSTM from random vectors" in page.select_one(".findings").text and "my vectors.txt" in page.text

    settings, before = dict(pair.split("=") for pair in small), (out / "stages/09_word_vectors.json").stat().st_mtime_ns
    assert build_lecture(data=str(glue), vectors=str(vectors), out=out, **settings).metrics["word_vectors"] == found
    assert (out / "stages/09_word_vectors.json").stat().st_mtime_ns == before

    assert main(["report", "--out", str(out)]) == 2 and "holds the lecture" in capsys.readouterr().err
    assert (
        main(["lecture", "--data", str(out), "--out", str(out)]) == 2 and "lacks train.tsv" in capsys.readouterr().err
    )
