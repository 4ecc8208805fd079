"""Notebooks that are run by hand, in any order."""

import pytest

from reviewlm import InputError, Run
from reviewlm.report.stage import Stage
from reviewlm.run import manifest, storage
from reviewlm.settings import from_preset


@pytest.fixture
def variables(tmp_path):
    for stage in ("01_data_prep", "02_clustering"):
        manifest.commit(tmp_path, stage, manifest.Record({}), {}, {})
    return from_preset("quick", {}).model_dump() | {"out": tmp_path, "model": "wide"}


def begin(notebook, variables):
    stage = Stage(notebook, variables)
    stage._exhibits = {f"figures/{stage.name}.png": b""}
    return stage


@pytest.mark.parametrize("name", ["real", "../up", "No Forget"])
def test_a_models_name_must_suit_a_file_and_a_table(variables, name):
    with pytest.raises(InputError, match="Cannot call a model"):
        Stage("03_training", variables | {"model": name})


def test_results_built_on_replaced_ones_are_not_saved(variables):
    begin("02_clustering", variables).finish({"clusters": b"5"})
    training = begin("03_training", variables)
    begin("02_clustering", variables).finish({"clusters": b"5"})
    training.finish()
    begin("02_clustering", variables).finish({"clusters": b"8"})
    with pytest.raises(InputError, match="an earlier notebook has saved new results"):
        training.finish()
    assert list(manifest.records(variables["out"])) == ["01_data_prep", "02_clustering"]


@pytest.mark.parametrize("change", [{"epochs": 9}, {"model": "narrow"}, {"out": "elsewhere"}])
def test_results_are_not_saved_under_settings_that_changed_halfway(variables, change):
    stage = begin("03_training", variables)
    variables |= change
    with pytest.raises(InputError, match=f"{next(iter(change))} has changed"):
        stage.finish()


def test_the_first_and_the_last_cell_alone_save_nothing(variables):
    with pytest.raises(InputError, match="cells above have not run"):
        Stage("03_training", variables).finish()


def test_models_that_were_trained_differently_are_not_compared(variables):
    begin("03_training", variables).finish()
    begin("03_training", variables | {"model": "narrow", "wide_size": 7, "device": "cpu"}).finish()
    assert Stage("04_evaluation", variables).models() == ["wide", "narrow"]
    begin("03_training", variables | {"model": "narrow", "epochs": 2}).finish()
    with pytest.raises(InputError, match="wide was trained with epochs=6, but narrow with 2"):
        Stage("04_evaluation", variables).models()


def test_nothing_is_saved_while_a_report_runs_in_the_folder(variables):
    stage = begin("03_training", variables)
    with storage.locked(variables["out"]), pytest.raises(InputError, match="Another run"):
        stage.finish()


def test_a_model_that_is_not_compared_neither_stops_the_others_nor_lends_them_its_settings(variables, monkeypatch):
    begin("03_training", variables | {"model": "narrow"}).finish()
    begin("03_training", variables | {"model": "wide", "epochs": 2}).finish()
    evaluation = begin("04_evaluation", variables | {"models": "narrow"})
    monkeypatch.setattr("reviewlm.report.findings.write", lambda _, __, values: values["settings"]["epochs"])
    assert evaluation.models() == ["narrow"] and evaluation.text("any") == 6
    evaluation.finish()
    assert Run(variables["out"]).settings["epochs"] == 6


def test_a_stage_has_only_the_settings_of_its_row(variables):
    settings = Stage("02_clustering", variables).settings
    assert list(settings.model_dump()) == ["seed", "device", "embedder", "embedder_prefix", "clusters", "kmeans"]
    with pytest.raises(AttributeError, match="epochs"):
        _ = settings.epochs


def test_what_a_stage_lacks_is_named(variables):
    with pytest.raises(InputError, match="no results of 04_evaluation yet"):
        Stage("05_thesis_tables", variables)
    with pytest.raises(InputError, match="Give it a row"):
        Stage("12_mine", variables)
    del variables["kmeans"]
    with pytest.raises(InputError, match="cell of 02_clustering lacks kmeans"):
        Stage("02_clustering", variables)


def test_a_stage_cannot_save_over_the_files_of_another(variables):
    with pytest.raises(InputError, match="belongs to 03_training"):
        begin("04_evaluation", variables).finish({"models/wide/weights.safetensors": b""})
