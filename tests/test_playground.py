"""The playground's own code, open on a run that changes under it."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import nbformat
import pytest
from bs4 import BeautifulSoup

from reviewlm import Run
from reviewlm.report.notebooks import NOTEBOOKS
from reviewlm.run import manifest
from reviewlm.writer.generator import Generator

SAVED = Path(__file__).parent / "runs"  # clusters 1 and 2 are music and food in format 1, and clothes and food in 2


def copy_without_fluent(name, target):
    shutil.rmtree(target, ignore_errors=True)
    return shutil.copytree(SAVED / name, target, ignore=shutil.ignore_patterns("*fluent*"))


@pytest.fixture
def folder(tmp_path):
    return copy_without_fluent("format-2", tmp_path / "mine")


@pytest.fixture
def play(folder):
    cells = [cell for cell in nbformat.read(NOTEBOOKS / "playground.ipynb", 4).cells if cell.cell_type == "code"]
    exec("\n".join(cell.source for cell in cells[1:]), names := {"reports": folder.parent, "n": 6})
    return SimpleNamespace(**names)


def rows(html):
    return [[cell.text for cell in row.select("td")] for row in BeautifulSoup(html, "html.parser").select("tbody tr")]


def assert_shows_what_the_folder_holds(play):
    """Beside a run that is opened afresh."""
    run, asked = Run(play.run.value), play.cluster.value
    texts = run.generator(play.model.value).generate(asked, 6, seed=play.seed.value)["text"]
    names = run.clusters["name"].tolist()
    verdicts = ["✓ yes" if landed == asked else f"✗ no: {names[landed]}" for landed in run.assign(texts)]
    assert rows(play.result.value) == [list(row) for row in zip(texts, verdicts, strict=True)]
    assert [label for label, _ in play.cluster.options] == names and f"“{names[asked]}”" in play.result.value
    assert [name for name, _ in play.model.options] == run.models


@pytest.mark.parametrize("model", ["steered", "narrow"], ids=["a model that was open", "one that was not"])
def test_a_rebuilt_run_brings_its_own_clusters_models_and_judge(play, folder, model):
    play.cluster.value = 1
    copy_without_fluent("format-1", folder)
    play.model.value = model
    play.again.click()
    assert (play.model.value, play.cluster.label) == (model, "drum, flute, guitar")
    assert_shows_what_the_folder_holds(play)


def test_so_does_a_restored_one_though_it_lacks_the_chosen_model(play, folder):
    play.model.value = "narrow"
    copy_without_fluent("format-2-jobs", folder / manifest.DISCARDED)
    manifest.restore(folder)
    play.again.click()
    assert (play.model.value, play.guidance.value) == ("steered", pytest.approx(1.8))
    assert_shows_what_the_folder_holds(play)


def test_a_renamed_cluster_shows_its_name_and_keeps_the_controls(play, folder):
    play.cluster.value, play.guidance.value, play.temperature.value = 2, 4, 1.5
    Run(folder).rename({2: "Food"})
    play.again.click()
    assert (play.cluster.label, play.guidance.value, play.temperature.value) == ("Food", 4, 1.5)
    assert "“Food”" in play.result.value


def test_a_run_that_changes_while_it_writes_is_asked_again(play, folder, monkeypatch):
    def rebuilding(*arguments, **options):
        monkeypatch.undo()
        copy_without_fluent("format-1", folder)
        return Generator.generate(*arguments, **options)

    monkeypatch.setattr(Generator, "generate", rebuilding)
    play.cluster.value = 1
    assert_shows_what_the_folder_holds(play)


def test_a_run_without_models_says_so_until_it_has_them_again(play, folder):
    copy_without_fluent("format-1", folder.with_name("other"))
    manifest.discard(folder, "02_clustering")
    play.again.click()
    assert play.run.value == folder and "no saved model" in play.result.value and not rows(play.result.value)
    manifest.restore(folder)
    play.again.click()
    assert_shows_what_the_folder_holds(play)


def test_a_moved_folder_is_offered_under_its_new_name(play, folder):
    moved = folder.rename(folder.with_name("moved"))
    play.again.click()
    assert "not a reviewlm run" in play.result.value
    play.run.value = moved
    assert [label for label, _ in play.run.options] == ["moved"]
    assert_shows_what_the_folder_holds(play)


def test_each_cluster_takes_its_own_guidance(play):
    assert play.guidance.value == pytest.approx(1.5)
    play.cluster.value = 1
    assert play.guidance.value == pytest.approx(1.8)
    assert_shows_what_the_folder_holds(play)
    play.guidance.value, play.temperature.value = 4, 1.5
    play.cluster.value = 2
    assert (play.guidance.value, play.temperature.value) == (pytest.approx(1.8), 1.5)


def test_old_reviews_are_gone_before_it_writes(play, monkeypatch):
    meanwhile, generate = [], Generator.generate
    monkeypatch.setattr(Generator, "generate", lambda *a, **k: meanwhile.append(play.result.value) or generate(*a, **k))
    play.cluster.value = 1
    assert [BeautifulSoup(html, "html.parser").text for html in meanwhile] == ["Writing…"]
    assert len(rows(play.result.value)) == 6


@pytest.mark.parametrize(
    ("copies", "marks"),
    [(False, [[]] * 6), ([True] + [False] * 5, [["✗ no: a copy of a real review"]] + [["✓ yes"]] * 5)],
)
def test_a_real_review_is_marked(play, monkeypatch, copies, marks):
    generate = Generator.generate
    monkeypatch.setattr(Generator, "generate", lambda *a, **k: generate(*a, **k).assign(copy=copies))
    play.again.click()
    assert [row[2:] for row in rows(play.result.value)] == marks
