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
from reviewlm.corpus import files
from reviewlm.settings import MODELS, Section, Settings

PACKAGE = Path(__file__).parents[1]
NOTEBOOKS = PACKAGE.parent / "notebooks"
SECTIONS: dict[str, type[Section]] = {
    "01_data_prep": known.CorpusSettings,
    "02_clustering": known.ClusterSettings,
    "03_training": known.TrainingSettings,
    "04_evaluation": known.EvaluationSettings,
    "05_thesis_tables": known.ComparisonSettings,
}
_NOT_RUN_BY_NOTEBOOKS = {"cli.py", "pipeline.py", "kernel.py", "distributed.py", "page.py"}


@dataclass(frozen=True)
class Step:
    """One execution of a notebook."""

    name: str
    notebook: nbformat.NotebookNode
    parameters: dict[str, Any]
    recipe: str  # a hash of its settings, its cells, the package's code and the files that it reads
    wanted: bool  # false for a model that the setting `models` leaves out


def stage_name(notebook: str, model: str) -> str:
    return f"{notebook}-{model}" if notebook == "03_training" else notebook


def in_effect(values: Mapping[str, Any], model: str) -> dict[str, Any]:
    """A stage's settings, less the hidden size of the models that it does not train."""
    unused = "narrow_size" if model == "wide" else "wide_size"
    return {key: value for key, value in values.items() if key != unused}


def plan(settings: Settings) -> list[Step]:
    sources = sorted(path for path in PACKAGE.rglob("*.py") if path.name not in _NOT_RUN_BY_NOTEBOOKS)
    code = [path.read_text(encoding="utf-8") for path in sources]
    steps = []
    for name, section in SECTIONS.items():
        values = settings.model_dump(include=set(section.model_fields))
        data = [files.checksum(source) for source in values.get("data", [])]
        data += [pretrained.identity(values[key]) for key in ("embedder", "fluency_model") if values.get(key)]
        for model in MODELS if name == "03_training" else [""]:
            notebook = nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4)
            cells = [(cell.source, cell.metadata.get("tags", [])) for cell in notebook.cells]
            parameters = values | ({"model": model} if model else {})
            relevant = in_effect(parameters, model)
            recipe = hashlib.sha256(json.dumps([relevant, cells, code, data], sort_keys=True).encode()).hexdigest()
            steps.append(Step(stage_name(name, model), notebook, parameters, recipe, model in ("", *settings.models)))
    return steps
