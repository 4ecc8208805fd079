"""A report of `steered` alone, conditioned on a column, and what a data scientist does with it."""

import contextlib
import io
import json
import re
import shutil

import nbformat
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from conftest import algorithms
from test_report import report, reviewlm, stages_run

from reviewlm import InputError, Run
from reviewlm.report.kernel import Kernel
from reviewlm.report.notebooks import NOTEBOOKS

pytestmark = pytest.mark.slow

CHANGES = ["models=steered", "steered_size=24", "condition=stars", "sampling_seeds=2"]
NAMES = ["stars=1", "stars=3", "stars=5"]


@pytest.fixture(scope="module")
def data(toy_reviews, tmp_path_factory):
    stars = toy_reviews["topic"].map({0: "5", 1: "1", 2: "3"}).mask(toy_reviews.index < 7, "")
    toy_reviews[["text"]].assign(Stars=stars).to_csv(path := tmp_path_factory.mktemp("data") / "r.csv", index=False)
    return path


@pytest.fixture(scope="module")
def finished(data, tmp_path_factory):
    status, _, err = report(data, folder := tmp_path_factory.mktemp("runs") / "stars", *CHANGES, command="studies")
    assert status == 0, err
    return folder


def test_the_values_are_the_clusters_and_the_judge_is_measured(finished):
    run = Run(finished)
    assert run.clusters["name"].tolist() == NAMES and run.assign(["A salty soup!", "The loud drum"]) == [2, 0]
    assert run.assign(["soup", "?!"]) == [2, None]
    assert run.metrics["corpus"]["dropped"] == {"without a value for stars": 7}
    assert (
        run.metrics["clustering"]["judge_accuracy"] == 1 and run.metrics["models"]["steered"]["cluster_accuracy"] > 0.9
    )
    assert list(run.metrics["steering"]["results"]) == ["steered", "steered, seed 1", "real"]
    findings = BeautifulSoup((finished / "report.html").read_bytes(), "html.parser").select_one(".findings").text
    assert "by the values of a column" in (finished / "report.html").read_text(encoding="utf-8")
    assert "the model steered writes" in findings and not {"wide", "narrow", "fluent"} & set(
        re.findall(r"\w+", findings)
    )
    assert "The judge is right about 100%" in findings and "A second judge accepts" in findings


def test_real_reviews_are_judged_like_generated_ones(finished, tmp_path):
    copy = shutil.copytree(finished, tmp_path / "copy")
    notebook = nbformat.read(NOTEBOOKS / "05_thesis_tables.ipynb", 4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"][:3]
    wrong_judge = "type(clustering).assign = lambda _, texts: [1] * len(texts)"
    show = "print(*side_by_side(0).query('`written by` == \"real\"')['in the cluster?'], sep=';', end='')"
    notebook.cells = [*cells, nbformat.v4.new_code_cell(f"{wrong_judge}\n{show}")]
    with contextlib.closing(Kernel()) as kernel:
        shown = kernel.run_notebook(notebook, {"out": str(copy)}).result().cells[-1].outputs
    assert "".join(output.text for output in shown).split(";") == ["no: stars=3"] * 4


@pytest.mark.parametrize(("data", "expected"), [(["amazon"], True), (["amazon:Books"], False), (["movies"], False)])
def test_the_chapters_corpus_is_known_by_its_name(data, expected):
    assert algorithms("05_thesis_tables").is_its_corpus(data) == expected


def test_the_saved_guidance_writes_the_measured_reviews_again(finished):
    measured = Run(finished).samples("steered")["text"]
    assert Run(finished).generator(cleaned=True).generate("all", 20)["text"].equals(measured)
    assert Run(finished).generator().generate("all", 20)["text"].str.fullmatch(r"[A-Z].*[^ ]\.?").all()


def test_the_command_filters_marks_and_reports(finished):
    _, out, err = reviewlm("generate", finished, "--cluster=stars=1", "-n", 6, "--novel", "--verify", "--format=csv")
    written, run = pd.read_csv(io.StringIO(out)), Run(finished)
    assert written["synthetic"].all() and set(written["model"]) == {"steered"} and " drawn, " in err
    cleaned = written["text"].str.lower().str.replace(".", " .")
    assert cleaned.nunique() == 6 and not cleaned.isin(run.reviews["text"]).any() and run.assign(cleaned) == [0] * 6
    assert "give stars=1" in reviewlm("generate", finished, "--cluster", 1)[2]
    assert "give stars=1" in reviewlm("score", finished, "soup", "--cluster", 1)[2]
    assert reviewlm("generate", finished, "--cluster", 0, "--cluster", 2, "-n", 1)[1].count("\n") == 2


def test_a_new_name_is_saved_and_reaches_the_report_and_the_saved_model_stays(data, finished, tmp_path):
    copy = shutil.copytree(finished, tmp_path / "copy")
    assert reviewlm("rename", copy, "stars=1", "<b>Angry</b>")[0] == 0
    row = json.loads(reviewlm("generate", copy, "--cluster", "<b>angry</b>", "-n", 1, "--format", "jsonl")[1])
    assert (row["cluster"], row["cluster_name"]) == (0, "<b>Angry</b>")
    with pytest.raises(InputError, match="Two clusters"):
        Run(copy).rename({1: "stars=5"})
    ran = stages_run(report(data, copy, *CHANGES)[2])
    assert "02_clustering" in ran and "03_training-steered" not in ran
    page = BeautifulSoup((copy / "report.html").read_bytes(), "html.parser")
    assert "<b>Angry</b>" in page.select_one(".findings").text and not page.select("b")


def test_the_playground_answers_its_controls(finished):
    cells = [c for c in nbformat.read(NOTEBOOKS / "playground.ipynb", 4).cells if c.cell_type == "code"]
    names = {"reports": finished.parent, "n": 3}
    exec("\n".join(cell.source for cell in cells[1:]), names)

    def shown():
        return [cell.text for cell in BeautifulSoup(names["result"].value, "html.parser").select("td:first-child, p")]

    generator = Run(finished).generator()
    assert shown() == generator.generate(0, 3)["text"].tolist()
    names["cluster"].value, names["prefix"].value = 2, "<i>My"
    names["guidance"].value, names["temperature"].value = 4, 1.5
    names["again"].click()
    assert shown() == generator.generate(2, 3, prefix="<i>My", guidance=4, temperature=1.5, seed=1)["text"].tolist()
    names["decoder"].value = "greedy"
    assert len(shown()) == 1 and all(names[control].disabled for control in ("temperature", "seed", "again"))
    names["prefix"].value = "?!"
    assert "no word in" in shown()[0]
