"""Files of every format, as shops publish them and as people save them."""

import bz2
import csv
import functools
import gzip
import io
import json
import lzma
import tarfile
import zipfile

import openpyxl
import pandas as pd
import pytest

from reviewlm import InputError
from reviewlm.data import files, prepare, reading, records

CLEAN = 'stars,text\n5,"Café, très ""bon"". It’s good"\n1,None\n3,N/A\n'
TEXTS = ["café , très bon . it's good", "none", "n / a"]
RECORDS = [
    {"stars": 5, "text": 'Café, très "bon". It’s good'},
    {"stars": 1, "text": "None"},
    {"stars": 3, "text": "N/A"},
]
JSON_LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


TABLE = pd.DataFrame(RECORDS)


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(members):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, content in members.items():
            (member := tarfile.TarInfo(name)).size = len(content.encode())
            archive.addfile(member, io.BytesIO(content.encode()))
    return buffer.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


SHEET = [list(TABLE), *TABLE.to_numpy().tolist()]
FORMS = {
    "clean.csv": CLEAN,
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "windows.csv": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "mac.csv": CLEAN.replace("\n", "\r"),
    "unicode.txt": TABLE.to_csv(sep="\t", index=False).encode("utf-16"),
    "semicolons.csv": TABLE.to_csv(sep=";", index=False),
    "header-case.CSV": CLEAN.replace("text", " Review Text "),
    "title.csv": "Reviews,\nExported in May, by the shop\n\n" + CLEAN,
    "empty-rows.csv": "\n" + CLEAN.replace("\n", "\n,\n\n"),
    "empty-column.csv": CLEAN.replace("\n", ",\n"),
    "line-break.csv": CLEAN.replace(" It’s", "\nIt’s"),
    "nul.csv": CLEAN.replace("None", "None\0"),
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "lines.jsonl": JSON_LINES,
    "spaced.JSON": ("\n" + JSON_LINES.replace("\n", "\r\n\r\n")).encode("utf-8-sig"),
    "quoted.tsv": TABLE.to_csv(sep="\t", index=False, quoting=csv.QUOTE_ALL),
    "line-break.tsv": TABLE.to_csv(sep="\t", index=False).replace(" It’s", "\nIt’s"),
    "array.json": json.dumps(RECORDS),
    "indented.json": json.dumps(RECORDS, indent=2, ensure_ascii=False).encode("utf-16"),
    "wrapped.json": json.dumps({"page": 1, "links": [{"rel": "next"}], "reviews": RECORDS}),
    "wrapped-indented.json.gz": gzip.compress(json.dumps({"data": RECORDS}, indent=1).encode()),
    "pandas.json": TABLE.to_json(),
    "columns.json": json.dumps(TABLE.to_dict("list")),
    "spaces.csv": CLEAN.replace(",t", ", t").replace('5,"', '5, "'),
    "label.xlsx": workbook(S=[["Report:", "Reviews"], *SHEET]),
    "table.parquet": TABLE.to_parquet(),
    "book.xlsx": workbook(Reviews=SHEET),
    "titled.XLSX": workbook(Notes=[["Made in May"]], Empty=[], Data=[["Export"], [], *([None, *row] for row in SHEET)]),
    "text.zip": zipped({"shop/r.csv": CLEAN, "__MACOSX/shop/._r.csv": "\0", "README.txt": "Hello", "p.csv": "id\n1"}),
    "book.zip": zipped({"r.xlsx": workbook(Reviews=SHEET)}),
    "parts.zip": zipped(
        {"2.parquet": TABLE[1:].to_parquet(), "1.jsonl.gz": gzip.compress(JSON_LINES.encode().partition(b"\n")[0])}
    ),
    "packed.jsonl.gz": gzip.compress(JSON_LINES.encode()),
    "packed.csv.bz2": bz2.compress(CLEAN.encode()),
    "packed.csv.xz": lzma.compress(CLEAN.encode()),
    "shop.tar.gz": tarred({"shop/r.csv": CLEAN, "shop/README": "Hello"}),
    "shop.tgz": tarred({"../r.jsonl": JSON_LINES}),
    "macros.xlsm": workbook(Reviews=SHEET),
    "nested.json": json.dumps(
        {"feed": {"entry": [{"stars": r["stars"], "content": {"label": r["text"]}} for r in RECORDS]}}
    ),
    "by-id.json": json.dumps({"result": {"reviews": {f"R{n}": record for n, record in enumerate(RECORDS)}}}),
    "split.json": TABLE.to_json(orient="split"),
}


