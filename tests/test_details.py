"""What `read --details` makes of exports in many shops' layouts."""

import csv
import io
import json
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pandas as pd
import pytest

from reviewlm import read_reviews
from reviewlm.cli import main
from reviewlm.data import dates, ratings, reading
from reviewlm.data.roles import Details, Roles
from reviewlm.run import counting
from reviewlm.settings import Settings

CASES = Path(__file__).parent / "cases"
EXPECTED = json.loads((CASES / "expected.json").read_bytes())
TEXTS = ["Boils fast.", "It broke.", "Lovely table.", "Never again."]
DAYS = ["2024-03-05", "2024-10-17", "2024-05-02", "2023-12-24"]


@pytest.fixture
def read(tmp_path, capsys):
    """Gives the printed columns, with the rest under "stderr". The source is a file, or columns to save as one."""

    def details(source, *settings, encoding="utf-8", status=0):
        if isinstance(source, dict):
            rows = len(next(iter(source.values())))
            table = pd.DataFrame({"text": (TEXTS * rows)[:rows]} | source)
            table.to_csv(source := tmp_path / "reviews.csv", index=False, encoding=encoding)
        assert main(["read", str(source), "--details", *(["--set", *settings] if settings else [])]) == status
        out, err = capsys.readouterr()
        return {name: cells for name, *cells in zip(*csv.reader(io.StringIO(out)), strict=True)} | {"stderr": err}

    return details


def marks(cells):
    return "".join(cell or "-" for cell in cells)


@pytest.mark.parametrize("name", EXPECTED)
def test_each_case_gives_its_right_values(read, name):
    found, right = read(CASES / name), EXPECTED[name]
    found["low"] = [int(low) if low else None for low in found["low"]]
    found["holds"] = right.get("holds") if right.get("holds", "\0") in " ".join(found["text"]) else None
    assert {key: found[key] for key in right if key != "or"} == {key: right[key] for key in right if key != "or"}


