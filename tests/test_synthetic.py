"""Reviews to order by a column, and the synthetic table, on a tiny backbone. Five stars say very, and one says too."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from test_report import report, reviewlm, stages_run

from reviewlm import InputError, Run
from reviewlm.data.attributes import ANY, Attribute

pytestmark = pytest.mark.slow

SECRET = "Zorblax"
COLUMNS = ["text", "date", "Rating", "cluster", "cluster_name", "synthetic"]


@pytest.fixture(scope="module")
def data(toy_written, tmp_path_factory):
    table = toy_written.head(140)[["text"]].assign(author="private-name", date="2024-03-17")
    table["Rating"] = np.where(table["text"].str.contains("very"), "5.0", "1.0")
    table.loc[:9, "text"] += [f" Ask {SECRET}{i}." for i in range(10)]
    table.to_csv(path := tmp_path_factory.mktemp("data") / "reviews.csv", index=False)
    return path


@pytest.fixture(scope="module")
def finished(data, tiny_backbone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "run"
    changes = "models=fluent", "attributes=rating", f"backbone={tiny_backbone}"
    status, _, err = report(data, folder, *changes, command="studies")
    assert status == 0, err
    status, out, err = reviewlm(
        "synthetic", "--out", folder, "--set", "synthetic_rows=30", "synthetic_words=20", "name_model="
    )
    assert (status, out, stages_run(err)) == (0, f"{folder / 'synthetic.html'}\n", ["11_synthetic_data"]), err
    return folder


def csv(text):
    return pd.read_csv(io.StringIO(text))


def test_a_report_without_steered_says_that_it_keeps_none(finished):
    assert Run(finished).models == ["fluent"]
    assert "the run does not keep it" in (finished / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(("rating", "word"), [(1, " too "), (5, " very ")])
def test_a_review_has_the_cluster_and_the_value_asked_for(finished, rating, word):
    run = Run(finished)
    name = run.clusters["name"][1].split(", ")[0]
    status, out, err = reviewlm(
        "generate", finished, "--cluster", name, "--where", f"rating={rating}", "-n", 40, "--format", "csv"
    )
    assert status == 0, err
    rows = csv(out)
    assert rows["text"].str.contains(word).mean() > 0.85 and set(rows["Rating"]) == {rating}
    assert np.mean(np.array(run.assign(rows["text"])) == 1) > 0.8


def test_without_a_value_it_writes_both(finished):
    assert 0.15 < Run(finished).generator("fluent").generate("all", 30)["text"].str.contains(" very ").mean() < 0.85


def test_the_report_measures_the_column_beside_real_reviews(finished):
    judged = Run(finished).metrics["attributes"]["fluent"]["Rating"]
    assert min(judged["synthetic"].values()) > 0.6 and judged["real"].keys() == {"1", "5"}
    assert "to order, by Rating" in (finished / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("where", "message"),
    [("rating=3", "Choose one of: '1', '5'"), ("colour=red", "attributes=colour"), ("1", "COLUMN=VALUE")],
)
def test_a_wrong_value_is_named(finished, where, message):
    status, _, err = reviewlm("generate", finished, "--where", where)
    assert (status, err.count("\n")) == (2, 1) and message in err


@pytest.mark.parametrize(
    ("name", "message"), [("ratng", "Did you mean attributes=Rating"), ("author", "no two values")]
)
def test_a_wrong_attribute_is_refused_before_any_work(data, tmp_path, name, message):
    for command in ("report", "synthetic"):
        status, _, err = reviewlm(command, "--data", data, "--out", tmp_path / "run", "--set", f"attributes={name}")
        assert (status, err.count("\n")) == (2, 1) and message in err and not (tmp_path / "run").exists()


def test_a_rare_value_is_neither_learnt_nor_shown():
    cells = pd.Series(["Tea"] * 4 + ["tea"] * 2 + ["mugs"] * 5 + ["for J. Doe", None], name="item")
    attribute = Attribute.of(cells)
    assert attribute.values == ("Tea", "mugs") and attribute.codes(cells[-3:]).tolist() == [1, ANY, ANY]
    assert attribute.labels(cells[-3:]).tolist() == ["mugs", "other", ""]


def test_the_table_is_marked_in_proportion_and_holds_no_real_review(data, finished):
    table, real = pd.read_csv(finished / "synthetic.csv"), pd.read_csv(data)
    assert (
        list(table) == COLUMNS
        and len(table) == 30
        and table["synthetic"].all()
        and set(table["date"]) == {"2024-03-17"}
    )
    assert (table["Rating"] == 5).mean() == pytest.approx((real["Rating"] == 5).mean(), abs=0.1)
    assert (table["text"].str.contains(" very ") == (table["Rating"] == 5)).mean() > 0.7
    assert table["text"].is_unique and not table["text"].isin(real["text"]).any()
    assert Run(finished).metrics["synthetic"]["drafts"]["near copy"] > 0


def test_its_page_owns_to_no_guarantee_and_quotes_no_real_review(data, finished):
    text = BeautifulSoup((finished / "synthetic.html").read_bytes(), "html.parser").text
    assert "no formal guarantee" in text and "who wrote a review: author" in text and "private-name" not in text
    assert not any(review in text for review in pd.read_csv(data)["text"]) and (finished / "report.html").exists()


def test_a_detail_of_one_review_reaches_no_prompt(finished, rng):
    writer = Run(finished, device="cpu").writer()
    assert writer.examples.table["written"].str.contains(SECRET).any()
    prompts = writer.under(np.array([[i % 3, i % 2] for i in range(60)]), rng).model.prompts
    assert SECRET not in "".join(writer.tokenizer.library.decode_each(prompts.tolist()))


def test_synthesize_gives_other_rows_and_the_same_for_a_seed(finished):
    first, again, other = (reviewlm("synthesize", finished, "-n", 8, "--seed", seed)[1] for seed in (0, 0, 1))
    assert first == again != other and list(csv(first)) == COLUMNS
    assert not csv(first)["text"].isin(pd.read_csv(finished / "synthetic.csv")["text"]).any()
    assert Run(finished).synthesize(8)["text"].tolist() == csv(first)["text"].tolist()


def test_synthesize_writes_to_order(finished):
    rows = csv(reviewlm("synthesize", finished, "-n", 12, "--where", "rating=1")[1])
    assert set(rows["Rating"]) == {1} and rows["text"].str.contains(" too ").mean() > 0.8
    with pytest.raises(InputError, match="Make the table with attributes=colour"):
        Run(finished).synthesize(1, where={"colour": "red"})


def test_the_page_opens_with_a_verdict_and_a_tiny_table_is_not_called_safe(finished):
    text = " ".join(BeautifulSoup((finished / "synthetic.html").read_bytes(), "html.parser").text.split())
    assert text.index("What it is good for.") < text.index("Is it safe to share? Not yet.") < text.index("Likeness.")
    assert "Names and addresses were not looked for: make the table again" in text


def test_the_table_has_passed_the_privacy_test_that_copies_fail(finished):
    for way in ("by words", "by meaning"):
        found = Run(finished).metrics["synthetic"]["nearer_to_training"][way]
        assert found["plain copies"]["value"] == 1 and (found["synthetic"]["value"] or 0) <= 0.55


def test_no_job_costs_the_writer_or_an_edit(finished, tmp_path):
    copy = shutil.copytree(finished, tmp_path / "run")
    Run(copy).remove("fluent")
    (copy / "synthetic.csv").write_text(edited := (copy / "synthetic.csv").read_text() + "Typed by hand.\n")
    status, _, err = reviewlm("synthetic", "--out", copy)
    assert (status, stages_run(err)) == (0, []) and (copy / "synthetic.csv").read_text() == edited, err
    status, _, err = reviewlm("segments", "--out", copy, "--set", "clusters=2")
    assert status == 0 and "the trained synthetic writer" in err and not (copy / "synthetic.csv").exists(), err
    assert reviewlm("restore", copy)[0] == 0 and (copy / "synthetic.csv").read_text() == edited
    assert len(Run(copy).synthesize(2)) == 2


def test_a_new_name_trains_and_writes_nothing_and_after_a_kill_only_the_rest_is_written(finished, tmp_path):
    def cached():
        return {path: path.stat().st_mtime_ns for path in (copy / "cache").glob("[ek][pe]*/**/*.safetensors")}

    copy, table = shutil.copytree(finished, tmp_path / "run"), pd.read_csv(finished / "synthetic.csv")
    Run(copy).rename({0: "mine"})
    before = cached()
    status, _, err = reviewlm("synthetic", "--out", copy)
    again = pd.read_csv(copy / "synthetic.csv")
    assert status == 0 and "training" not in err and cached().keys() == before.keys(), err
    assert again["text"].equals(table["text"]) and set(again.query("cluster == 0")["cluster_name"]) == {"mine"}
    *earlier, last = sorted((path for path in before if path.parent.name == "kept"), key=before.get)
    for path in (last, copy / "stages/11_synthetic_data.json"):
        path.unlink()
    assert reviewlm("synthetic", "--out", copy)[0] == 0 and pd.read_csv(copy / "synthetic.csv").equals(again)
    assert last.exists() and all(cached()[path] == before[path] for path in earlier)


def test_synthesize_names_what_is_missing(finished, tmp_path):
    with pytest.raises(InputError, match="Cannot write 0 rows"):
        Run(finished).synthesize(0)
    (shutil.copytree(finished, tmp_path / "run") / "stages/11_synthetic_data.json").unlink()
    assert "reviewlm synthetic --out" in reviewlm("synthesize", tmp_path / "run", "-n", 1)[2]
