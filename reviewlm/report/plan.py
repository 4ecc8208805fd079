"""Which stages a command runs, and the rule for what is stale.

A stage is current if its files are whole and its `recipe` is unchanged: a hash of its settings, its input and its code.
The results that it builds on need no place in that, since saving new ones discards it.
"""

import ast
import hashlib
import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import nbformat

from reviewlm import pretrained
from reviewlm.data import sources, sst2
from reviewlm.kept import modules
from reviewlm.lstm.recipe import MODELS
from reviewlm.report import findings, notebooks
from reviewlm.run import manifest, names, themes
from reviewlm.run.stages import SEGMENTS, StageSpec, model_of, spec_of
from reviewlm.settings import Settings, from_preset
from reviewlm.themes import CATALOGUE

PRETRAINED = ("embedder", "name_model", "fluency_model", "detector_model", "backbone")
# Modules that decide no result, and so count for no stage. The settings count by their values.
_PLUMBING = (
    "__init__ cli errors kept progress settings run/manifest run/stages run/storage report/build report/cell_order "
    "report/checks report/kernel report/own_data report/page report/pipeline report/plan report/torchrun"
)


@dataclass(frozen=True)
class Step:
    """A stage as it would run now."""

    name: str
    notebook: nbformat.NotebookNode
    parameters: dict[str, Any]
    recipe: str

    def is_current(self, folder: Path) -> bool:
        record = manifest.records(folder).get(self.name)
        return bool(record and record.recipe == self.recipe and manifest.is_whole(folder, record))


def choose(rows: list[StageSpec], settings: Settings) -> tuple[list[str], list[str]]:
    """The stages of these rows that the setting `models` asks for, and those that it leaves out."""
    wanted: list[str] = []
    left_out: list[str] = []
    for row in rows:
        for model in MODELS if row.per_model else [""]:
            about = [model] if model else row.about or settings.models
            (wanted if set(about) & set(settings.models) else left_out).append(row.stage(model))
    return wanted, left_out


def step(stage: str, settings: Settings, folder: Path, edited: Path | None = None, *, brief: bool = False) -> Step:
    """`edited` is a folder of notebooks to run in place of the package's. `brief` drops the report-only cells."""
    row, model = spec_of(stage), model_of(stage)
    notebook = notebooks.read(row.notebook, edited)
    notebooks.check_parameters(row, notebooks.parameters(notebook))
    if brief:
        notebook.cells = [cell for cell in notebook.cells if "report-only" not in notebooks.tags(cell)]
    values = settings.model_dump(include=set(row.settings(model)))
    made_from = {
        "settings": {key: _identity(key, value) for key, value in values.items()},
        "names": [names.read(folder), settings.name_model] if row.shows_names else None,
        "themes": [themes.own(folder), CATALOGUE] if stage == SEGMENTS else None,
        "cells": [(cell.source, notebooks.tags(cell)) for cell in notebook.cells if cell.cell_type == "code"],
        "code": [_code(path.read_bytes()) for path in sorted(code_of(stage))],
        "findings": None if model else findings.source(row.notebook),  # a new wording is not worth hours of training
    }
    recipe = hashlib.sha256(json.dumps(made_from, sort_keys=True).encode()).hexdigest()
    parameters = settings.model_dump(include=set(row.settings())) | {"out": str(folder)}
    return Step(stage, notebook, parameters | ({"model": model} if model else {}), recipe)


def conflicts(stage: str, settings: Settings, folder: Path) -> list[str]:
    """The settings that it was saved with other values of. A stage that is not asked for stays unless it has some."""
    if not (record := manifest.records(folder).get(stage)):
        return []
    # An old run lacks the newer settings, and was made as their defaults say.
    saved, asked = from_preset("standard", {}).model_dump() | record.settings, settings.model_dump()
    keys = [key for key in spec_of(stage).settings(model_of(stage)) if key not in ("data", "device", "name_model")]
    return [key for key in keys if saved[key] != asked[key]]


def code_of(stage: str) -> set[Path]:
    """A model that has a folder of its name, as `fluent` does, is the only one for which that counts."""
    return modules(spec_of(stage).code.format(model=model_of(stage))) - modules(_PLUMBING)


def _identity(key: str, value: Any) -> Any:
    """A setting that names files counts by those."""
    if key == "data" and isinstance(value, list):
        return list(map(sources.identity, value))
    if key == "data":  # the lecture's
        return [value, *(sources.checksum(str(path)) for path in sst2.locate(value) or [value])]
    return [value, pretrained.identity(value)] if key in (*PRETRAINED, "vectors") and value else value


@cache
def _code(source: bytes) -> str:
    """Without its comments, docstrings and layout."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
            del node.body[0]
    return ast.unparse(tree)