def test_details_are_five_columns_with_the_text_as_written_and_need_no_torch(tmp_path):
    (path := tmp_path / "r.csv").write_text(
        'Review,stars,date,product\n"One. Two, Three. Four",1,5 Mar 2024,Mug\n,5,,Mug\nOk,,,Pot\n'
    )
    script = "import sys, reviewlm.cli; reviewlm.cli.main(sys.argv[1:])\n"
    script += "assert not {'torch', 'dateparser'} & set(sys.modules)"
    command = [sys.executable, "-c", script, "read", path, "--details"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stdout == 'text,rating,low,date,product\n"One. Two, Three. Four",1,1,2024-03-05,Mug\nOk,,,,Pot\n'
    assert result.stderr.splitlines()[-1] == (
        "Columns: rating in 'stars' (out of 5, low up to 2, 1 without one); "
        "date in 'date' (2024-03-05 to 2024-03-05); product in 'product'"
    )
    table = read_reviews(path, details=True)
    assert table.iloc[0].tolist() == ["One. Two, Three. Four", 1, 1, pd.Timestamp("2024-03-05"), "Mug"]
    assert table.attrs["summary"] + "\n" == result.stderr
    assert read_reviews(path, sentences=1)["text"].tolist() == ["one .", "ok"]


@pytest.mark.parametrize(
    ("columns", "low"),
    [
        ({"asin": list("AABB"), "rating": [4.6, 4.6, 3.8, 3.8], "stars": [5, 1, 4, 2]}, "0101"),
        ({"business_id": list("AABB"), "stars": [4.5, 4.5, 3.5, 3.5], "review_stars": [5, 1, 4, 2]}, "0101"),
        ({"hotel_name": list("AABB"), "score": [8.4, 8.4, 7.7, 7.7], "reviewer_score": [9.6, 2.5, 8.8, 3.8]}, "0101"),
        ({"place_id": list("AABB"), "rating": [4.5, 4.5, 4.0, 4.0], "user_rating": [5, 1, 4, 2]}, "0101"),
        ({"name": list("AABB"), "rating": [4.3, 4.3, 3.9, 3.9]}, "----"),
        ({"rating": [4.3] * 4}, "----"),
        ({"hotel": list("AABB"), "score": [9.6, 2.5, 8.8, 3.8]}, "0101"),
        ({"score": [0.98, 0.91, 0.6, 0.99], "note": [5, 1, 4, 2]}, "0101"),
        ({"sentiment": ["POSITIVE", "POSITIVE", "NEGATIVE", "NEGATIVE"], "confidence": [0.9, 0.6, 0.5, 0.9]}, "----"),
        ({"sentiment": [0.62, -0.4, 0.88, -0.73]}, "----"),
        ({"score": [0, 250, 13, 4]}, "----"),
    ],
)
def test_the_rating_is_the_reviews_own(read, columns, low):
    assert marks(read(columns)["low"]) == low


@pytest.mark.parametrize(
    ("name", "cells", "rating", "low"),
    [
        ("Rating", ["8/10", "2 out of 5", "60%", "4/10"], "8 4 6 4", "0101"),
        ("rating", ["3/10", "1/10", "4/10", "2/10"], "3 1 4 2", "1111"),
        ("note", ["16/20", "5/20", "11/20", "8/20"], "16 5 11 8", "0101"),
        ("Bewertung", ["5,0 von 5 Sternen", "1,0 von 5 Sternen", "3 Sterne", "2"], "5 1 3 2", "0101"),
        ("rating", ["ui_bubble_rating bubble_50", "bubble_10", "bubble_35", "bubble_20"], "5 1 3.5 2", "0101"),
        ("overall", [45, 0, 30, 20], "4.5 - 3 2", "0-01"),
        ("rating", [100, 20, 60, 40], "100 20 60 40", "0101"),
        ("stars", ["⭐️⭐️⭐️⭐️", "⭐", "3½", "**"], "4 1 3.5 2", "0101"),
        ("starRating", ["Five Stars", "one star", "STAR_RATING_UNSPECIFIED", "TWO"], "5 1 - 2", "01-1"),
        ("Rating (1-5)", ["Excellent", "Terrible", "Average", "Poor"], "5 1 3 2", "0101"),
        ("rating", ["5", "Not rated", "not rated", "2"], "5 - - 2", "0--1"),
        ("Value rating", [4, 0, 3, 2], "4 - 3 2", "0-01"),
        ("rating", [5, -1, 99, 2], "5 - - 2", "0--1"),
        ("rating", [1, 2, 2, 1], "1 2 2 1", "1111"),
        ("rating", [1, 0, 1, 0], "1 0 1 0", "0101"),
        ("voted_up", [True, False, True, False], "1 0 1 0", "0101"),
        ("sentiment", ["positive", "negative", "neutral", "negative"], "1 0 0.5 0", "0101"),
        ("rating", ["４．５", "１", "٣", "２／５"], "4.5 1 3 2", "0101"),
        ("NPS", [10, 0, 7, 3], "10 0 7 3", "0101"),
        ("label", [4, 0, 2, 1], "4 0 2 1", "0101"),
        ("label", [2, 1, 2, 1], "2 1 2 1", "0101"),
    ],
)
def test_a_rating_is_read_on_its_scale_and_where_agrees(read, name, cells, rating, low):
    settings = [f"rating_column={name}"] * (name in ("label", "Value rating"))
    found = read({name: cells}, *settings)
    assert (" ".join(cell or "-" for cell in found["rating"]), marks(found["low"])) == (rating, low)
    bound = Roles(name, "", "").highest_low(pd.DataFrame({name: cells}))
    assert low == marks(one and str(int(float(one) <= bound)) for one in found["rating"])
    kept = read({name: cells}, f"where={name if settings else 'rating'}<={bound:g}")
    assert kept["text"] == [text for text, mark in zip(TEXTS, low, strict=True) if mark == "1"]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("작성일", ["24. 3. 5.", "24. 10. 17.", "24. 5. 2.", "23. 12. 24."]),
        ("created_on", ["24/03/05 10:15", "24/10/17 10:15", "24/05/02 10:15", "23/12/24 23:59"]),
        ("Date (UTC)", ["2024. 03. 05.", "2024/10/17", "2024.5.2", "2023.12.24 10:00"]),
        ("Datum", ["05.03.24", "17.10.24", "02.05.24", "24.12.23"]),
        ("date", ["２０２４／０３／０５", "２０２４-１０-１７", "２０２４年５月２日", "٢٠٢٣-١٢-٢٤"]),
        ("date", ["5 Mart 2024", "17 out 2024", "2 mag 2024", "24 Aralık 2023"]),
        ("datum", ["5. ožujka 2024.", "17. listopada 2024.", "2. svibnja 2024.", "24. prosinca 2023."]),
        ("Posted", ["3/5/24", "10/17/24 9:15 PM", "5/2/24", "12/24/23"]),
        ("Datum", ["5. 3. 2024", "17.10.2024, 10:00 Uhr", "2. 5. 2024", "24. 12. 2023"]),
        ("fecha", ["5 de marzo de 2024", "Revisado en España el 17 de octubre de 2024", "2 may 2024", "24 dic 2023"]),
        ("date", ["Commenté en France le 5 mars 2024", "17 oct. 2024 à 10h30", "2 mai 2024", "24 décembre 2023"]),
        ("Дата", ["5 марта 2024 г.", "17 октября 2024", "2 мая 2024, 10:00", "24 декабря 2023"]),
        ("date", ["2024年3月5日に日本でレビュー済み", "2024年10月17日", "2024년 5월 2일", "2023. december 24."]),
        ("date", ["Written March 5, 2024", "Date of experience: 17 October 2024", "May 2nd, 2024", "24 Dec 23"]),
        (
            "publishedAtDate",
            [
                "Tue Mar 05 2024 23:30:00 GMT-0800 (Pacific Standard Time)",
                "Thu Oct 17 2024 00:10:00 GMT+0200 (Mitteleuropäische Sommerzeit)",
                "Thu, 02 May 2024 10:00:00 GMT",
                "Sun Dec 24 23:00:00 +0000 2023",
            ],
        ),
        (
            "SubmissionTime",
            ["2024-03-05 23:30:00 -0800", "2024-10-17 00:10:00 +0200 UTC", "20240502101500", "12/24/2023 11:30 PM EST"],
        ),
    ],
)
def test_a_date_is_read_in_any_spelling_and_where_agrees(read, name, cells):
    assert read({name: cells}, *[f"date_column={name}"] * (name == "작성일"))["date"] == DAYS
    assert read({name: cells}, f"where={name if name == '작성일' else 'date'}>=2024-05")["text"] == TEXTS[1:3]


