"""The stages of a report, in order, and what each one depends on."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbformat

from reviewlm import models, pretrained
from reviewlm import settings as known
from reviewlm.corpus import sources, sst2
from reviewlm.errors import InputError
from reviewlm.report import notebooks
from reviewlm.run import ledger
from reviewlm.settings import LectureSettings, Section, Settings

SECTIONS: dict[str, type[Section]] = {
    "01_data_prep": known.CorpusSettings,
    "02_clustering": known.ClusterSettings,
    "03_training": known.TrainingSettings,
    "04_evaluation": known.EvaluationSettings,
    "05_thesis_tables": known.ClaimSettings,
    "06_decoding": known.ScorecardSettings,
    "07_steering": known.SteeringSettings,
    "08_exposure_bias": known.ExposureSettings,
    "09_word_vectors": known.LectureSettings,
}
LECTURE = "09_word_vectors"  # stands alone, in a folder of its own
_WORD_LEVEL = [name for name, model in models.MODELS.items() if model.kind == "words"]
_ABOUT = {"06_decoding": _WORD_LEVEL, "07_steering": ["steered", "fluent"], "08_exposure_bias": _WORD_LEVEL}
_PRETRAINED = ("embedder", "fluency_model", "detector_model", "backbone", "vectors")
_NOT_RUN_BY_NOTEBOOKS = {"cli.py", "api.py", "pipeline.py", "kernel.py", "distributed.py", "page.py"}


@dataclass(frozen=True)
class Step:
    """One execution of a notebook."""

    name: str
    notebook: nbformat.NotebookNode
    parameters: dict[str, Any]
    recipe: str  # a hash of its settings, its cells, the package's code and the files that it reads
    wanted: bool  # false if it is about a model that the setting `models` leaves out


def stage_name(notebook: str, model: str) -> str:
    return f"{notebook}-{model}" if notebook == "03_training" else notebook


def check_folder(folder: Path, *, lecture: bool) -> None:
    """A report and the walkthrough have the same names for their page and settings, so they never share a folder."""
    ledger.check_writable(folder)
    if any((stage == LECTURE) != lecture for stage in ledger.records(folder)):
        raise InputError(f"{folder} holds {'a report' if lecture else 'the lecture'}. Give another folder.")


def in_effect(values: Mapping[str, Any], model: str) -> dict[str, Any]:
    """A stage's settings, less those of the models that it does not train."""
    return {key: value for key, value in values.items() if key not in models.unused_settings(model)}


def notebook_defaults(notebook: str) -> Section:
    """The settings that a notebook's parameters cell holds."""
    return (
        known.validate(LectureSettings, known.QUICK_LECTURE) if notebook == LECTURE else known.from_preset("quick", {})
    )


def plan(settings: Settings, given_names: Mapping[str, str] = {}, edited: Path | None = None) -> list[Step]:
    """The names that the user gave to clusters call for new pages, but not for new models.

    `edited` is a folder of notebooks to run in place of the package's.
    """
    steps = []
    for name in [name for name in SECTIONS if name != LECTURE]:
        values = settings.model_dump(include=set(SECTIONS[name].model_fields))
        data = [sources.checksum(source) for source in values.get("data", [])]
        if name not in ("01_data_prep", "03_training"):
            data += map(str, given_names.items())
        for model in models.MODELS if name == "03_training" else [""]:
            needs = [model] if model else _ABOUT.get(name, settings.models)
            steps.append(_step(name, edited, values, data, model, wanted=bool(set(needs) & set(settings.models))))
    return steps


def trainable(settings: Settings, edited: Path | None) -> list[str]:
    """Those of `models` that the notebooks can train and measure. Copies older than `fluent` lack its settings."""
    training, evaluation = (
        notebooks.parameters(notebooks.read(name, edited)) for name in ("03_training", "04_evaluation")
    )
    recent = "backbone" in training and "detector_model" in evaluation
    return [name for name in settings.models if recent or models.find(name).kind == "words"]


def plan_lecture(settings: LectureSettings, edited: Path | None = None) -> Step:
    paths = [str(path) for path in sst2.locate(settings.data)] or [settings.data]
    return _step(LECTURE, edited, settings.model_dump(), [sources.checksum(path) for path in paths])


def _step(
    name: str, edited: Path | None, values: dict[str, Any], data: list[str], model: str = "", *, wanted: bool = True
) -> Step:
    modules = sorted(path for path in notebooks.PACKAGE.rglob("*.py") if path.name not in _NOT_RUN_BY_NOTEBOOKS)
    code = [path.read_text(encoding="utf-8") for path in modules]
    others = [
        pretrained.identity(value) for key, value in in_effect(values, model).items() if key in _PRETRAINED and value
    ]
    notebook = notebooks.read(name, edited)
    lacking = set(known.LATER_SETTINGS).difference(notebooks.parameters(notebook))
    values = {key: value for key, value in values.items() if key not in lacking}
    cells = [(cell.source, cell.metadata.get("tags", [])) for cell in notebook.cells]
    parameters = values | ({"model": model} if model else {})
    recipe = json.dumps([in_effect(parameters, model), cells, code, data, others], sort_keys=True)
    return Step(stage_name(name, model), notebook, parameters, hashlib.sha256(recipe.encode()).hexdigest(), wanted)
