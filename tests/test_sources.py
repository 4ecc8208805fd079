"""What `data` can be: files, folders, named corpora, and reviews in Python."""

import gzip
import hashlib
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from reviewlm import InputError, build_report
from reviewlm.data import named, prepare, sources
from reviewlm.run.uploads import as_sources
from reviewlm.settings import Settings


def texts(data):
    return prepare.load(Settings(data=data)).reviews["text"].tolist()


@pytest.fixture
def shop(tmp_path, monkeypatch):
    (folder := tmp_path / "my shop's").mkdir()
    for name, content in {
        "a.csv": "text\none",
        "b c.txt": "two",
        "README.txt": "no",
        "~$a.xlsx": "",
        "d.png": "",
    }.items():
        (folder / name).write_text(content)
    monkeypatch.chdir(folder)
    return folder


def test_several_files_can_be_given_in_several_ways(shop):
    for data in (shop, ["a.csv", "b c.txt"], "a.csv 'b c.txt'", "*.csv b*"):
        assert texts(data) == ["one", "two"]
    assert texts("b c.txt") == ["two"]
    with pytest.raises(InputError, match=r"no file missing\.csv"):
        texts("a.csv missing.csv")


def test_a_file_that_is_named_must_hold_reviews(shop):
    (shop / "products.csv").write_text("id,price\n1,2")
    assert texts(shop) == ["one", "two"]
    with pytest.raises(InputError, match="given twice"):
        texts([shop, "a.csv"])
    with pytest.raises(InputError, match=r"products\.csv has no text column"):
        texts(["a.csv", "products.csv"])


def test_a_folder_changes_with_any_of_its_files(shop):
    before = sources.checksum(str(shop))
    (shop / "b c.txt").write_text("three")
    assert sources.checksum(str(shop)) != before


@pytest.mark.parametrize("path", ["""it's a "file" $HOME $(id) `id`; 5%.csv""", "a.csv b.csv"])
def test_make_hands_a_path_on_as_it_is(tmp_path, path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/reviewlm").write_text('#!/bin/sh\nprintf "%s\\n" "$@"')
    (tmp_path / "bin/reviewlm").chmod(0o755)
    command = ["make", "-s", "report", f"ENV={tmp_path}", f"DATA={path}", f"OUT={path}"]
    printed = subprocess.check_output(
        command, cwd=Path(__file__).parents[1], env={"PATH": os.environ["PATH"]}, text=True
    )
    assert printed.splitlines() == ["report", "--data", path, "--out", path]


def test_make_help_gives_its_lines_whole():
    printed = subprocess.check_output(["make", "-s", "help"], cwd=Path(__file__).parents[1], text=True)
    assert "[PRESET=quick|standard|best|thesis] [OUT=folder]" in printed


def test_amazon_is_fetched_once_by_category(server, tmp_path, monkeypatch):
    monkeypatch.setattr(named, "AMAZON_URL", server + "/{}.json.gz")
    for category in [*named.AMAZON_CATEGORIES, "Books"]:
        lines = f'{{"overall": 5.0, "reviewText": "{category[:3]}"}}\n{{"overall": 1.0}}\n'
        (tmp_path / f"served/{category}.json.gz").write_bytes(gzip.compress(lines.encode()))
    assert texts("amazon") == ["mus", "sof", "all"] and texts("amazon:Books") == ["boo"]
    shutil.rmtree(tmp_path / "served")
    assert texts("amazon:Books") == ["boo"]
    with pytest.raises(InputError, match=r"Cannot fetch .*Boks.*404"):
        texts("amazon:Boks")


def test_sst2_is_fetched_and_checked(server, tmp_path, monkeypatch):
    (tmp_path / "SST-2").mkdir()
    for name in ("train", "dev", "test"):
        (tmp_path / f"SST-2/{name}.tsv").write_text(f"sentence\tlabel\n{name} \t1\n")
    archive = Path(shutil.make_archive(str(tmp_path / "served/SST-2"), "zip", tmp_path, "SST-2"))
    monkeypatch.setattr(named, "SST2_URL", f"{server}/SST-2.zip")
    with pytest.raises(InputError, match=r"Cannot fetch .*MD5 hash"):
        texts("sst2")
    monkeypatch.setattr(named, "SST2_CHECKSUM", f"md5:{hashlib.md5(archive.read_bytes()).hexdigest()}")
    assert texts("sst2") == ["train", "dev"]


@pytest.mark.parametrize(
    "data",
    [
        ["*", "N/A", None, "Fine " * 99],
        pd.Series(["*", "N/A", np.nan, "Fine " * 99], index=[7, 7, 3, 1], name="opinion"),
        (text for text in ["*", "N/A", pd.NA, "Fine " * 99]),
        [{"Review": "*"}, {"Review": "N/A", "tags": ["a"]}, {"n": 1}, {"Review": "Fine " * 99}],
        pd.DataFrame({0: [1, "a", pd.Timestamp(0), None], "Review Text": ["*", "N/A", None, "Fine " * 99]}),
    ],
)
def test_reviews_in_python_read_like_a_file(tmp_path, data):
    corpus = prepare.load(Settings(data=as_sources(data, tmp_path), max_words=2))
    assert corpus.reviews["text"].tolist() == ["n /", "fine fine"] and corpus.rows == 4


def test_half_an_emoji_is_left_out(tmp_path):
    assert texts(as_sources(["fine \ud83d", "good"], tmp_path)) == ["fine", "good"]


def test_a_list_of_files_is_not_taken_for_reviews(shop):
    assert as_sources(["a.csv", shop / "b c.txt"], shop / "run") == ["a.csv", str(shop / "b c.txt")]


@pytest.mark.parametrize(
    ("data", "settings", "cause"),
    [
        ([], {}, "no reviews"),
        (5, {}, "from int"),
        ([("good", 5)], {}, "lists or objects"),
        (np.array([["good kettle", "5"], ["bad kettle", "1"]]), {}, "one column of it"),
        (["a" * 5_000_000], {}, "more than 1,000,000 characters"),
        ("a" * 5_000_000, {}, "no file"),
        (["typo.csv", "other.csv"], {}, "no file typo.csv"),
        (pd.DataFrame({"opinion": ["a"]}), {}, "no text column among 'opinion'"),
        (["a"], {"cluster": 2}, "Did you mean clusters"),
    ],
)
def test_a_wrong_call_names_its_cause_and_leaves_no_folder(tmp_path, data, settings, cause):
    with pytest.raises(InputError, match=cause):
        build_report(data, out=tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()
