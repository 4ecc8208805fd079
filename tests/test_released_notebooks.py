"""Users' copies of the released notebooks. `notebooks-2b8b411` has that commit's, less their outputs: never edit it."""

import shutil
from dataclasses import replace
from pathlib import Path

import nbformat
import pytest
import torch
from test_report import report, reviewlm

from reviewlm import Run
from reviewlm.decoding.guidance import Guidance
from reviewlm.report import dependencies, notebooks

RELEASED = Path(__file__).parent / "notebooks-2b8b411"


def code(name):
    return [cell.source for cell in nbformat.read(RELEASED / name, 4).cells if cell.cell_type == "code"]


def test_all_that_they_import_is_there_and_nothing_else_is_made_up():
    lines = {line for path in RELEASED.iterdir() for cell in code(path.name) for line in cell.splitlines()}
    imports = [line for line in lines if line.startswith("from reviewlm")]
    assert len(imports) > 60
    exec("\n".join(imports), {})
    for wrong in ("from reviewlm.generator import Nothing", "import reviewlm.nothing"):
        with pytest.raises(ImportError):
            exec(wrong, {})


def test_a_copy_runs_again_when_code_behind_an_old_path_changes():
    reached = dependencies.reachable(code("08_exposure_bias.ipynb"), notebooks.PACKAGE, ())
    assert {"reviewlm.training.objectives.mixer.Mixer", "reviewlm.evaluation.exposure_bias.windows"} <= set(reached)


def test_the_logit_bias_answers_to_its_old_name():
    one, two = torch.ones(3), torch.full((3,), 2.0)
    guidance = replace(Guidance(one, logit_bias=one), tilt=two)
    assert guidance.logit_bias is guidance.tilt is two and replace(guidance, logit_bias=None).tilt is None


@pytest.mark.slow
def test_they_run_unchanged(toy_reviews, tmp_path):
    toy_reviews.to_csv(data := tmp_path / "reviews.csv", index=False)
    mine = shutil.copytree(RELEASED, tmp_path / "mine")
    changes = ["models=wide,narrow,narrow-zero,steered", "steered_size=16", "training_seeds=2", "sampling_seeds=2"]
    status, _, log = report(data, out := tmp_path / "run", *changes, "--notebooks", mine)
    assert status == 0, log
    assert Run(out).metrics["models"]["steered"]["cluster_accuracy"] > 0.9
    assert {"chapter", "decoding", "steering", "exposure_bias"} <= set(Run(out).metrics)

    small = ["--set", "hidden_size=8", "epochs=1"]
    status, _, log = reviewlm("lecture", "--data", data, "--out", tmp_path / "lecture", "--notebooks", mine, *small)
    assert status == 0, log
    exec("\n".join(code("playground.ipynb")[1:]), names := {"reports": out, "n": 3})
    assert names["result"].value.count("<td") == 6