@pytest.mark.parametrize("name", FORMS)
def test_a_file_as_people_save_it_reads_like_a_clean_one(load, name):
    corpus = load(FORMS[name], name)
    assert corpus.reviews.to_dict("list") == {"text": TEXTS, "stars": [5, 1, 3]}
    assert corpus.rows == 3


@pytest.mark.parametrize(
    ("header", "column"),
    [
        ("reviewerID,asin,reviewerName,helpful,reviewText,overall,summary", "reviewText"),  # Amazon 2014 and 2018
        ("rating,title,text,images,asin,user_id", "text"),  # Amazon 2023
        ("review_id,user_id,business_id,stars,useful,text,date", "text"),  # Yelp
        ("sentence,label", "sentence"),  # GLUE
        ("Id,ProductId,ProfileName,Score,Summary,Text", "Text"),
        ("Clothing ID,Age,Title,Review Text,Rating", "Review Text"),
        ("id,name,reviews.rating,reviews.text,reviews.title", "reviews.text"),
        ("rating,date,variation,verified_reviews,feedback", "verified_reviews"),
        ("reviewId,userName,content,score,replyContent", "content"),
        ("title,body,rating,review_date,reviewer_name,reply", "body"),
        ("comment_ID,comment_author,comment_content,rating", "comment_content"),
    ],
)
def test_the_usual_exports_need_no_setting(load, header, column):
    row = {name: "Fine.<br />Buy it" if name == column else "1" for name in header.split(",")}
    for name, content in {"r.csv": pd.DataFrame([row]).to_csv(index=False), "r.json": json.dumps(row)}.items():
        corpus = load(content, name)
        assert corpus.reviews["text"].tolist() == ["fine . buy it"] and f"column {column!r}" in corpus.summary()


def test_a_tsv_without_quoting_keeps_a_row_for_each_line(load):
    bodies = ['"Never closed', "plain", 'closed here"', '"Great" strings', 'a 6" lead', '"Quoted"', ""]
    lines = ["review_id\tstar_rating\treview_body\tday", *(f"R1\t5\t{body}\tMon" for body in bodies)]
    corpus = load("\n".join(lines), "amazon.tsv")
    assert corpus.raw.tolist() == [*bodies[:5], "Quoted"] and corpus.dropped == {"without text": 1}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("r.txt", '"Good, cheap\n\nReview\nNone\n'),
        ("r", '"Good, cheap\r\nReview\r\nNone'.encode("utf-16")),
        ("r.json", json.dumps(["Good, cheap", "Review", "None"])),
        ("r.json", json.dumps({"reviews": ["Good, cheap", "Review", "None"]})),
    ],
)
def test_reviews_need_no_table(load, name, content):
    assert load(content, name).reviews["text"].tolist() == ["good , cheap", "review", "none"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("r.csv", '1,"a, b, c"\n2,d\n'),
        ("r.txt", "1\ta, b, c\n2\td\n"),
        ("r.xlsx", workbook(S=[[1, "a, b, c"], [2, "d"]])),
    ],
)
def test_without_a_header_the_text_column_is_given_by_its_number(load, name, content):
    with pytest.raises(InputError, match="its number if there is no header"):
        load(content, name)
    assert load(content, name, text_column="2").reviews.to_dict("list") == {
        "text": ["a , b , c", "d"],
        "column_1": [1, 2],
    }


def test_a_sheet_that_is_left_out_and_a_guessed_encoding_are_named(load):
    assert "sheet Notes: left out" in load(FORMS["titled.XLSX"], "r.xlsx").summary()
    assert "read as windows-1252" in load(FORMS["windows.csv"]).summary()


def test_missing_values_are_counted_in_every_format(load):
    rows = [{"text": "a_x000D_\nb", "n": 1}, {"text": None, "n": 2}, {"text": float("nan"), "n": 3}]
    sheet = [["text", "n"], ["a_x000D_\nb", 1], [None, 2], ["#NAME?", 3]]
    for name, content in {"r.json": json.dumps(rows), "r.parquet": pd.DataFrame(rows).to_parquet()}.items():
        assert load(content, name).dropped == {"without text": 2}
    corpus = load(workbook(S=sheet), "r.xlsx")
    assert corpus.dropped == {"without text": 2} and corpus.reviews["text"].tolist() == ["a b"]


def test_a_review_with_commas_is_not_taken_for_a_header(load):
    lines = ["Great phone.", "Good pictures, content, and price", "Works", "Fast, cheap, sturdy"]
    assert load("\n".join(lines), "r.txt").raw.tolist() == lines