@pytest.mark.parametrize(
    ("encoding", "texts"),
    [
        ("cp1250", ["Výborná konvice, vaří rychle a tiše.", "Řemínek praskl už druhý den."]),
        ("cp1251", ["Чудовий чайник, швидко закипає.", "Ремінець порвався на другий день."]),
        ("cp1252", ["El niño está feliz, ¡qué bueno!", "Não gostei, péssimo."]),
        ("cp1253", ["Πολύ καλό προϊόν, το συνιστώ.", "Χάλασε σε μία εβδομάδα."]),
        ("cp1254", ["Çok güzel bir ürün, teşekkür ederim.", "Hızlı kargo, sağlam paket."]),
        ("cp932", ["とても良い商品です。また買います。", "すぐに壊れました。"]),
        ("gb18030", ["这个水壶很好，烧水很快。", "电池一周就坏了。"]),
        ("cp949", ["배송이 빠르고 품질이 좋아요.", "일주일 만에 고장났어요."]),
    ],
)
def test_a_code_page_is_recognised(read, encoding, texts):
    assert read({"id": [1, 2], "text": texts}, encoding=encoding)["text"] == texts


SHOP = {
    "product_name": ["Steel Kettle", "", "steel kettle", "Toaster", "Mug", "Mug", "", "Teapot " * 20],
    "asin": ["A1", "A1", "A1", "A1", "B1", "B2", "9" * 30, ""],
}


