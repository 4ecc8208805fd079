"""A change to the package makes only those stages run again that can reach the changed code."""

import shutil

import pytest

from reviewlm.report import notebooks, plan
from reviewlm.settings import from_preset

WORD_LEVEL = {f"03_training-{model}" for model in ("wide", "narrow", "narrow-zero", "steered")}
TRAINING = WORD_LEVEL | {"03_training-fluent"}


@pytest.fixture
def stages_changed_by(tmp_path, monkeypatch):
    package = shutil.copytree(notebooks.PACKAGE, tmp_path / "reviewlm", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(notebooks, "PACKAGE", package)
    (data := tmp_path / "reviews.csv").write_text("text\ngood\n")

    def recipes():
        return {(step.name, step.recipe) for step in plan.plan(from_preset("quick", {"data": data}))}

    def edit(file, old, new):
        before, source = recipes(), (package / file).read_text(encoding="utf-8")
        assert old in source
        (package / file).write_text(source.replace(old, new, 1), encoding="utf-8")
        return {name for name, _ in recipes() - before}

    return edit


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("training/loop.py", '"""', '"""Another docstring. '),
        ("training/loop.py", "\n\nclass ", "\n\n# A comment\ndef unused():\n    pass\n\n\nclass "),
        ("cli.py", "Give a cluster", "Lend a cluster"),
    ],
)
def test_prose_and_code_that_nothing_calls_change_no_stage(stages_changed_by, file, old, new):
    assert stages_changed_by(file, old, new) == set()


@pytest.mark.parametrize(
    ("file", "old", "new", "some", "spared"),
    [
        (
            "evaluation/measures.py",
            "MEASURES = ",
            "MEASURES = None or ",
            {"04_evaluation"},
            TRAINING | {"02_clustering"},
        ),
        ("evaluation/realism.py", "1_024", "512", {"04_evaluation"}, TRAINING),
        ("report/tables.py", "<table", "<table lang=en", {"01_data_prep"}, TRAINING),
        ("training/loop.py", "self.updates += 1", "self.updates += 2", TRAINING, {"01_data_prep", "02_clustering"}),
        ("model/cell.py", "tanh(", "relu(", WORD_LEVEL, {"01_data_prep", "02_clustering"}),
        ("model/backbone.py", "use_cache=False", "use_cache=True", {"03_training-fluent"}, WORD_LEVEL),
        ("corpus/files.py", "10_000_000", "99", {"01_data_prep"}, TRAINING),
    ],
)
def test_a_stage_runs_again_only_for_code_that_it_reaches(stages_changed_by, file, old, new, some, spared):
    changed = stages_changed_by(file, old, new)
    assert some <= changed and not changed & spared
