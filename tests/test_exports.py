"""Inputs in the layouts of real exports. Those in `exports/` were written for this project."""

import gzip
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from test_files import workbook, zipped

from reviewlm import InputError
from reviewlm.data import prepare
from reviewlm.settings import Settings
from reviewlm.text.cleaning import clean

EXPORTS = Path(__file__).parent / "exports"


def read(name, **settings):
    return prepare.load(Settings(data=EXPORTS / name, **settings))


def texts(corpus):
    return corpus.reviews["text"].tolist()


THREE = [
    "the kettle boils fast . the lid is stiff .",
    "battery died in a week , so i sent it back .",
    "lovely café table , easy to build .",
]


@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        ("appstore_connect.json", {}, THREE),
        ("appstore_connect.json", {"text_column": "attributes.title"}, ["hi"] * 3),
        ("pandas_split.json", {}, THREE),
        ("qualtrics.csv", {"text_column": "Q2"}, THREE),
        ("concat_headers.csv", {}, ["good kettle .", "bad kettle ."]),
        ("null_words.csv", {}, ["n / a", "none", "works well ."]),
        ("amazon2023.jsonl", {}, [*THREE, "the blender is loud .", "fits the small red case well ."]),
        (
            "steam.json",
            {},
            ["great game tight controls good music", "do not buy . see my notes .", "fun with friends ."],
        ),
        ("fasttext.ft.txt", {}, THREE),
        (
            "yelp_full_headerless.csv",
            {"text_column": "2"},
            ["good soup . the staff were kind .", "they call it fresh . never again .", "nice café by the river ."],
        ),
        ("spark_backslash.csv", {}, ["a 12 pan , and it heats well .", "broke on day two ."]),
        (
            "sentences.csv",
            {},
            [
                "1 good battery 2 bad screen 3 cheap",
                "see https://www.example.co.uk/p?id=3 for photos . it leaks .",
                "mail me at someone@example.net about it . it leaks .",
                "i love it and it is not bad .",
            ],
        ),
        ("hidden_sheet.xlsx", {}, THREE),
        ("imdb_like", {}, THREE),
    ],
)
def test_an_export_gives_its_reviews(name, settings, expected):
    assert texts(read(name, **settings)) == expected


@pytest.mark.parametrize(
    ("name", "column", "values"),
    [
        ("appstore_connect.json", "rating", [5, 5, 5]),
        ("fasttext.ft.txt", "label", [1, 2, 1]),
        ("imdb_like", "folder", ["neg", "pos", "pos"]),
    ],
)
def test_what_stands_beside_a_review_becomes_a_column(name, column, values):
    assert read(name).reviews[column].tolist() == values


def test_what_is_left_out_is_counted_or_named():
    assert read("qualtrics.csv", text_column="Q2").dropped == {"of the header": 2}
    assert read("null_words.csv").dropped == {"without text": 4}
    assert "left out, for it is hidden" in read("hidden_sheet.xlsx").summary()
    assert "urls_pos.txt: left out" in read("imdb_like").summary()


def test_a_broken_byte_is_named_by_its_line():
    with pytest.raises(InputError, match="Line 4 "):
        read("one_broken_byte.csv", encoding="utf-8")


@pytest.mark.parametrize(("encoding", "review"), [("cp1251", "чайник хороший"), ("shift_jis", "とても良い")])
def test_any_code_page_can_be_named(load, encoding, review):
    assert texts(load(f"text\n{review}\n".encode(encoding), encoding=encoding)) == [review]


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_a_file_for_each_review_can_be_archived(tmp_path, kind):
    assert texts(read(shutil.make_archive(str(tmp_path / "all"), kind, EXPORTS, "imdb_like"))) == THREE


def test_characters_can_be_the_words():
    assert "tokenizer=characters" in read("chinese_280.csv").summary()
    corpus = read("chinese_280.csv", tokenizer="characters")
    assert texts(corpus)[0].startswith("这 个 水 壶 ") and "tokenizer" not in corpus.summary()


@pytest.mark.parametrize(
    "document",
    [
        {"results": {"product": {"reviews": [{"details": {"comments": "Good."}}, {"details": {"comments": "Bad."}}]}}},
        [{"sku": 1, "reviews": [{"text": "Good."}, {"text": "Bad."}]}],
        {
            "reviews": [
                {"comments": [{"userComment": {"text": text}}, {"developerComment": {"text": "Thanks."}}]}
                for text in ("Good.", "Bad.")
            ]
        },
        {
            "data": {
                "reviews": {
                    "edges": [{"node": {"body": text, "reply": {"body": "Thanks."}}} for text in ("Good.", "Bad.")]
                }
            }
        },
    ],
)
def test_other_shops_nest_their_reviews_otherwise(load, document):
    assert texts(load(json.dumps(document), "r.json")) == ["good .", "bad ."]


def test_another_survey_tool_has_a_second_header_row(load):
    survey = "Respondent ID,Stars,Comments\n,Response,Open-Ended Response\n1,5,Good.\n"
    assert texts(load(survey)) == ["good ."]


def test_a_survey_may_spell_its_names_out_but_a_ticked_box_is_no_header(load):
    assert texts(load("StartDate,EndDate,Comments\nStart Date,End Date,Anything else?\n1,2,Good.\n")) == ["good ."]
    assert texts(load("Review,Verified,Liked\nBad.,,\nGood.,Verified,Liked\n")) == ["bad .", "good ."]