def test_a_product_is_told_by_its_id_and_labelled_by_its_name(read):
    found = read(SHOP)
    assert found["product"] == [*["Steel Kettle"] * 4, "Mug (B1)", "Mug (B2)", "9" * 30, ("Teapot " * 20).strip()]
    assert "product in 'asin' (named by 'product_name')" in found["stderr"]
    assert read(SHOP, "product_column=product_name")["product"][3:6] == ["Toaster", "Mug", "Mug"]


def test_where_takes_a_product_by_its_name(read):
    assert read(SHOP, "where=product=Steel Kettle")["text"] == [TEXTS[0], TEXTS[2]]


def test_a_sample_takes_its_labels_its_scale_and_its_order_of_day_and_month_from_the_file(tmp_path):
    others = {"text": list("abcdefgh"), "rating": [10, 4, 9, 8, 7, 6, 5, 3], "date": ["25/08/2024", "02/08/2024"] * 4}
    (table := pd.DataFrame(SHOP | others)).to_csv(path := tmp_path / "r.csv", index=False)
    sample = counting.of_files(Settings(data=path), table[1:2], Roles.of(table, Settings())).sample
    assert sample.loc[1].tolist() == [4, 1, pd.Timestamp("2024-08-02"), "Steel Kettle"]


def test_each_column_is_parsed_once(monkeypatch):
    for module in (ratings, dates):
        monkeypatch.setattr(module, "read", Mock(wraps=module.read))
    details = Details(pd.DataFrame({"stars": [1, 5, 4, 2], "date": DAYS}))
    assert details.table(details.roles(Settings()))["low"].sum() == 2 and "'date'" in details.described(Settings())
    assert ratings.read.call_count == dates.read.call_count == 1


def test_where_takes_the_reviews_own_rating(read):
    assert read(CASES / "place_rating.csv", "where=rating<=2")["low"] == ["1", "1"]


def test_where_reads_every_block_as_the_first(read, monkeypatch):
    monkeypatch.setattr(reading, "BLOCK", 2)
    columns = {"rating": [5, 1, 0, 1], "date": ["25/03/2024", "26/04/2024", "01/04/2024", "02/04/2024"]}
    assert read(columns, "where=rating<=2 and date>=2024-04")["date"] == ["2024-04-26", "2024-04-02"]


def test_where_takes_a_year_of_unix_time_and_passes_over_no_date(read):
    assert read({"time": [1709553600, 1609553600, 0, None]}, "where=date>=2024")["text"] == TEXTS[:1]


@pytest.mark.parametrize(
    ("columns", "where", "cause"),
    [
        ({"date": ["2024-03-05", "2 months ago"]}, "date>=2024", "which date '2 months ago'"),
        ({"date": ["15.03.08", "20.04.09"]}, "", "'15.03.08' has the year or the day first"),
        ({"date": ["01/02/24", "03/04/24"]}, "", "'01/02/24' has the day or the month first"),
        ({"rating": [4.3, 3.9], "stars": [1, 5]}, "rating<=2", "averages or confidences.*'stars'"),
        ({"rating": [10, 50]}, "rating<=20", "out of 5.*written as 10 to 50"),
    ],
)
def test_what_is_ambiguous_is_refused_with_the_cause(read, columns, where, cause):
    assert pd.Series([read(columns, f"where={where}", status=2)["stderr"]]).str.contains(cause).all()


def test_plain_read_names_a_column_that_it_cannot_use_and_goes_on(tmp_path, capsys):
    (path := tmp_path / "r.csv").write_text("text,date,score\nGood,01/02/2024,0.93\n")
    assert main(["read", str(path)]) == 0
    assert "no rating ('score' holds '0.93'); no date (The column 'date' does not show" in capsys.readouterr().err