def test_an_array_is_found_though_its_first_review_has_no_text(load):
    corpus = load('{"reviews": [{"overall": 5}, {"reviewText": "ok"}]}', "r.json")
    assert corpus.raw.tolist() == ["ok"] and corpus.dropped == {"without text": 1}


def test_a_file_of_another_format_is_named(load):
    summary = load(zipped({"License plates.csv": CLEAN, "old.doc": "", "README.md": ""}), "r.zip").summary()
    assert "plates.csv: 3 rows" in summary and "\nold.doc: left out, for its format" in summary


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
        (b"PK\x03\x04\x14\x00\x00\x00", "r.csv", "not a text file"),
        (FORMS["book.xlsx"][:-30], "r.xlsx", "Cannot read r.xlsx"),
        (workbook(S=[*SHEET, *[[]] * 9_000, [None] * 16_000 + ["stray"]]), "r.xlsx", "100 million cells.*stray cell"),
        (FORMS["table.parquet"][:-9], "r.parquet", "Cannot read r.parquet"),
        (FORMS["text.zip"][:-30], "r.zip", "Cannot read r.zip"),
        (zipped({"photo.png": ""}), "r.zip", "holds no file of reviews"),
        (zipped({"a.csv": "", "b.csv": "id,opinion\n1,a"}), "r.zip", "r.zip/b.csv has no text column"),
        (FORMS["array.json"][:-5], "r.json", "not valid JSON .*line 1"),
        ("[[1, 2]]", "r.json", "array of objects"),
        ("[]", "r.json", "is empty"),
        ('[{"shop": 1, "reviews": [{"by": "Ann", "says": "ok"}]}]', "r.json", "lists or objects under 'reviews'"),
        ('[{"a": {"text": "ok"}, "b": {"text": "no"}}]', "r.json", "several texts.*'a.text', 'b.text'"),
        ("Customer feedback,,\nName,Opinion,Stars\nAnn,ok,5\n", "r.csv", "no text column among 'Name', 'Opinion'"),
        ("Reviews\nName;Opinion\nAnn;ok\n", "r.csv", "no text column among 'Name', 'Opinion'"),
        ("Product,Reviews,Opinion\nA,120,ok\n", "r.csv", "'Reviews' .* holds numbers"),
        ('text\tstars\n"Best\t5\nfine\t4\n5"\t3\nshort\n', "r.tsv", "Line 2 .* quote mark"),
        (gzip.compress(CLEAN.encode())[:-9], "r.csv.gz", "Cannot read"),
    ],
)
def test_a_bad_file_names_its_cause(load, content, name, message):
    with pytest.raises(InputError, match=message):
        load(content, name)


def test_what_is_far_too_large_is_refused(load, monkeypatch):
    monkeypatch.setattr(files, "SMALL", 10_000)
    monkeypatch.setattr(records, "MAX_DOCUMENT", 50)
    repeated = b"text\n" + b"ok\n" * 100_000
    for name, content, message in [
        ("r.csv.gz", gzip.compress(repeated), "200 times its size"),
        ("r.zip", zipped({"r.csv": repeated}), "200 times its size"),
        ("r.xlsx", zipped({"xl/sharedStrings.xml": repeated}), "200 times its size"),
        ("r.json", FORMS["array.json"], "Give JSON lines"),
        ("r.txt", "a" * (reading.MAX_LENGTH + 1), "a review of more than"),
    ]:
        with pytest.raises(InputError, match=message):
            load(content, name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("top", range(30, 40, 2))
def test_the_top_of_a_file_decides_its_encoding(load, monkeypatch, encoding, top):
    monkeypatch.setattr(files, "ENCODING_SEARCH", top)
    assert set(load(("text\n" + "été €5\n" * 20).encode(encoding)).reviews["text"]) == {"été € 5"}


def test_limits_and_a_late_change_of_encoding_are_named(load, monkeypatch, request):
    request.addfinalizer(functools.partial(csv.field_size_limit, csv.field_size_limit()))  # it is process-wide
    for module, limit in [(files, "ENCODING_SEARCH"), (files, "MAX_LINE"), (prepare, "MAX_REVIEWS")]:
        monkeypatch.setattr(module, limit, 20)
    for content, message in [
        ("ok\n" * 10 + "é", "Line 12 .* encoding=cp1251"),
        ("a" * 21, "a line of"),
        ("ok\n" * 21, "max_rev"),
    ]:
        with pytest.raises(InputError, match=message):
            load(f"text\n{content}".encode("cp1252"))
