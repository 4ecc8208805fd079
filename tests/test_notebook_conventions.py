"""What keeps nbval's comparison from passing by default."""

import ast

import nbformat
import pytest

from reviewlm.report.cell_order import Names
from reviewlm.report.notebooks import NOTEBOOKS
from reviewlm.report.plan import SECTIONS, notebook_defaults


@pytest.fixture(params=SECTIONS)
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
    assert values.keys() - {"out", "model"} == SECTIONS[name].model_fields.keys()
    settings = SECTIONS[name](**{key: values[key] for key in SECTIONS[name].model_fields})
    assert settings.model_dump().items() <= notebook_defaults(name).model_dump().items()


def test_every_cell_has_run_without_a_warning(cells):
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert not [o for cell in cells for o in cell.outputs if o.output_type == "error" or o.get("name") == "stderr"]


def test_exempt_cells_assert_a_bound_and_others_are_compared(cells):
    exempt = [cell for cell in cells if tagged(cell, "nbval-ignore-output")]
    for cell in exempt:
        assert any(isinstance(node, ast.Assert) for node in ast.walk(ast.parse(cell.source))), cell.source
    assert sum(bool(cell.outputs) for cell in cells if cell not in exempt) >= 2


def test_no_cell_changes_a_variable_that_cells_hand_on(cells):
    """Or a cell that is run again could give something else."""
    names = [Names.of(cell.source) for cell in cells]
    handed_on = set().union(*(one.read for one in names))
    assert [name for name in handed_on if sum(name in one.written for one in names) > 1] == []
    for cell, own in zip(cells, names, strict=True):
        stores = [node for node in ast.walk(ast.parse(cell.source)) if isinstance(getattr(node, "ctx", 0), ast.Store)]
        assert (
            not {
                ast.unparse(node).partition("[")[0].partition(".")[0]
                for node in stores
                if not isinstance(node, ast.Name)
            }
            & own.read
        )