def test_a_forms_answers_are_not_taken_for_reviews_unasked(load):
    form = {"items": [{"answers": [{"field": "name", "text": "Ann"}, {"field": "opinion", "text": "Good."}]}]}
    with pytest.raises(InputError, match="no text column"):
        load(json.dumps(form), "r.json")


def test_a_suggested_name_can_be_pasted_into_a_shell(load):
    with pytest.raises(InputError, match="Did you mean text_column='Negative review'"):
        load("Negative review,Stars\nBad.,1\n", text_column="Negative reviews")


def test_a_review_is_not_passed_over_for_the_remarks_under_it(load):
    record = json.dumps([{"content": "Good.", "comments": [{"text": "Me too."}]}])
    with pytest.raises(InputError, match=r"several texts.*'content', 'comments\.text'"):
        load(record, "r.json")
    assert texts(load(record, "r.json", text_column="content")) == ["good ."]


@pytest.mark.parametrize(("folders", "files", "reviews"), [(5, 1, 15), (2, 50, 300), (2, 100, 200)])
def test_only_very_many_files_of_several_lines_are_a_review_each(load, folders, files, reviews):
    archive = {f"{folder}/{file}.txt": "Good.\nBad.\nFine.\n" for folder in range(folders) for file in range(files)}
    assert len(load(zipped(archive), "r.zip").reviews) == reviews


def test_a_title_of_two_cells_does_not_head_a_sheet(load):
    sheet = [["Customer Feedback", "May 2024"], ["Name", "Stars", "Review"], ["Ann", 5, "Good."]]
    assert texts(load(workbook(S=sheet), "r.xlsx")) == ["good ."]


def test_a_shop_may_call_its_text_file_a_workbook(load):
    assert texts(load("Stars\tReview\n5\tGood.\n", "r.xls")) == ["good ."]


@pytest.mark.parametrize("name", ["r.xlsm", "photos.tar.gz", "r.csv.bz2"])
def test_what_a_folders_reviews_were_made_from_is_named_and_not_read_too(tmp_path, name):
    (tmp_path / "r.csv").write_text("text\nGood.\n")
    (tmp_path / name).write_bytes(workbook(S=[["text"], ["Good."]]))
    assert texts(corpus := read(tmp_path)) == ["good ."] and f"{name}: left out" in corpus.summary()


def test_an_open_document_reads_like_any_workbook(load):
    cells = (
        f"<table:table-cell office:value-type='string'><text:p>{text}</text:p></table:table-cell>"
        for text in ["Review", "Good."]
    )
    rows = "".join(f"<table:table-row>{cell}</table:table-row>" for cell in cells)
    parts = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest:manifest/>",
        "content.xml": f"<office:spreadsheet><table:table table:name='May'>{rows}</table:table></office:spreadsheet>",
    }
    assert texts(load(zipped(parts), "r.ods")) == ["good ."]


@pytest.mark.parametrize(
    ("raw", "cleaned"),
    [
        (r"Saved it to C:\new\table.", "saved it to c : new table ."),
        ("It got a 1. Never again.", "it got a 1 . never again ."),
        ("Fits [most] phones <3", "fits most phones 3"),
    ],
)
def test_what_only_looks_like_an_escape_a_list_or_a_tag_is_text(load, raw, cleaned):
    assert texts(load(f"text\n{raw}\n")) == [cleaned] == [clean(raw)]


def test_a_column_with_a_name_can_be_given_by_its_number(load):
    rows = [["Stars", "Review"], ["5", "Good."], ["1", "Bad."]]
    for content, name in [("\n".join(map(",".join, rows)), "r.csv"), (workbook(a=rows), "r.xlsx")]:
        assert sorted(texts(load(content, name, text_column="2"))) == ["bad .", "good ."]


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ('<?xml version="1.0"?>\n<reviews>\n<text>Good.</text>\n</reviews>', "r.xml"),
        ("<table>\n<tr><td>text</td></tr>\n<tr><td>Good.</td></tr>\n</table>", "r.xls"),
    ],
)
def test_markup_is_refused_as_such(load, content, name):
    with pytest.raises(InputError, match="is XML or HTML"):
        load(content, name)


def test_a_mistaken_column_brings_a_suggestion(load):
    table = pd.DataFrame({f"reviews.{name}": ["a"] for name in [*range(30), "rating", "text"]})
    with pytest.raises(InputError, match=r"Did you mean condition=reviews\.rating\?"):
        load(table.to_csv(index=False), condition="rating")


@pytest.mark.parametrize(
    ("make", "name", "limit"),
    [
        (lambda: ("text" + ",c" * 20_000 + "\n") * 3, "r.csv", "10,000 columns"),
        (lambda: json.dumps([{"text": "a"} | dict.fromkeys(map(str, range(20_000)))]), "r.json", "10,000 columns"),
        (lambda: gzip.compress(b"good\n" * 2**21) * 100, "r.csv.gz", "200 times its size"),
        (lambda: gzip.compress(b"\n" * 2**20) * 128, "r.txt.gz", "200 times its size"),
        (lambda: "text\na" + "\u0301\u0316" * 100_000, "r.csv", "1,000 accents"),
    ],
)
def test_input_past_a_limit_is_refused(load, make, name, limit):
    with pytest.raises(InputError, match=limit):
        load(make(), name)
