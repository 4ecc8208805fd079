"""The stages of a report, in order, and what each one depends on."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import nbformat

from reviewlm import models, pretrained
from reviewlm import settings as known
from reviewlm.corpus import sources, sst2
from reviewlm.errors import InputError
from reviewlm.report import dependencies, findings, notebooks
from reviewlm.run import manifest
from reviewlm.settings import LectureSettings, Section, Settings

SECTIONS: dict[str, type[Section]] = {
    "01_data_prep": known.PreparationSettings,
    "02_clustering": known.ClusterSettings,
    "03_training": known.TrainingSettings,
    "04_evaluation": known.EvaluationSettings,
    "05_thesis_tables": known.ClaimSettings,
    "06_decoding": known.ScorecardSettings,
    "07_steering": known.SteeringSettings,
    "08_exposure_bias": known.ExposureSettings,
    "09_word_vectors": known.LectureSettings,
    manifest.SEGMENTS: known.SegmentSettings,
    manifest.SYNTHETIC: known.SyntheticSettings,
}
LECTURE = "09_word_vectors"  # stands alone, in a folder of its own
_WORD_LEVEL = [name for name, model in models.MODELS.items() if model.kind == "words"]
_ABOUT = {"06_decoding": _WORD_LEVEL, "07_steering": ["steered", "fluent"], "08_exposure_bias": _WORD_LEVEL}
_PRETRAINED = ("embedder", "fluency_model", "detector_model", "backbone", "vectors", "name_model")
# Modules whose code is no reason to run a stage again. The settings count by their values.
_PLUMBING = ("settings", "errors", "progress", "report.plan", "report.cell_order", "run.manifest", "run.storage")
_BEFORE_TRAINING = ("run.reader", "evaluation.measures")  # to which `stage` leads, and so to every model and judge
_AFTER_READING = ("run.uploads",)  # which would lead to every file format
# How a table or a diagram looks is not worth hours of training. A model's entry counts by its value.
_NOT_TRAINING = ("report", "privacy", "models", "decoding.beam", "decoding.scoring")
_ONLY_BACKBONES: tuple[str, ...] = ("model.fluent", "model.backbone", "training.fluent")
_ONLY_BACKBONES += ("text.subwords", "text.original", "text.prompts")


@dataclass(frozen=True)
class Step:
    """One execution of a notebook."""

    name: str
    notebook: nbformat.NotebookNode
    parameters: dict[str, Any]
    recipe: str  # a hash of its settings, its code cells, the package's code that they reach, and its input files
    wanted: bool = True  # false if it is about a model that the setting `models` leaves out


def stage_name(notebook: str, model: str) -> str:
    return f"{notebook}-{model}" if notebook == "03_training" else notebook


def check_folder(folder: Path, *, lecture: bool) -> None:
    """A report and the walkthrough have the same names for their page and settings, so they never share a folder."""
    manifest.check_writable(folder)
    if any((stage == LECTURE) != lecture for stage in manifest.records(folder)):
        raise InputError(f"{folder} holds {'a report' if lecture else 'the lecture'}. Give another folder.")


def in_effect(values: Mapping[str, Any], model: str) -> dict[str, Any]:
    """A stage's settings, less those of the models that it does not train."""
    return {key: value for key, value in values.items() if key not in models.unused_settings(model)}


def notebook_defaults(notebook: str) -> Section:
    """The settings that a notebook's parameters cell holds."""
    return LectureSettings(**known.QUICK_LECTURE) if notebook == LECTURE else known.from_preset("quick", {})


def plan(
    settings: Settings, given_names: Mapping[str, str] = {}, edited: Path | None = None, *, read: bool = True
) -> list[Step]:
    """The names that the user gave to clusters call for new pages, but not for new models.

    `edited` is a folder of notebooks to run in place of the package's. Without `read`, the first stage is left out.
    """
    names = [name for name in SECTIONS if name < LECTURE]
    return _steps(names[not read :], settings, given_names, edited)


def plan_job(
    job: str, settings: Settings, given_names: Mapping[str, str], edited: Path | None, *, read: bool, brief: bool = True
) -> list[Step]:
    """The clusters, and a job on top. If `brief`, they are found without the cells that only a report shows."""
    return _steps(["01_data_prep", "02_clustering", job][not read :], settings, given_names, edited, brief)


def _steps(
    names: list[str], settings: Settings, given_names: Mapping[str, str], edited: Path | None, brief: bool = False
) -> list[Step]:
    steps = []
    for name in names:
        values = settings.model_dump(include=set(SECTIONS[name].model_fields))
        data = [part for source in values.get("data", []) for part in sources.identity(source)]
        if name not in ("01_data_prep", "03_training"):
            data += [*map(str, given_names.items()), settings.name_model]
        for model in models.MODELS if name == "03_training" else [""]:
            needs = [model] if model else _ABOUT.get(name, settings.models)
            wanted = bool(set(needs) & set(settings.models))
            steps.append(replace(_step(name, edited, values, data, model, brief), wanted=wanted))
    return steps


def trainable(settings: Settings, edited: Path | None) -> list[str]:
    """Those of `models` that the notebooks can train and measure. Copies older than `fluent` lack its settings."""
    needed = {"03_training": "backbone", "04_evaluation": "detector_model"}
    recent = all(key in notebooks.parameters(notebooks.read(name, edited)) for name, key in needed.items())
    return [name for name in settings.models if recent or models.find(name).kind == "words"]


def plan_lecture(settings: LectureSettings, edited: Path | None = None) -> Step:
    paths = [str(path) for path in sst2.locate(settings.data)] or [settings.data]
    return _step(LECTURE, edited, settings.model_dump(), [sources.checksum(path) for path in paths])


def _step(name: str, edited: Path | None, values: dict, data: list[str], model: str = "", brief: bool = False) -> Step:
    used = in_effect(values, model)
    others = [pretrained.identity(value) for key, value in used.items() if key in _PRETRAINED and value]
    notebook = notebooks.read(name, edited)
    if brief:
        notebook.cells = [cell for cell in notebook.cells if "report-only" not in cell.metadata.get("tags", [])]
    for key in sorted(values.keys() & set(known.LATER_SETTINGS) - notebooks.parameters(notebook)):
        if values[key] and not SECTIONS[name].model_fields[key].default:
            raise InputError(f"{name} in {edited} is older than the setting {key}. Let `reviewlm init` copy a new one.")
        values = {other: value for other, value in values.items() if other != key}
    cells = [(cell.source, cell.metadata.get("tags", [])) for cell in notebook.cells if cell.cell_type == "code"]
    code = dependencies.reachable((source for source, _ in cells), notebooks.PACKAGE, _ignored(name, model))
    parameters = values | ({"model": model} if model else {})
    counted = in_effect(parameters, model) | ({"data": ""} if name == "01_data_prep" else {})  # by content, not name
    own = repr(replace(models.find(model), colour="")) if model else findings.source(name)
    recipe = json.dumps([counted, cells, code, data, others, own], sort_keys=True)
    return Step(stage_name(name, model), notebook, parameters, hashlib.sha256(recipe.encode()).hexdigest())


def _ignored(notebook: str, model: str) -> tuple[str, ...]:
    always = _PLUMBING + _AFTER_READING * (notebook > "02")
    if not model:
        return always + _BEFORE_TRAINING * (notebook < "03" or notebook == LECTURE)
    return always + _NOT_TRAINING + _ONLY_BACKBONES * (models.find(model).kind == "words")
