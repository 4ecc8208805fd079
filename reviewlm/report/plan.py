"""The stages of a report, in order, and what each one depends on."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbformat

from reviewlm import pretrained
from reviewlm import settings as known
from reviewlm.corpus import sources, sst2
from reviewlm.errors import InputError
from reviewlm.report import notebooks
from reviewlm.run import ledger
from reviewlm.settings import MODELS, LectureSettings, Section, Settings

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
    unused = {f"{name}_{what}" for name in MODELS if not model.startswith(name) for what in ("size", "epochs")}
    return {key: value for key, value in values.items() if key not in unused}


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
        for model in MODELS if name == "03_training" else [""]:
            needs = "steered" if name == "07_steering" else model
            steps.append(_step(name, edited, values, data, model, wanted=needs in ("", *settings.models)))
    return steps


def plan_lecture(settings: LectureSettings, edited: Path | None = None) -> Step:
    paths = [str(path) for path in sst2.locate(settings.data)] or [settings.data]
    return _step(LECTURE, edited, settings.model_dump(), [sources.checksum(path) for path in paths])


def _step(
    name: str, edited: Path | None, values: dict[str, Any], data: list[str], model: str = "", *, wanted: bool = True
) -> Step:
    modules = sorted(path for path in notebooks.PACKAGE.rglob("*.py") if path.name not in _NOT_RUN_BY_NOTEBOOKS)
    code = [path.read_text(encoding="utf-8") for path in modules]
    models = [pretrained.identity(values[key]) for key in ("embedder", "fluency_model", "vectors") if values.get(key)]
    notebook = notebooks.read(name, edited)
    cells = [(cell.source, cell.metadata.get("tags", [])) for cell in notebook.cells]
    parameters = values | ({"model": model} if model else {})
    recipe = json.dumps([in_effect(parameters, model), cells, code, data, models], sort_keys=True)
    return Step(stage_name(name, model), notebook, parameters, hashlib.sha256(recipe.encode()).hexdigest(), wanted)
