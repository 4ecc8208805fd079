"""What a report that is given no data takes from its folder."""

import pytest

from reviewlm.data import sources
from reviewlm.report.own_data import keeps_saved_reviews, settings_for
from reviewlm.run import manifest
from reviewlm.settings import from_preset


def prepared(folder, data, content=b"reviews"):
    manifest.commit(folder, "01_data_prep", manifest.Record({"data": data}), {"corpus/reviews": content}, {})


def clustered(folder, data):
    prepared(folder, data)
    manifest.commit(folder, "02_clustering", manifest.Record({"clusters": 8}), {}, {})
    return folder


@pytest.mark.parametrize(
    ("data", "preset", "overrides", "named", "clusters"),
    [
        ("mine.csv", None, {"epochs": 1}, False, 8),
        ("mine.csv", "quick", {}, True, 5),
        ("movies", None, {}, True, 8),
        ("movies", None, {}, False, 20),
        ("movies", None, {"epochs": 1}, True, 20),
    ],
)
def test_which_settings_a_run_keeps(tmp_path, data, preset, overrides, named, clusters):
    settings = settings_for("report", clustered(tmp_path, [data]), preset, overrides, named=named)
    assert (settings.data, settings.clusters) == ([data], clusters)


@pytest.mark.parametrize("name", ["stages/01_data_prep.json", "stages/02_clustering.json", "settings.json"])
def test_a_deleted_record_costs_neither_data_nor_settings(tmp_path, name):
    (clustered(tmp_path, ["mine.csv"]) / name).unlink()
    settings = settings_for("report", tmp_path, None, {})
    assert (settings.data, settings.clusters) == (["mine.csv"], 8)


def test_the_same_command_after_an_interruption_has_the_same_settings(tmp_path):
    first = settings_for("report", clustered(tmp_path, ["mine.csv"]), None, {"max_reviews": 50})
    manifest.note_request(tmp_path, first.model_dump())
    prepared(tmp_path, ["mine.csv"], b"fewer reviews")
    assert (
        not manifest.has(tmp_path, "02_clustering")
        and settings_for("report", tmp_path, None, {"max_reviews": 50}) == first
    )


@pytest.mark.parametrize(
    ("saved", "given", "epochs"),
    [
        ({"epochs": 7}, {"patience": "3"}, 1_000),
        ({"epochs": 7}, {"patience": "3", "epochs": 9}, 9),
        ({"epochs": 7}, {"patience": "0"}, 7),
        ({"patience": 3}, {"patience": "0"}, 5),
        ({"patience": 3, "epochs": 50}, {"patience": "5"}, 50),
    ],
)
def test_a_runs_epochs_do_not_outlast_switching_patience_on_or_off(tmp_path, saved, given, epochs):
    prepared(tmp_path, ["mine.csv"])
    manifest.note_request(tmp_path, from_preset("standard", {"data": "mine.csv", **saved}).model_dump())
    assert settings_for("report", tmp_path, None, given).epochs == epochs


def test_a_folder_that_was_emptied_counts_as_gone(tmp_path):
    (data := tmp_path / "data").mkdir()
    (data / "r.txt").write_text("Good.")
    record = manifest.Record({"data": [str(data)]}, inputs={str(data): sources.checksum(str(data))}, recipe="any")
    manifest.commit(run := tmp_path / "run", "01_data_prep", record, {}, {})
    assert not keeps_saved_reviews(run, settings := from_preset("quick", {"data": data}))
    (data / "r.txt").unlink()
    assert keeps_saved_reviews(run, settings)


def test_a_job_keeps_the_settings_of_a_run_on_the_same_files_and_a_report_does_not(tmp_path):
    for name in ("a", "moved"):
        (tmp_path / f"{name}.txt").write_text("Good.")
    (tmp_path / "other.txt").write_text("Bad.")
    record = manifest.Record(
        {"data": ["a.txt"], "clusters": 8}, inputs={"a.txt": sources.checksum(f"{tmp_path}/a.txt")}
    )
    manifest.commit(run := tmp_path / "run", "01_data_prep", record, {}, {})
    for command, name, clusters in [("segments", "moved", 8), ("segments", "other", 20), ("report", "moved", 20)]:
        assert settings_for(command, run, None, {"data": tmp_path / f"{name}.txt"}).clusters == clusters
