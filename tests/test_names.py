"""The names that a user typed outlive new clusters, or can be brought back."""

import shutil

import pytest
from test_saved_runs import SAVED

from reviewlm import InputError, Run
from reviewlm.report.stage import Stage
from reviewlm.run import formats, manifest
from reviewlm.settings import from_preset


@pytest.fixture
def run(tmp_path):
    """It has no model, so its names alone are worth keeping."""
    folder = shutil.copytree(SAVED, tmp_path / "run")
    for name in Run(folder).models:
        manifest.discard(folder, f"03_training-{name}")
    for copy in manifest.copies(folder):
        shutil.rmtree(folder / copy)
    (run := Run(folder)).rename({0: "first", 2: "third"})
    return run


def cluster_again(run, clusters, *, new_data=False):
    """As notebook 02 does, where `clusters` gives each review's new cluster from the old ones."""
    reviews, clustering = run.reviews[int(new_data) :], run.judge
    reviews = reviews.assign(cluster=clusters(reviews["cluster"]))
    table = reviews.groupby("cluster").size().rename("size").reset_index()
    table["keywords"] = reviews.groupby("cluster")["text"].first().to_numpy()
    table["name"] = "found " + table["cluster"].astype(str)
    if new_data:
        manifest.discard(run.path, "02_clustering")
    stage = Stage("02_clustering", from_preset("quick", {}).model_dump() | {"out": run.path})
    shown = stage.named(table, reviews)["name"].tolist()
    manifest.commit(run.path, stage.name, manifest.Record({}), formats.cluster_files(reviews, table, clustering), {})
    assert run.clusters["name"].tolist() == shown
    return shown


@pytest.mark.parametrize("new_data", [False, True])
def test_a_name_follows_its_reviews_into_new_clusters(run, new_data, capsys):
    assert cluster_again(run, lambda old: (old + 1) % 3, new_data=new_data) == ["third", "first", "found 2"]
    assert cluster_again(run, lambda old: 2 - old, new_data=new_data) == ["found 0", "first", "third"]
    assert "No new cluster" not in capsys.readouterr().err


def test_the_newest_name_holds_when_old_clusters_come_back(run):
    cluster_again(run, lambda old: old)
    run.rename({0: "older"})
    cluster_again(run, lambda old: old.where(old.index > 5, 1))
    run.rename({"older": "newer", 1: "second"})
    assert cluster_again(run, lambda old: Run(SAVED).reviews["cluster"][old.index])[:2] == ["newer", "second"]
    run.rename({0: "newest"})
    assert run.clusters["name"][0] == "newest" and Run(run.path / "discarded").clusters["name"][0] == "newer"


def test_a_name_without_an_heir_is_announced_and_restored(run, capsys):
    before = run.clusters["name"].tolist()
    assert "first" not in cluster_again(run, lambda old: old.where(old > 0, 3 * (old.index % 3 > 0) + old.index % 3))
    assert "the one that you named 'first'." in capsys.readouterr().err
    manifest.restore(run.path)
    assert run.clusters["name"].tolist() == before


def test_an_open_run_follows_its_folder_and_an_old_generator_gives_no_verdict(tmp_path):
    run = Run(shutil.copytree(SAVED, tmp_path / "run"))
    generator, _ = run.generator(), run.clusters
    Run(run.path).rename({1: "second"})
    assert run.clusters["name"][1] == "second"
    cluster_again(run, lambda old: old % 2)
    assert len(run.clusters) == 2 and "models" not in run.metrics
    with pytest.raises(InputError, match="other clusters than steered learnt"):
        generator.generate(0, 1, verify=True)
