"""`reviewlm segments` and `assign` on a shop with a planted rise, a bad product and two kinds of complaint."""

import io
import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from browsers import PROGRAMS, check_layout, laid_out
from bs4 import BeautifulSoup
from conftest import TOPICS
from test_privacy import CASES, leaks
from test_report import MARKUP, contents, report, reviewlm, stages_run
from test_saved_runs import SAVED

from reviewlm import Run
from reviewlm.run import manifest

pytestmark = pytest.mark.slow

SETTINGS = ["clusters=3", "max_reviews=600", "complaint_themes=2", "device=cpu"]
CLAUSES = ["The courier delivered my parcel three weeks late", "They charged my credit card twice for one order"]
NAMES = ["Delivery is late or never comes", "Charged wrongly"]
FAULTS = [clause + "." for clause in CLAUSES]


def shop(seed=0, n=900):
    rng = np.random.default_rng(seed)
    day, product = rng.integers(730, size=n), rng.choice(["Basic", "Plus", "Pro", MARKUP], n)
    topic = np.where(rng.random(n) < 0.7 * (day / 730) ** 2, 1, rng.integers(3, size=n))
    is_low = rng.random(n) < np.where(product == MARKUP, 0.5, 0.05)
    texts = [
        f"The {rng.choice(TOPICS[t][0])} was {rng.choice(TOPICS[t][1])}. My {rng.choice(TOPICS[t][0])} is "
        f"{rng.choice(TOPICS[t][1])} as well, I find. {rng.choice(FAULTS) if low else 'I would shop here again.'}"
        for t, low in zip(topic, is_low, strict=True)
    ]
    columns = {"Review Date": (pd.Timestamp("2023-01-01") + pd.to_timedelta(day, "D")).strftime("%d/%m/%Y")}
    columns |= {"Stars": np.where(is_low, rng.integers(1, 3, n), rng.integers(4, 6, n)), "Product": product}
    return pd.DataFrame({"author": "private-name", "Review": texts, **columns})


def segments(data, out, *changes):
    return reviewlm("segments", "--data", data, "--out", out, "--set", *SETTINGS, *changes)


def page_of(folder):
    return BeautifulSoup((folder / "segments.html").read_bytes(), "html.parser")


def headings(folder):
    return [heading.text for heading in page_of(folder)("h3")]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    shop().to_csv(path := tmp_path_factory.mktemp("data") / "shop.csv", index=False)
    return path


@pytest.fixture(scope="module")
def finished(data, tmp_path_factory):
    status, out, err = segments(data, folder := tmp_path_factory.mktemp("runs") / "run")
    assert (status, out) == (0, f"{folder / 'segments.html'}\n"), err
    return folder


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


def test_it_finds_the_rise_and_the_bad_product_and_trains_nothing(finished):
    found = (run := Run(finished)).metrics["segments"]
    assert found["growing"] == run.assign("The violin was loud.") and found["worse_products"] == [MARKUP]
    assert found["worse"] == [] and run.models == []
    assert headings(finished)[:3] == ["In short", "What the low ratings complain of", "By month"]


def test_the_themes_are_the_last_sentences_of_all_low_ratings(finished):
    found, quoted = Run(finished).metrics["segments"], [quote.text for quote in page_of(finished)("blockquote")]
    low = shop().query("Stars <= 2")
    assert found["complaints"] == len(low) > (Run(finished).reviews["Stars"] <= 2).sum()
    assert sorted(theme["reviews"] for theme in found["themes"]) == sorted(
        low["Review"].str.contains(f).sum() for f in FAULTS
    )
    assert set(CLAUSES) <= set(quoted) and all(shop()["Review"].str.contains(q, regex=False).any() for q in quoted)
    themes = Run(finished).themes.set_index("name")
    for name, clause in zip(NAMES, CLAUSES, strict=True):
        assert themes["members"][name] == low["Review"][low["Review"].str.contains(clause)].tolist()
    assert pd.read_csv(finished / "themes/complaints.csv")["themes"].value_counts().to_dict() == dict(themes["reviews"])


def test_the_page_opens_with_the_answers(finished):
    top, _, trend, product = (one.text for one in page_of(finished).select(".result")[:4])
    first, low = Run(finished).themes.iloc[0], shop().query("Stars <= 2")
    assert top.startswith(f"Top complaint: “{first['name']}” in {first['reviews']} of {len(low)} low ratings")
    assert f" · {len(shop().drop_duplicates())} reviews · " in page_of(finished).select_one(".byline").text
    assert trend.startswith("Nothing is getting worse")
    assert f"{MARKUP}, where {(low['Product'] == MARKUP).sum()} of {(shop()['Product'] == MARKUP).sum()} " in product


