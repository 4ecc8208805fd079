"""A part of the package imports only from those below it, as docs/architecture.md says."""

import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "reviewlm"
DOWNWARDS = ["report", "segments", "training", "run", "generation", "privacy", "evaluation", "decoding", "model"]
DOWNWARDS += ["clusters", "corpus", "text"]


@pytest.mark.parametrize("part", DOWNWARDS)
def test_imports_go_one_way(part):
    trees = [ast.parse(path.read_bytes()) for path in (PACKAGE / part).rglob("*.py")]
    imported = {node.module for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    parts = {module.split(".")[1] for module in imported if module.startswith("reviewlm.")}
    assert parts and not parts & {"lab", "cli", "api", *DOWNWARDS[: DOWNWARDS.index(part)]}
