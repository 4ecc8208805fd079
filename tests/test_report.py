"""The whole product on toy reviews: papermill, the page, the commands and `Run`."""

import contextlib
import importlib.util
import io
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import nbformat
import numpy as np
import pandas as pd
import pytest
from browsers import PROGRAMS, SCREEN, check_layout, laid_out
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from test_exports import EXPORTS

from reviewlm import InputError, Run, build_segments, build_synthetic
from reviewlm.cli import main
from reviewlm.report import pipeline
from reviewlm.report.notebooks import NOTEBOOKS, PACKAGE
from reviewlm.run import manifest

pytestmark = pytest.mark.slow

SETTINGS = ["clusters=3", "models=wide,narrow", "wide_size=32", "narrow_size=16", "epochs=12", "batch_size=16"]
SETTINGS += ["epoch_samples=3", "test_samples=20", "fluency_model=", "device=cpu"]
SETTINGS += ["comparison_samples=6", "tuning_steps=2", "name_model="]
COMPARISONS = ["04_evaluation", "05_thesis_tables", "06_decoding", "08_exposure_bias"]
MARKUP = "<script>alert(1)</script> $x$ {{ 7 }}"


def reviewlm(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = main([str(argument) for argument in arguments])
    return status, out.getvalue(), err.getvalue()


def report(data, out, *changes, command="report"):
    return reviewlm(command, "--data", data, "--out", out, "--set", *SETTINGS, *changes)


def stages_run(log):
    return re.findall(r"^\[\d/\d\] ([\w-]+)$", log, re.MULTILINE)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def data(toy_reviews, tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "shop's <b>reviews.csv"
    reviews = toy_reviews.assign(author="private-name")
    reviews.loc[0, "text"] += " " + MARKUP
    reviews.to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def finished(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "my {run}"
    status, _, err = report(data, folder)
    assert status == 0 and "Exposure bias" not in (folder / "report.html").read_text(encoding="utf-8"), err
    status, out, err = reviewlm("studies", "--out", folder, "--set", "models=wide,narrow")
    assert (status, out, stages_run(err)) == (0, f"{folder / 'report.html'}\n", COMPARISONS[2:]), err
    return folder


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


def test_the_clusters_are_the_topics_and_the_models_obey(finished):
    run = Run(finished)
    assert run.reviews.groupby("cluster")["topic"].nunique().tolist() == [1, 1, 1]
    assert list(run.reviews) == ["text", "topic", "author", "split", "original_text", "cluster"]
    assert run.models == ["wide", "narrow"]
    for metrics in run.metrics["models"].values():
        assert metrics["cluster_accuracy"] > 0.8 and 1 < metrics["test_perplexity"] < 5
        assert metrics["novelty"] < 0.7, "the toy language is so small that most of it is in the training split"


def test_a_reopened_run_assigns_the_same_clusters_and_writes_the_same_reviews(copy):
    shutil.rmtree(copy / "cache")
    run = Run(copy, device="cpu")
    assert run.assign(run.reviews["text"].str.upper()) == run.reviews["cluster"].tolist()
    for name in run.models:
        saved = run.samples(name)
        assert run.generator(name, cleaned=True).generate("all", 20)["text"].tolist() == saved["text"].tolist()
        assert run.assign(saved["text"]) == saved["assigned"].tolist()


def test_the_page_holds_the_whole_chapter_and_loads_nothing(finished):
    html = (finished / "report.html").read_text(encoding="utf-8")
    page = BeautifulSoup(html, "html.parser")
    numbered = {found for caption in page.select(".caption") for found in re.findall(r"^\w+ 4\.\d", caption.text)}
    assert numbered == {f"Figure 4.{n}" for n in range(1, 6)} | {f"Table 4.{n}" for n in range(1, 5)}
    assert [tag.text for tag in page.select(".formula + .tag")] == [f"(4.{n})" for n in range(1, 8)]
    assert [h.text for h in page("h2")][:2] == ["Findings", "The working"]
    assert "detector AUC" in page.select(".findings table")[1].text
    assert f"{Run(finished).metrics['models']['wide']['cluster_accuracy']:.0%} of" in page.select_one(".summary").text
    assert [cell["data-short"] for cell in page.select_one(".findings tbody tr").select("td:last-child")] == ["hit"]
    assert any(code.text.startswith("def lstm_cell") for code in page.select(".chapter > .code"))
    assert "Training wide." in page.text and "Training narrow." in page.text
    assert "The chapter reports 41% and 24%" in page.select_one(".result").text
    assert all(table.find_previous("p")["class"] == ["caption"] for table in page.select(".chapter div > table"))
    assert all(tag.get("src", tag.get("href")).startswith(("data:", "#")) for tag in page.select("[src], [href]"))
    assert MARKUP in page.text and not page.select("script, b, details[open]")
    assert "private-name" not in html


@pytest.mark.parametrize("browser", PROGRAMS)
def test_a_phone_shows_the_result_first_and_the_working_is_folded_but_printed(finished, browser):
    check_layout(views := laid_out(finished / "report.html", browser))
    assert "The chapter reports 41%" in views["phone"]["first"][0] and views["phone"]["folded"] < 8 * SCREEN
    assert views["print"]["folded"] > 0.9 * views["print"]["unfolded"]


@pytest.mark.parametrize("browser", PROGRAMS)
def test_the_sample_report_with_every_study_fits_each_view(browser):
    check_layout(laid_out(Path(__file__).parents[1] / "reports/example-rerun/report.html", browser))


def test_every_figure_and_table_is_saved_twice(finished):
    page = BeautifulSoup((finished / "report.html").read_bytes(), "html.parser")
    for kind, first, second, count in [
        ("figures", ".png", ".pdf", len(page("img"))),
        ("tables", ".csv", ".tex", len(page.select(".chapter .caption + table"))),
    ]:
        saved = list((finished / kind).glob(f"*{first}"))
        assert len(saved) == count and all(path.with_suffix(second).stat().st_size for path in saved)


def test_the_verdict_on_loss_rests_on_the_models_perplexities(finished):
    metrics = Run(finished).metrics
    wide, narrow = (np.log(metrics["models"][name]["test_perplexity"]) for name in ("wide", "narrow"))
    claims = metrics["chapter"]["claims"]
    assert claims["size_loss"]["value"] == pytest.approx(wide - narrow, abs=1e-4)
    assert claims["size_loss"]["high"] < 0 and "initial_state" not in claims


def test_a_verdict_waits_until_patience_has_let_the_models_converge(data, copy):
    def claim(*changes):
        assert report(data, copy, *changes)[0] == 0
        return Run(copy).metrics["chapter"]["claims"]["size_loss"]

    early = claim("epochs=2")
    assert (early["verdict"], early["reason"]) == ("cannot tell", "wide and narrow have not converged")
    page = (copy / "report.html").read_text(encoding="utf-8")
    assert early["reason"] in page and "or give a patience" in page and "Give it more reviews" not in page
    assert claim("epochs=200", "patience=3")["reason"] == ""


def test_further_seeds_give_other_models_and_a_finding_on_peepholes(data, copy):
    assert report(data, copy, "models=narrow,narrow-zero", "training_seeds=2")[0] == 0
    run = Run(copy)
    seeds = pd.DataFrame(run.metrics["chapter"]["seeds"]).set_index(["model", "seed"])
    assert len(seeds) == seeds["perplexity"].nunique() == 6
    assert seeds["perplexity"]["narrow", 0] == pytest.approx(run.metrics["models"]["narrow"]["test_perplexity"], 1e-4)
    gain = seeds["perplexity"]["narrow"] - seeds["perplexity"]["narrow, without peepholes"]
    assert run.metrics["chapter"]["peepholes"]["perplexity"]["value"] == pytest.approx(gain.mean())
    page = BeautifulSoup((copy / "report.html").read_bytes(), "html.parser")
    shown = [row("td")[2].text for row in page.find("th", string="converged").find_parent("table").select("tbody tr")]
    assert shown == seeds["converged"].map({True: "yes", False: "no"}).tolist() and not seeds["converged"].all()
    assert "Peepholes. We cannot tell" in page.text


def test_a_second_report_runs_nothing(data, copy):
    status, _, log = report(data, copy)
    assert (status, stages_run(log), log.count("up to date")) == (0, [], 8)


def test_an_edited_notebook_runs_alone_and_a_failure_is_named(data, copy, tmp_path):
    mine = tmp_path / "mine"
    assert "Copied 12 notebooks" in reviewlm("init", mine)[1]
    notebook = nbformat.read(path := mine / "01_data_prep.ipynb", 4)
    notebook.cells[0].source += "\n\nA new remark."
    nbformat.write(notebook, path)
    assert "left 12 as they were" in reviewlm("init", mine)[1]
    status, _, log = report(data, copy, "--notebooks", mine)
    assert (status, stages_run(log)) == (0, [])
    assert "A new remark." in (copy / "report.html").read_text(encoding="utf-8")
    notebook.cells[-2].source += "\nprint(1)"
    nbformat.write(notebook, path)
    assert stages_run(report(data, copy, "--notebooks", mine)[2]) == ["01_data_prep"]

    before = contents(copy)
    notebook.cells.insert(3, new_code_cell("1 / 0"))
    nbformat.write(notebook, path)
    status, _, log = report(data, copy, "--notebooks", mine)
    assert status == 1 and re.search(r"01_data_prep failed in cell \[\d\] with ZeroDivisionError", log)
    after = contents(copy)
    assert b"ZeroDivisionError" in after.pop(copy / "notebooks/01_data_prep.failed.ipynb") and after == before


def test_a_new_notebook_and_one_row_add_a_stage_to_the_report(copy, tmp_path):
    clone = tmp_path / "clone"
    shutil.copytree(PACKAGE, clone / "reviewlm")
    shutil.copytree(NOTEBOOKS, clone / "notebooks")
    code = """from reviewlm import lab
stage = lab.Stage("12_lengths", globals())
lengths = stage.run.reviews["text"].str.len()
stage.table(lengths.describe().to_frame("letters"), "letters", "The lengths of the reviews.")
stage.finish(metrics={"longest": lengths.max()})"""
    cells = [new_markdown_cell("# Lengths"), new_code_cell("out = ''\nseed = 0", metadata={"tags": ["parameters"]})]
    nbformat.write(new_notebook(cells=[*cells, new_code_cell(code)]), clone / "notebooks/12_lengths.ipynb")
    table = clone / "reviewlm/run/stages.py"
    table.write_text(table.read_text().replace("\n]\n", '\n    StageSpec("12_lengths"),\n]\n'))

    command = [sys.executable, "-m", "reviewlm", "report", "--out", copy]
    environment = os.environ | {"PYTHONPATH": str(clone)}
    result = subprocess.run(command, cwd=clone, env=environment, capture_output=True, text=True, check=False)
    assert (result.returncode, stages_run(result.stderr)) == (0, ["12_lengths"]), result.stderr
    assert "The lengths of the reviews." in (copy / "report.html").read_text(encoding="utf-8")
    assert Run(copy).metrics["longest"] == Run(copy).reviews["text"].str.len().max()


@pytest.mark.parametrize("version", [1, 2])
def test_a_run_of_an_old_format_takes_a_job_and_then_a_report(data, tmp_path, version):
    folder = shutil.copytree(Path(__file__).parent / f"runs/format-{version}", tmp_path / "run")
    models = contents(folder / "models")
    assert "segments" in build_segments(out=folder, name_model="").metrics and contents(folder / "models") == models
    status, _, log = report(data, folder, "models=narrow", "epochs=1")
    assert status == 0 and Run(folder).models == ["narrow"] and (folder / "report.html").exists(), log
    manifest.restore(folder)
    assert contents(folder / "models") == models


def test_build_synthetic_gives_the_run_with_its_table(data, copy, tiny_backbone):
    small = {"synthetic_rows": 20, "synthetic_words": 10, "detector_model": ""}
    run = build_synthetic(data, out=copy, backbone=str(tiny_backbone), **small)
    assert run.models == ["wide", "narrow"] and "synthetic" in run.metrics and (copy / "synthetic.html").exists()


def test_renamed_data_is_up_to_date(data, copy, tmp_path):
    status, _, log = report(moved := shutil.copy(data, tmp_path / "may.csv"), copy)
    assert (status, stages_run(log)) == (0, []) and Run(copy).settings["data"] == [str(moved)]


def test_the_command_that_a_damaged_run_names_mends_it(copy):
    before = Run(copy).settings
    (copy / "settings.json").unlink()
    command = re.search("`reviewlm (.*)`", reviewlm("generate", copy)[2])[1]
    status, _, log = reviewlm(*shlex.split(command))
    assert (status, stages_run(log), Run(copy).settings) == (0, [], before)


@pytest.mark.parametrize("fate", ["deleted", "changed"])
def test_a_report_without_data_never_replaces_the_runs_own(data, copy, tmp_path, fate):
    report(moved := shutil.copy(data, tmp_path / "may.csv"), copy)
    moved.unlink() if fate == "deleted" else moved.write_text("text\n" + "\n".join(map(str, range(99))))
    status, _, log = reviewlm("report", "--out", copy)
    assert (status, stages_run(log)) == (0, []) and "keeps its reviews" in log
    assert "Of 300 rows" in (copy / "report.html").read_text(encoding="utf-8")
    status, _, log = reviewlm("report", "--out", copy, "--preset", "quick")
    assert status == 2 and "Name it with --data" in log and Run(copy).models == ["wide", "narrow"]


def test_a_new_size_retrains_one_model_and_new_prose_reaches_the_other_before_a_page_shows_it(data, copy, tmp_path):
    reviewlm("init", mine := tmp_path / "mine")
    notebook = nbformat.read(path := mine / "03_training.ipynb", 4)
    notebook.cells.insert(1, new_markdown_cell("A new remark."))
    nbformat.write(notebook, path)
    status, _, log = report(data, copy, "wide_size=8", "--notebooks", mine)
    assert (status, stages_run(log)) == (0, ["03_training-wide", *COMPARISONS]), log
    assert [Run(copy).settings[key] for key in ("wide_size", "narrow_size")] == [8, 16]
    assert (copy / "report.html").read_text(encoding="utf-8").count("A new remark.") == 1


@pytest.mark.parametrize(("threads", "changes"), [(1, ["clusters=2", "models=narrow"]), (2, [])])
def test_discarded_models_are_named_and_one_command_brings_them_back(data, copy, monkeypatch, threads, changes):
    monkeypatch.setenv("OMP_NUM_THREADS", str(threads))
    before = {path: content for path, content in contents(copy).items() if "cache" not in path.parts}
    status, _, log = report(data, copy, *changes, "epochs=1")
    assert status == 0 and "Discarding the trained" in log and len(Run(copy).clusters) == (2 if changes else 3)
    assert reviewlm(*shlex.split(re.search("`reviewlm (.*)`", log)[1]))[0] == 0
    assert before.items() <= contents(copy).items() and stages_run(report(data, copy)[2]) == []
    assert reviewlm("restore", copy)[0] == 0 and Run(copy).settings["epochs"] == 1


def test_a_model_that_is_left_out_goes_only_if_it_was_trained_with_other_settings(data, copy, monkeypatch):
    monkeypatch.setattr(pipeline, "check_input", lambda *_, **__: None)
    monkeypatch.setattr(pipeline, "_run", Mock(side_effect=KeyboardInterrupt))
    for change, models in [("narrow_size=8", ["wide", "narrow"]), ("wide_size=8", ["narrow"])]:
        assert report(data, copy, "models=narrow", change)[0] == 130 and Run(copy).models == models


def test_a_script_without_spaces_is_met_before_any_work(tmp_path):
    status, _, err = reviewlm("report", "--data", EXPORTS / "chinese_280.csv", "--out", tmp_path / "run")
    assert (status, err.count("\n")) == (2, 1) and "tokenizer=characters" in err and not (tmp_path / "run").exists()


def test_a_smaller_set_of_models_reruns_only_the_comparison(data, copy):
    status, _, log = report(data, copy, "models=narrow")
    assert (status, stages_run(log)) == (0, COMPARISONS)
    assert pd.read_csv(copy / "tables/results.csv")["written by"].tolist() == ["narrow", "real"]
    assert Run(copy).models == ["wide", "narrow"]


def test_a_model_trained_on_the_cluster_reward_is_labelled_wherever_its_accuracy_stands(data, copy):
    status, _, log = report(data, copy, "reward=cluster", "tuning_seeds=2")
    assert (status, stages_run(log)) == (0, ["08_exposure_bias"])
    remedies = Run(copy).metrics["exposure_bias"]["remedies"]
    for names in (remedies, pd.read_csv(copy / "tables/remedies-realism.csv")["model"]):
        labelled = [name for name in names if name.startswith("M") or "reward" in name]
        assert labelled == ["MRT, trained on the cluster reward", "MIXER, trained on the cluster reward"]
    assert len(remedies["untouched"]["reward_by_seed"]) == 2 and remedies["untouched"]["reward"] > 0.7


def test_a_wrong_call_in_python_names_its_cause(finished):
    assert Run(finished).assign(["fine", None])[1] is None
    with pytest.raises(InputError, match="Cannot use None"):
        Run(finished).generator().score(["fine", None])
    for call in (Run(finished).assign, Run(finished).generator().score):
        with pytest.raises(InputError, match="Cannot use a dict"):
            call({"first": "The soup was salty."})
        with pytest.raises(InputError, match="more than 1,000,000 characters"):
            call("a" * 5_000_000)
        assert len(call("The soup \ud83d was salty.")) == 1
    with pytest.raises(InputError, match="list of clusters is empty"):
        Run(finished).generator().generate([])


def test_under_torchrun_the_notebooks_pick_up_what_the_processes_made(data, copy, torchrun):
    shutil.rmtree(copy / "cache")
    for stage in ("02_clustering", "03_training-narrow"):
        (copy / manifest.notebook_name(stage)).unlink()
    clusters, vectors = Run(copy).reviews["cluster"], copy.parent / "vectors.txt"
    vectors.write_text("soup 1 0 0 0 0 0 0 0\ndrum 0 1 0 0 0 0 0 0\n")
    with_vectors = [f"vectors={vectors}"] if importlib.util.find_spec("gensim") else []
    command = [
        *torchrun,
        "-m",
        "reviewlm",
        "report",
        "--data",
        data,
        "--out",
        copy,
        "--set",
        *SETTINGS,
        "models=narrow",
        *with_vectors,
    ]
    result = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)
    assert (result.returncode, result.stdout) == (0, f"{copy / 'report.html'}\n"), result.stderr
    assert set(re.findall(r"(\w[\w -]+?) +\d+% \|", result.stderr)) == {
        "embedding in 2 processes",
        "training in 2 processes",
        "writing",
        "measuring",
        "decoding",
        "fine-tuning",
    }
    assert Run(copy).reviews["cluster"].equals(clusters) and not list(copy.glob("cache/epochs/*"))
    assert Run(copy).metrics["models"]["narrow"]["cluster_accuracy"] > 0.8
    assert Run(copy).generator("narrow").model.saved()[0]["sizes"]["vector_size"] == 8 * len(with_vectors)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("data=missing.csv", "no file missing.csv"),
        ("text_column=opinion", "no column 'opinion'"),
        ("max_reviews=4", "fewer than the 3 clusters"),
        ("colour=red", "no setting 'colour'"),
        ("epochs", "key=value.*key='value with spaces'"),
        ("embedder={empty}", "Cannot load embedder"),
        ("fluency_model={empty}", "Cannot load fluency_model"),
        ("models=fluent backbone={empty}", "Cannot load backbone"),
        ("vectors=missing.txt", "needs gensim|no file missing.txt"),
        ("device=cuda:99", "no device cuda:99"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_the_run_untouched(data, copy, tmp_path, change, cause):
    (empty := tmp_path / "empty").mkdir()
    before = contents(copy)
    for out in [copy] if "{empty}" in change else [copy, tmp_path / "new"]:  # loading a model takes a while
        status, _, err = reviewlm(
            "report", "--out", out, "--set", f"data={data}", *SETTINGS, *change.format(empty=empty).split()
        )
        assert status == 2 and re.search(cause, err) and err.count("\n") == 1, err
    assert contents(copy) == before and not (tmp_path / "new").exists()


def test_generate_gives_the_same_reviews_in_every_format(finished):
    name = Run(finished).clusters["name"][1]
    command = ["generate", finished, "--model", "narrow", "--cluster", name, "-n", 4, "--seed", 7, "--format"]
    expected = Run(finished).generator("narrow").generate(cluster=1, n=4, seed=7)
    assert reviewlm(*command, "text")[1].splitlines() == expected["text"].tolist()
    assert [json.loads(line) for line in reviewlm(*command, "jsonl")[1].splitlines()] == expected.to_dict("records")
    assert pd.read_csv(io.StringIO(reviewlm(*command, "csv")[1])).to_dict() == expected.to_dict()


def test_the_commands_pass_every_option_on(finished):
    def lines(*arguments):
        return [json.loads(line) for line in reviewlm(*arguments)[1].splitlines()]

    generator, common = Run(finished).generator(), {"prefix": "The Zorblax", "no_repeat": 2, "max_words": 3}
    for options in [
        {"decoder": "variable-beam", "beam_width": 9, "beam_threshold": 0.5, "length_penalty": 1.0},
        {"top_k": 20, "top_p": 0.99, "temperature": 3.0, "seed": 5},
    ]:
        flags = [f"--{key.replace('_', '-')}={value}" for key, value in (common | options).items()]
        expected = generator.generate(**common, **options).to_dict("records")
        assert lines("generate", finished, "--format=jsonl", *flags) == expected
    assert "found 3 of the 6" in reviewlm("generate", finished, "--decoder=greedy", "-n", 2)[2]

    texts = ["The soup was very salty.", "My drum was too loud."]
    assert [line["cluster"] for line in lines("score", finished, *texts)] == Run(finished).assign(texts)
    expected = generator.score(texts, 1, by_word=True).to_dict("records")
    assert lines("score", finished, "--cluster", 1, "--by-word", *texts) == expected


def test_the_lecture_and_a_report_never_share_a_folder(copy):
    before = contents(copy)
    status, _, err = reviewlm("lecture", "--out", copy)
    assert status == 2 and "holds a report" in err and contents(copy) == before


@pytest.mark.parametrize("wrong", [["--model", "narrow-zero"], ["--cluster", "3"], ["-n", "x"], ["--colour"]])
def test_a_wrong_generate_gets_one_line(finished, wrong):
    status, out, err = reviewlm("generate", finished, *wrong)
    assert (status, out, err.count("\n")) == (2, "", 1) and wrong[-1] in err


def test_read_prints_reviews_and_counts_without_loading_torch(tmp_path):
    (path := tmp_path / "reviews.csv").write_text("id,Review\n1,One. Two. Three.\n2,\n3,Fine\n")
    script = "import sys, reviewlm.cli; reviewlm.cli.main(sys.argv[1:]); assert 'torch' not in sys.modules"
    result = subprocess.run([sys.executable, "-c", script, "read", path], capture_output=True, text=True, check=True)
    assert result.stdout == "one . two .\nfine\n"
    assert "column 'Review'" in result.stderr and "2 reviews kept; 1 without text" in result.stderr


def test_the_command_tells_its_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert re.fullmatch(r"reviewlm \d+(\.\d+)+\n", capsys.readouterr().out)