@pytest.mark.parametrize("browser", PROGRAMS)
def test_a_phones_first_screen_has_the_answers_and_no_view_is_broken(finished, browser):
    check_layout(views := laid_out(finished / "segments.html", browser))
    leads = [text.split(":")[0].split(" by ")[0] for text in views["phone"]["first"][:4]]
    assert leads == ["Top complaint", "Second", "Nothing is getting worse", "Worst rated"]


def test_themes_are_renamed_merged_and_added_and_stay_so(data, copy):
    before = Run(copy).themes.set_index("name")["reviews"]
    status, out, _ = reviewlm("theme", copy, "Late", NAMES[0].upper())
    assert status == 0 and "takes the place of the theme" in out
    assert Run(copy).themes.set_index("name")["reviews"]["Late"] == before[NAMES[0]]
    Run(copy).set_theme("Service", ["Late", NAMES[1]])
    Run(copy).set_theme("Fire", "It burst into flames")
    assert Run(copy).themes["reviews"].tolist() == [before.sum()]
    assert stages_run(segments(data, copy)[2]) == ["10_segments"]
    assert Run(copy).themes[["name", "reviews"]].to_numpy().tolist() == [["Service", before.sum()], ["Fire", 0]]
    Run(copy).set_theme("Service", [])
    Run(copy).set_theme("Service", "The lift was broken")
    assert json.loads((copy / "themes/own.json").read_bytes())["Service"] == ["The lift was broken"]
    status, _, err = reviewlm("theme", copy, "Nothing")
    assert status == 2 and "no theme 'Nothing' to drop" in err


def test_a_theme_that_was_found_is_dropped_and_comes_back_by_its_name(data, copy):
    Run(copy).set_theme(NAMES[0], [])
    assert (
        Run(copy).themes["name"].tolist()
        == NAMES[1:]
        == Run(copy).complaints["themes"].explode().dropna().unique().tolist()
    )
    Run(copy).set_theme(NAMES[0], NAMES[0])
    assert set(Run(copy).themes["name"]) == set(NAMES)
    Run(copy).set_theme(NAMES[1], [])
    assert segments(data, copy)[0] == 0 and NAMES[1] not in page_of(copy).text and NAMES[0] in page_of(copy).text


def test_assign_counts_themes_and_says_what_rose_and_what_fits_none(finished, tmp_path):
    texts = [*[f"My parcel came {n} weeks late." for n in range(2, 40)], "The tablet caught fire.", "Perfect."]
    pd.DataFrame({"Review": texts, "rating": [1] * 39 + [5]}).to_csv(tmp_path / "next.csv", index=False)
    rows, err = assign(finished, tmp_path / "next.csv")
    assert rows["themes"].tolist() == [NAMES[0]] * 38 + ["", ""]
    assert rows["fits_no_theme"].tolist() == ["False"] * 38 + ["True", "False"]
    assert rows["unusual"].tolist()[-2:] == ["True", "False"]
    assert f"Rose: {NAMES[0]}, in 38 of 39 complaints" in err and "1 of 39 complaints fit no theme" in err


def test_rows_without_a_rating_raise_no_alarm_beside_those_with_one(finished, tmp_path):
    texts = [f"{FAULTS[n % 2]} Order {n}." for n in range(20)] + ["It caught fire."] * 30
    pd.DataFrame({"Review": texts, "Stars": [1] * 20 + [None] * 30}).to_csv(tmp_path / "next.csv", index=False)
    rows, err = assign(finished, tmp_path / "next.csv")
    assert (rows["fits_no_theme"] == "True").sum() > 15 and "0 of 20 complaints" in err and "No theme rose" in err


@pytest.mark.parametrize(
    ("stars", "low"), [([3, 4, 9, 10], [1, 1, 0, 0]), ([0, 1, 1, 1], [1, 0, 0, 0]), ([1, 2, 2, 1], [1, 1, 1, 1])]
)
def test_assign_reads_a_rating_on_the_scale_that_its_file_shows(finished, tmp_path, stars, low):
    pd.DataFrame({"Review": [f"It came in box {n}." for n in range(12)], "Stars": stars * 3}).to_csv(
        tmp_path / "next.csv", index=False
    )
    assert assign(finished, tmp_path / "next.csv")[0]["complaint"].tolist() == [str(bool(one)) for one in low] * 3


def test_a_name_says_how_much_it_covers(finished):
    run = Run(finished)
    for segment in run.metrics["segments"]["segments"]:
        texts = run.reviews.query(f"cluster == {segment['id']}")["text"]
        words = run.clusters["keywords"][segment["id"]].split(", ")[:3]
        share = texts.str.contains(rf"\b(?:{'|'.join(words)})\b").mean()
        assert segment["coverage"] == pytest.approx(share, abs=0.01)
        assert f"{segment['coverage']:.0%} of its reviews use" in page_of(finished).text


