"""Notebooks that are run by hand, in any order."""

import pytest

from reviewlm import InputError
from reviewlm.report.stage import Stage
from reviewlm.run import manifest, storage
from reviewlm.settings import from_preset


@pytest.fixture
def variables(tmp_path):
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
    assert list(manifest.records(variables["out"])) == ["02_clustering"]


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
