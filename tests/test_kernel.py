import asyncio
import contextlib
import json
import sys
from importlib import metadata

import nbformat
import pytest
from packaging.requirements import Requirement

from reviewlm import InputError
from reviewlm.report import notebooks
from reviewlm.report.kernel import Kernel


def printed(kernel, code, folder):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    (cell,) = kernel.run_notebook(notebook, {}, folder / "out.ipynb").cells
    assert cell.execution_count == 1
    return cell.outputs[0].text.splitlines()


def test_notebooks_share_a_kernel_but_no_variables(tmp_path):
    with contextlib.closing(Kernel()) as kernel:
        (process,) = printed(kernel, "import os; secret = 1; print(os.getpid())", tmp_path)
        assert printed(kernel, "import os; print(os.getpid(), 'secret' in globals())", tmp_path) == [f"{process} False"]


def test_the_users_kernels_and_profile_play_no_part(tmp_path, monkeypatch):
    foreign = {"argv": ["/no/such/python", "{connection_file}"], "display_name": "Python 3", "language": "python"}
    for name, content in {
        "kernels/python3/kernel.json": json.dumps(foreign),
        "profile_default/startup/0.py": "x = 1",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(content)
    for variable in ("JUPYTER_PATH", "IPYTHONDIR"):
        monkeypatch.setenv(variable, str(tmp_path))
    with contextlib.closing(Kernel()) as kernel:
        assert printed(kernel, "import sys; print(sys.prefix, 'x' in dir())", tmp_path) == [f"{sys.prefix} False"]


def test_an_edited_notebook_must_take_parameters(tmp_path):
    nbformat.write(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("out = 'x'")]), tmp_path / "01.ipynb")
    with pytest.raises(InputError, match="tag parameters"):
        notebooks.read("01", tmp_path)


def test_it_runs_inside_another_notebook(tmp_path):
    async def cell():
        other = asyncio.create_task(asyncio.sleep(0, "untouched"))
        with contextlib.closing(Kernel()) as kernel:
            return printed(kernel, "print(1)", tmp_path), await other

    assert asyncio.run(cell()) == (["1"], "untouched")


def test_the_oldest_jupyter_core_allowed_has_ensure_event_loop():
    (required,) = (Requirement(line) for line in metadata.requires("reviewlm") if line.startswith("jupyter-core"))
    assert "5.6.1" not in required.specifier