def test_the_page_has_no_code_no_script_and_no_other_column(finished):
    page = page_of(finished)
    assert MARKUP in page.text and not page("script") and not page("details") and "private-name" not in page.text


def test_on_shuffled_columns_the_page_reports_nothing(copy, tmp_path):
    rng, table = np.random.default_rng(0), shop()
    table.assign(**{name: rng.permutation(table[name]) for name in list(table)[2:]}).to_csv(tmp_path / "mixed.csv")
    assert segments(tmp_path / "mixed.csv", copy)[0] == 0
    assert "No product is rated worse" in page_of(copy).text and "No segment has grown" in page_of(copy).text


def test_a_small_bad_product_that_the_sample_misses_is_counted_on_every_row(tmp_path):
    charger, fault = (
        "Wall charger " + "with a very long name " * 4 + "in black",
        "It melted in the socket on the first night.",
    )
    table = shop(n=6_000).assign(Product=np.resize(["Basic", "Plus", "Pro"], 6_000), author=range(6_000))
    table.loc[:39, "Product"] = charger
    table.loc[:29, ["Stars", "Review"]] = [1, "There are no comments available for this review"]
    table.loc[:19, "Review"] = f"[This review was collected as part of a promotion.] {fault}"
    pd.concat([table, table[-500:]]).to_csv(data := tmp_path / "shop.csv", index=False)
    status, _, err = segments(data, folder := tmp_path / "run", "max_reviews=150", "max_complaints=40")
    assert status == 0, err
    run, text = Run(folder), page_of(folder).text
    assert run.metrics["segments"]["worse_products"] == [charger] and (run.reviews["Product"] == charger).sum() < 10
    saved = pd.read_csv(folder / "tables/products.csv", index_col="product")
    assert saved["reviews"].to_dict() == table["Product"].value_counts().to_dict()
    assert saved["low ratings"].to_dict() == pytest.approx(
        (table["Stars"] <= 2).groupby(table["Product"]).mean().to_dict()
    )
    assert "rest on a sample of 150 reviews" in text and "counted on all 6,000 rows" in text and "500 repeated" in text
    assert f"{(table['Stars'] <= 2).sum():,} of 6,000 ratings are low" in text and "cut from 20 texts" in text
    assert fault[:-1] in text and "promotion" not in text and "no comments" not in text

    data.unlink()
    status, _, err = reviewlm("segments", "--out", folder, "--set", "complaint_themes=3")
    assert status == 0, err
    assert "gone or has changed, so every figure rests on a sample of 150" in page_of(folder).text
    assert Run(folder).metrics["segments"]["rows"] == 150


def test_a_report_reuses_the_embeddings_and_each_keeps_the_others_page(data, copy):
    embedded = contents(copy / "cache")
    status, _, err = report(data, copy, "max_reviews=600", "models=narrow", "epochs=1")
    assert status == 0 and "embedding" not in err and (copy / "segments.html").exists(), err
    assert all(path.exists() for path in embedded) and (copy / "figures/map.png").exists()

    weights = (copy / "models/narrow/weights.safetensors").read_bytes()
    _, _, err = reviewlm("segments", "--data", data, "--out", copy, "--set", "date_column=none")
    assert stages_run(err) == ["10_segments"] and "Growing segments" not in headings(copy)
    assert (copy / manifest.PAGE).exists() and (copy / "models/narrow/weights.safetensors").read_bytes() == weights

    before = contents(copy)
    status, _, err = segments(data, copy, "where=stars<=2")
    assert status == 2 and "a change of where would discard" in err and contents(copy) == before


def test_the_rows_that_were_picked_stay_picked(data, copy):
    assert segments(data, copy, "where=rating<=2")[0] == 0
    assert reviewlm("segments", "--data", data, "--out", copy, "--preset", "quick")[0] == 0
    assert Run(copy).reviews["Stars"].max() == 2 and "where rating<=2" in page_of(copy).text
    assert "among the rows where rating<=2" in reviewlm("assign", copy, data)[2]


def test_a_released_run_with_no_such_columns_gets_a_page_and_keeps_its_models(tmp_path):
    folder = shutil.copytree(SAVED, tmp_path / "run")
    status, _, err = reviewlm("segments", "--out", folder)
    assert status == 0 and Run(folder).models == Run(SAVED).models, err
    assert headings(folder) == ["The largest segments", "All segments", "How to read this"]


