"""What keeps the notebooks plain, and nbval's comparison from passing by default."""

import ast
import re
import statistics
from pathlib import Path

import nbformat
import pytest

from reviewlm import lab
from reviewlm.report.cell_order import variables
from reviewlm.report.notebooks import NOTEBOOKS
from reviewlm.run.stages import LECTURE, STAGES
from reviewlm.settings import from_preset

EVERY_MODEL = {"models": "wide,narrow,narrow-zero,steered,fluent"}  # as in a run with the studies


@pytest.fixture(params=STAGES)
def name(request):
    return request.param


@pytest.fixture
def cells(name):
    return [cell for cell in nbformat.read(NOTEBOOKS / f"{name}.ipynb", 4).cells if cell.cell_type == "code"]


def tagged(cell, tag):
    return tag in cell.metadata.get("tags", [])


def test_parameters_are_the_stages_settings_in_the_quick_preset(name, cells):
    (cell,) = (cell for cell in cells if tagged(cell, "parameters"))
    values = {line.targets[0].id: ast.literal_eval(line.value) for line in ast.parse(cell.source).body}
    keys = STAGES[name].settings()
    assert values.keys() - {"out", "model"} == set(keys)
    settings = STAGES[name].schema(**{key: values[key] for key in keys})
    if name != LECTURE:  # which has no presets
        assert settings.model_dump(exclude_unset=True).items() <= from_preset("quick", EVERY_MODEL).model_dump().items()


def test_every_cell_has_run_without_a_warning(cells):
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert not [o for cell in cells for o in cell.outputs if o.output_type == "error" or o.get("name") == "stderr"]


def test_cells_are_short_and_leave_their_bounds_to_the_tests(cells):
    assert statistics.median(len(cell.source.splitlines()) for cell in cells) <= 6
    assert not any(isinstance(node, ast.Assert) for cell in cells for node in ast.walk(ast.parse(cell.source)))
    assert sum(bool(cell.outputs) for cell in cells if not tagged(cell, "nbval-ignore-output")) >= 2


def test_each_check_against_the_package_is_compared_and_was_saved_as_true(name, cells):
    checks = [cell for cell in cells if "agrees with the package" in cell.source]
    assert len(checks) == {"03": 2, "06": 3, "07": 1, "08": 1}.get(name[:2], 0)
    for cell in checks:
        assert not tagged(cell, "nbval-ignore-output") and cell.outputs[0].text == "agrees with the package: True\n"


def test_the_notebooks_use_the_documented_surface_and_all_of_it():
    cells = [cell for path in NOTEBOOKS.glob("*.ipynb") for cell in nbformat.read(path, 4).cells]
    code = "\n".join(cell.source for cell in cells if cell.cell_type == "code")
    assert set(re.findall(r"(?m)^(?:from|import) reviewlm.*", code)) == {"from reviewlm import lab"}
    surface = (Path(__file__).parents[1] / "docs/notebooks.md").read_text(encoding="utf-8").partition("## `lab`")[2]
    documented = set(re.findall(r"`(\w+)`", "".join(re.findall(r"(?m)^\| (`.*?) \|", surface))))
    assert set(re.findall(r"\blab\.(\w+)", code)) == documented
    assert documented == {name for name in vars(lab) if not name.startswith("_")}


def test_no_cell_changes_a_variable_that_cells_hand_on(cells):
    """Or a cell that is run again could give something else."""
    functions = {}
    names = [variables(cell.source, functions) for cell in cells]
    handed_on = set().union(*(read for read, _ in names))
    assert [name for name in handed_on if sum(name in written for _, written in names) > 1] == []
    for cell, (read, _) in zip(cells, names, strict=True):
        stores = [node for node in ast.walk(ast.parse(cell.source)) if isinstance(getattr(node, "ctx", 0), ast.Store)]
        assert (
            not {
                ast.unparse(node).partition("[")[0].partition(".")[0]
                for node in stores
                if not isinstance(node, ast.Name)
            }
            & read
        )
