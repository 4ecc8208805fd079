"""The table of stages, and which of them a change makes stale."""

import json
import re
import shutil
import subprocess
import sys
from fnmatch import fnmatch
from pathlib import Path

import nbformat
import numpy as np
import pytest

from reviewlm import InputError, kept
from reviewlm.lstm.recipe import MODELS
from reviewlm.report import notebooks, plan
from reviewlm.report.own_data import settings_for, with_studies
from reviewlm.run import cache, manifest
from reviewlm.run.stages import STAGES, SYNTHETIC, StageSpec, rows_for, spec_of
from reviewlm.settings import from_preset

WORD_LEVEL = {f"03_training-{model}" for model in ("wide", "narrow", "narrow-zero", "steered")}
TRAINING, FIRST = WORD_LEVEL | {"03_training-fluent"}, {"01_data_prep", "02_clustering"}
SAVED = Path(__file__).parent / "runs"


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A copy of the package and its notebooks, with a file of reviews."""
    home = tmp_path_factory.mktemp("clone")
    package = shutil.copytree(kept.PACKAGE, home / "reviewlm", ignore=shutil.ignore_patterns("__pycache__"))
    for path in notebooks.NOTEBOOKS.glob("*.ipynb"):  # without outputs, they are quick to read
        notebook = json.loads(path.read_bytes())
        notebook["cells"] = [cell | ({"outputs": []} if "outputs" in cell else {}) for cell in notebook["cells"][:5]]
        (home / path.name).write_text(json.dumps(notebook))
    (home / "reviews.csv").write_text("text\ngood\n")
    (home / "vectors.txt").write_text("good 1 2\n")
    (home / "embedder/1_Pooling").mkdir(parents=True)
    (home / "embedder/1_Pooling/config.json").write_text("mean")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kept, "PACKAGE", package)
        yield home


@pytest.fixture
def changed_by(clone):
    """The stages of a report that other settings, or a file with `new` in place of `old`, make stale."""

    def recipes(**changes):
        files = {"data": clone / "reviews.csv", "vectors": f"{clone}/vectors.txt", "embedder": f"{clone}/embedder"}
        settings = from_preset("quick", files | changes | {"models": list(MODELS)})
        stages, _ = plan.choose(rows_for("studies"), settings)
        return {(stage, plan.step(stage, settings, clone / "run", clone).recipe) for stage in stages}

    def changed(file="", old="", new="", **changes):
        before = recipes()
        if file:
            source = (clone / file).read_text(encoding="utf-8") if (clone / file).exists() else ""
            assert old in source
            (clone / file).write_text(source.replace(old, new, 1) if old else source + new, encoding="utf-8")
        return {stage for stage, _ in recipes(**changes) - before}

    return changed


def test_a_setting_counts_for_the_stages_and_models_that_read_it(changed_by):
    assert changed_by(clusters=9) == {"02_clustering"}
    assert changed_by(wide_size=9) == {"03_training-wide"}


def test_a_setting_that_names_files_counts_by_those(changed_by, clone):
    assert changed_by("reviews.csv", "good", "bad") == {"01_data_prep"}
    assert changed_by(data=shutil.copy(clone / "reviews.csv", clone / "moved.csv")) == set()
    assert changed_by("vectors.txt", new="bad 3 4\n") == TRAINING


def test_a_model_folder_that_changes_in_place_is_noticed(changed_by, clone):
    cache.embedder(clone / "run", name := f"{clone}/embedder", save=True).store.add("a", np.arange(1), np.ones((1, 2)))
    assert cache.embedder(clone / "run", name).store.keys
    assert changed_by("embedder/1_Pooling/config.json", "mean", "cls") == {"02_clustering"}
    assert not cache.embedder(clone / "run", name).store.keys


def test_a_notebooks_code_counts_and_its_prose_and_outputs_do_not(changed_by):
    assert changed_by("04_evaluation.ipynb", '"# ', '"# On ') == set()
    assert changed_by("04_evaluation.ipynb", '"execution_count": 1', '"execution_count": 7') == set()
    assert changed_by("04_evaluation.ipynb", "import math", "import os, math") == {"04_evaluation"}


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("training/loop.py", '"""', '"""Another docstring. '),
        ("training/loop.py", "", "\n\n# A comment\n"),
        ("cli.py", "", "x = 1\n"),
        ("run/stages.py", "", "x = 1\n"),
    ],
)
def test_prose_and_plumbing_change_no_stage(changed_by, file, old, new):
    assert changed_by(f"reviewlm/{file}", old, new) == set()


@pytest.mark.parametrize(
    ("file", "some", "spared"),
    [
        ("measures/a_new_measure", {"04_evaluation"}, TRAINING),
        ("decoding/a_new_decoder", {"06_decoding"}, TRAINING | FIRST),
        ("writer/toy", {"06_decoding"}, TRAINING | FIRST),
        ("decoding/scoring", {"03_training-fluent"}, FIRST),
        ("data/attributes", {"03_training-fluent"}, set()),
        ("privacy/screen", {"01_data_prep"}, TRAINING),
        ("report/tables", {"01_data_prep"}, TRAINING),
        ("training/loop", TRAINING, FIRST),
        ("lstm/cell", WORD_LEVEL, FIRST),
        ("fluent/backbone", {"03_training-fluent"}, WORD_LEVEL),
        ("data/files", {"01_data_prep"}, TRAINING),
    ],
)
def test_a_stage_runs_again_only_for_the_code_that_its_row_names(changed_by, file, some, spared):
    changed = changed_by(f"reviewlm/{file}.py", new="x = 1\n")
    assert some <= changed and not changed & spared


def test_every_module_that_is_named_exists():
    """Or a renamed one would no longer count."""
    patterns = " ".join([plan._PLUMBING, *(row.code for row in STAGES.values())]).split()
    assert [pattern for pattern in set(patterns) if not kept.modules(pattern.format(model="fluent"))] == []


def test_the_table_names_the_files_that_saved_runs_hold():
    for stage, record in manifest.records(SAVED / "format-2-jobs").items():
        assert all(any(fnmatch(name, one) for one in spec_of(stage).writes.split()) for name in record.checksums)


def test_a_command_is_a_choice_of_rows():
    def numbers(command, **settings):
        wanted, _ = plan.choose(rows_for(command), from_preset("quick", settings))
        return [stage[:2] for stage in wanted]

    assert numbers("segments") == ["01", "02", "10"] and numbers("lecture") == ["09"]
    assert numbers("report") == ["01", "02", *["03"] * 4, "04", "05"]
    assert numbers("studies", models="fluent") == ["01", "02", "03", "04", "05", "07"]
    assert numbers("studies", models="wide,narrow") == ["01", "02", "03", "03", "04", "05", "06", "08"]


def test_the_studies_take_the_runs_settings_and_a_report_keeps_those_that_it_has(tmp_path):
    def asked(command, preset=None, **given):
        settings = settings_for(command, tmp_path, preset, given)
        command, settings = with_studies(command, tmp_path, settings, models_given="models" in given)
        return command, ",".join(settings.models), settings.clusters

    assert asked("report") == ("report", "wide,narrow,narrow-zero,fluent", 20)
    manifest.create(tmp_path)
    manifest.note_request(tmp_path, from_preset("quick", {"clusters": 8, "models": "fluent"}).model_dump())
    assert asked("studies", "quick") == ("studies", "narrow,steered,fluent", 8)
    assert asked("studies", models="wide") == ("studies", "wide", 8) and asked("report") == ("report", "fluent", 8)
    manifest.commit(tmp_path, "07_steering", manifest.Record({"models": ["steered"]}), {}, {})
    assert asked("report") == ("studies", "steered", 8) and asked("segments")[0] == "segments"
    assert asked("report", "standard") == ("studies", ",".join(MODELS), 20)
    manifest.note_request(tmp_path, from_preset("standard", {"models": list(MODELS)}).model_dump())
    manifest.note_studies(tmp_path, ["07_steering"])
    manifest.discard(tmp_path, "07_steering")  # as by a report that is then killed
    assert asked("report", "standard") == ("studies", ",".join(MODELS), 20)


@pytest.mark.parametrize("version", [1, 2])
def test_an_old_runs_stages_conflict_only_with_other_settings(version):
    own = manifest.known_settings(folder := SAVED / f"format-{version}")
    other = from_preset("standard", own | {"where": "stars=1", "narrow_size": 9, "device": "cuda"})
    found = {stage: keys for stage in FIRST | TRAINING if (keys := plan.conflicts(stage, other, folder))}
    assert found == {"01_data_prep": ["where"], "03_training-narrow": ["narrow_size"]}


def test_a_setting_that_a_copy_of_a_notebook_lacks_is_not_ignored(tmp_path):
    notebook = notebooks.read("01_data_prep")
    for cell in notebook.cells:
        cell.source = re.sub(r"(?m)^encoding = .*", "", cell.source)
    nbformat.write(notebook, tmp_path / "01_data_prep.ipynb")
    with pytest.raises(InputError, match="01_data_prep lacks encoding"):
        plan.step("01_data_prep", from_preset("quick", {}), tmp_path, tmp_path)


def test_the_table_loads_no_large_library():
    code = "import sys, reviewlm.run.stages; assert not {'torch', 'pandas', 'nbformat'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_new_decoder_costs_no_synthetic_table():
    counted = {f"{path.parent.name}/{path.stem}" for path in kept.modules(STAGES[SYNTHETIC].code)}
    assert {"fluent/prompts", "jobs/synthesis", "privacy/nearness", "decoding/sampling"} <= counted
    assert not {"decoding/decoders", "decoding/beam", "objectives/mixer"} & counted


def test_a_hyphen_in_a_notebooks_name_is_refused():
    with pytest.raises(InputError, match="12_word-lengths without a hyphen"):
        StageSpec("12_word-lengths")
