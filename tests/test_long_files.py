"""The fast paths of reading, beside the plain ones."""

import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reviewlm import read_reviews
from reviewlm.data import preview, reading
from reviewlm.hardware import cores
from reviewlm.text import cleaning

PIECES = [*" .!?,$€'-\n\t(\"", " ", " ", "5", "a", "Mr.", "u.s.", "x.com", "😀", "好", "。", "...", "w" * 45, "\u200c"]


@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
def test_cleaning_word_by_word_equals_reading_the_whole_text(text):
    whole = cleaning.located_tokens(cleaning.lowered(cleaning.without_markup(text)))
    assert cleaning.clean(text) == " ".join(token for token, _ in whole)


def numbered(path, n, *first):
    path.write_text("\n".join(["text", *first, *(f"Number {i} is <b>fine</b>." for i in range(n))]))
    return path


def test_other_processes_clean_as_this_one_does(tmp_path, monkeypatch):
    expected = read_reviews(path := numbered(tmp_path / "r.csv", 99, "?!", "No comment"))
    monkeypatch.setattr(cores, "MANY", 32)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert read_reviews(path).equals(expected) and len(expected) == 99


@pytest.mark.parametrize("doubtful", ["Good.", "Nice. [Sent from the shop's app]", "Nice. Read more"])
def test_the_opening_of_a_long_file_stops_at_the_first_doubt(tmp_path, monkeypatch, doubtful):
    path = numbered(tmp_path / "r.csv", 60, "Good.", "No comment", "?!", "Bad.", doubtful)
    assert preview.opening(path) == ([], "")
    monkeypatch.setattr(reading, "BLOCK", 50)
    assert preview.opening(path)[0] == ["good .", "bad ."] == read_reviews(path)["text"][:2].tolist()
    assert preview.opening(path, max_reviews=5) == ([], "")


@pytest.mark.skipif(sys.platform != "linux", reason="polls a pipe")
def test_head_does_not_wait_for_the_end_of_a_file_and_another_reader_gets_each_row_once(tmp_path):
    command = [sys.executable, "-m", "reviewlm", "read", numbered(tmp_path / "r.csv", reading.BLOCK + 5)]
    whole = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert whole == [f"number {i} is fine ." for i in range(reading.BLOCK + 5)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.close()
        assert "reviews kept" not in (said := process.stderr.read()) and "text in column 'text'" in said
    assert process.returncode == 0


def test_keys_that_few_records_have_share_a_column(load):
    rows = [
        {"text": f"Number {i}.", "shop": "a", f"key {i}": i} | ({"rating": 5} if i == 7 else {}) for i in range(999)
    ]
    reviews = load("\n".join(map(json.dumps, rows)), "r.jsonl").reviews
    assert sorted(reviews) == ["other_keys", "rating", "shop", "text"] and reviews["rating"][7] == 5
    assert list(map(json.loads, reviews["other_keys"])) == [{f"key {i}": i} for i in range(999)]