@pytest.mark.parametrize(
    ("change", "message"), [("rating_column=author", "no ratings"), ("where=colour=red", "no column")]
)
def test_bad_input_gets_one_line_and_no_folder(data, tmp_path, change, message):
    status, _, err = segments(data, tmp_path / "run", change)
    assert (status, err.count("\n")) == (2, 1) and message in err and not (tmp_path / "run").exists()


def test_make_hands_a_where_to_no_shell(tmp_path):
    (tool := tmp_path / "bin/reviewlm").parent.mkdir()
    tool.write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    tool.chmod(0o755)
    command = ["make", "-s", "segments", f"ENV={tmp_path}", "SET=where='rating<=2 and shop=$x' clusters=4"]
    given = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True, check=True).stdout
    _, _, err = reviewlm(*given.splitlines(), "--out", tmp_path / "run")
    assert "has no column 'rating'" in err


def assign(*arguments):
    status, out, err = reviewlm("assign", *arguments)
    assert status == 0, err
    return pd.read_csv(io.StringIO(out), dtype=str, keep_default_na=False), err


def test_assign_gives_every_row_back_with_its_place(finished, tmp_path):
    texts = [*shop(1, 20)["Review"], "xqzt vbnm wrtp", "The senate passed the budget.", "", "=1+1 !"]
    given = pd.DataFrame({"id": [f"{i:03}" for i in range(24)], "Comment": texts, "cluster": "mine", "change": "-1,5"})
    given.to_csv(tmp_path / "next.csv", sep=";", index=False)
    rows, err = assign(finished, tmp_path / "next.csv")
    assert list(rows) == [
        "id",
        "Comment",
        "cluster_2",
        "change",
        "cluster",
        "cluster_name",
        "similarity",
        "unusual",
        "complaint",
        "themes",
        "fits_no_theme",
    ]
    assert rows.iloc[:, :4].to_numpy().tolist() == given.replace("=1+1 !", "'=1+1 !").to_numpy().tolist()
    run = Run(finished)
    assert rows["cluster"][:22].tolist() == list(map(str, run.assign(texts[:22]))) and rows["cluster"][22] == ""
    assert rows["cluster_name"][:22].tolist() == run.clusters["name"][run.assign(texts[:22])].tolist()
    assert (rows["unusual"][:20] == "True").sum() <= 2 and set(rows["unusual"][20:]) == {"True"} and "of 24 rows" in err
    assert run.assign(texts[:1], details=True)["similarity"][0] == pytest.approx(float(rows["similarity"][0]), abs=1e-3)


def test_assign_reads_past_what_the_shop_wrote(finished, tmp_path):
    texts = [text := "The soup was salty.", f"[This review was collected as part of a promotion.] {text}"]
    pd.DataFrame({"text": [*texts, "No Negative", "Total"]}).to_csv(tmp_path / "next.csv", index=False)
    rows, _ = assign(finished, tmp_path / "next.csv")
    assert rows["text"][1] == texts[1] and rows["cluster"][2:].tolist() == ["", ""]
    assert float(rows["similarity"][1]) == pytest.approx(float(rows["similarity"][0]), abs=1e-4)


def test_assign_joins_files_with_different_columns(finished, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "The soup was salty.", "shop": "north"}\n')
    (tmp_path / "b.txt").write_text("The drum was loud.\n")
    rows, _ = assign(finished, tmp_path / "a.jsonl", tmp_path / "b.txt")
    assert rows["shop"].tolist() == ["north", ""] and rows["cluster"].nunique() == 2


@pytest.mark.parametrize(("content", "message"), [("text,id\n", "no rows"), ("a,b\n1,2\n", "no text column")])
def test_assign_refuses_before_it_prints(finished, tmp_path, content, message):
    (tmp_path / "next.csv").write_text(content)
    status, out, err = reviewlm("assign", finished, tmp_path / "next.csv")
    assert (status, out, err.count("\n")) == (2, "", 1) and message in err


def test_score_says_when_a_text_is_a_file(data):
    status, out, err = reviewlm("score", SAVED, data)
    assert (status, out) == (2, "") and "is a file" in err and "reviewlm assign" in err


def test_no_personal_detail_reaches_the_page_or_a_name(tmp_path):
    table = shop(n=400)
    planted = np.resize(CASES["text"], 160)
    table.loc[:159, "Review"], table.loc[:159, "Stars"] = planted + " " + table["Review"][:160], 1
    table.to_csv(tmp_path / "planted.csv", index=False)
    status, _, err = segments(tmp_path / "planted.csv", out := tmp_path / "run", "clusters=12", "complaint_themes=10")
    shown, names = page_of(out).text, " ".join(Run(out).clusters["keywords"])
    assert status == 0 and not leaks(shown + names) and "driver" in names and "[name]" in shown, err
