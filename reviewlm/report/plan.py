"""The stages of a report, in order, and what each one depends on."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import nbformat

from reviewlm import pretrained, recipes
from reviewlm import settings as known
from reviewlm.data import sources, sst2
from reviewlm.errors import InputError
from reviewlm.report import dependencies, findings, notebooks
from reviewlm.run import manifest
from reviewlm.settings import LectureSettings, Settings

SECTIONS = {
    "01_data_prep": [
        "seed",
        "name_model",
        "data",
        "text_column",
        "encoding",
        "split_column",
        "condition",
        "where",
        "max_reviews",
        "sentences",
        "max_words",
        "tokenizer",
        "vocabulary_size",
    ],
    "02_clustering": ["seed", "device", "embedder", "embedder_prefix", "clusters", "kmeans"],
    "03_training": [
        "seed",
        "device",
        "backbone",
        "attributes",
        "top_k",
        "top_p",
        "temperature",
        "generated_words",
        "allow_unknown",
        "wide_size",
        "narrow_size",
        "steered_size",
        "layers",
        "peepholes",
        "tied",
        "vectors",
        "dropout",
        "epochs",
        "steered_epochs",
        "patience",
        "batch_size",
        "learning_rate",
        "cooldown",
        "clip_norm",
        "sampled_softmax",
        "initialisation",
        "epoch_samples",
        "test_samples",
    ],
    "04_evaluation": ["seed", "device", "fluency_model", "fluency_samples", "detector_model", "models"],
    "05_thesis_tables": ["seed", "device", "fluency_model", "models", "comparison_samples", "training_seeds"],
    "06_decoding": ["seed", "device", "fluency_model", "models", "comparison_samples"],
    "07_steering": [
        "seed",
        "device",
        "fluency_model",
        "fluency_samples",
        "detector_model",
        "models",
        "comparison_samples",
        "sampling_seeds",
    ],
    "08_exposure_bias": [
        "seed",
        "device",
        "fluency_model",
        "models",
        "comparison_samples",
        "reward",
        "tuning_steps",
        "tuning_rate",
        "tuning_seeds",
    ],
    "09_word_vectors": [
        "seed",
        "name_model",
        "device",
        "data",
        "text_column",
        "encoding",
        "vectors",
        "max_reviews",
        "vocabulary_size",
        "hidden_size",
        "dropout",
        "epochs",
        "batch_size",
        "learning_rate",
    ],
    "10_segments": [
        "seed",
        "name_model",
        "device",
        "rating_column",
        "date_column",
        "product_column",
        "max_complaints",
        "complaint_themes",
    ],
    "11_synthetic_data": [
        "seed",
        "name_model",
        "device",
        "fluency_model",
        "fluency_samples",
        "detector_model",
        "backbone",
        "attributes",
        "rating_column",
        "date_column",
        "product_column",
        "synthetic_rows",
        "synthetic_words",
    ],
}
LECTURE = "09_word_vectors"  # stands alone, in a folder of its own
_WORD_LEVEL = [name for name, model in recipes.MODELS.items() if model.kind == "words"]
_ABOUT = {"06_decoding": _WORD_LEVEL, "07_steering": ["steered", "fluent"], "08_exposure_bias": _WORD_LEVEL}
_PRETRAINED = ("embedder", "fluency_model", "detector_model", "backbone", "vectors", "name_model")
# Modules whose code is no reason to run a stage again. The settings count by their values.
_PLUMBING = ("settings", "errors", "progress", "report.plan", "report.cell_order", "run.manifest", "run.storage")
_BEFORE_TRAINING = ("run.reader", "measures.reference")  # to which `stage` leads, and so to every model and judge
_AFTER_READING = ("run.uploads",)  # which would lead to every file format
# How a table or a diagram looks is not worth hours of training. A model's entry counts by its value.
_NOT_TRAINING = ("report", "privacy", "recipes", "decoding.beam", "decoding.scoring")
_ONLY_BACKBONES: tuple[str, ...] = ("fluent",)
_ONLY_BACKBONES += ("text.original",)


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
    return {key: value for key, value in values.items() if key not in recipes.unused_settings(model)}


def notebook_defaults(notebook: str) -> Settings:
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
        values = settings.model_dump(include=set(SECTIONS[name]))
        data = [part for source in values.get("data", []) for part in sources.identity(source)]
        if name not in ("01_data_prep", "03_training"):
            data += [*map(str, given_names.items()), settings.name_model]
        for model in recipes.MODELS if name == "03_training" else [""]:
            needs = [model] if model else _ABOUT.get(name, settings.models)
            wanted = bool(set(needs) & set(settings.models))
            steps.append(replace(_step(name, edited, values, data, model, brief), wanted=wanted))
    return steps


def plan_lecture(settings: LectureSettings, edited: Path | None = None) -> Step:
    paths = [str(path) for path in sst2.locate(settings.data)] or [settings.data]
    return _step(
        LECTURE, edited, settings.model_dump(include=set(SECTIONS[LECTURE])), [sources.checksum(path) for path in paths]
    )


def _step(name: str, edited: Path | None, values: dict, data: list[str], model: str = "", brief: bool = False) -> Step:
    used = in_effect(values, model)
    others = [pretrained.identity(value) for key, value in used.items() if key in _PRETRAINED and value]
    notebook = notebooks.read(name, edited)
    if brief:
        notebook.cells = [cell for cell in notebook.cells if "report-only" not in cell.metadata.get("tags", [])]
    cells = [(cell.source, cell.metadata.get("tags", [])) for cell in notebook.cells if cell.cell_type == "code"]
    code = dependencies.reachable((source for source, _ in cells), notebooks.PACKAGE, _ignored(name, model))
    parameters = values | ({"model": model} if model else {})
    counted = in_effect(parameters, model) | ({"data": ""} if name == "01_data_prep" else {})  # by content, not name
    own = repr(replace(recipes.find(model), colour="")) if model else findings.source(name)
    recipe = json.dumps([counted, cells, code, data, others, own], sort_keys=True)
    return Step(stage_name(name, model), notebook, parameters, hashlib.sha256(recipe.encode()).hexdigest())


def _ignored(notebook: str, model: str) -> tuple[str, ...]:
    always = _PLUMBING + _AFTER_READING * (notebook > "02")
    if not model:
        return always + _BEFORE_TRAINING * (notebook < "03" or notebook == LECTURE)
    return always + _NOT_TRAINING + _ONLY_BACKBONES * (recipes.find(model).kind == "words")
