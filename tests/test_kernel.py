import asyncio
import contextlib
import json
import sys
import time
from unittest.mock import Mock

import nbformat
import pytest

from reviewlm import InputError, NotebookError
from reviewlm.report import notebooks
from reviewlm.report.kernel import Kernel, log
from reviewlm.run import storage


def printed(kernel, code):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    (cell,) = kernel.run_notebook(notebook, {}).result().cells
    assert cell.execution_count == 1
    return cell.outputs[0].text.splitlines()


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    """It is started by a user who has a kernel and a profile of their own."""
    home = tmp_path_factory.mktemp("jupyter")
    foreign = {"argv": ["/no/such/python", "{connection_file}"], "display_name": "Python 3", "language": "python"}
    files = {"kernels/python3/kernel.json": json.dumps(foreign), "profile_default/startup/0.py": "x = 1"}
    storage.write(home, {name: content.encode() for name, content in files.items()})
    with pytest.MonkeyPatch.context() as patch:
        for variable in ("JUPYTER_PATH", "IPYTHONDIR"):
            patch.setenv(variable, str(home))
        with contextlib.closing(Kernel()) as kernel:
            yield kernel


def test_the_users_kernels_and_profile_play_no_part(kernel):
    code = "import os, sys; print(sys.prefix, os.listdir(get_ipython().profile_dir.startup_dir))"
    assert printed(kernel, code) == [f"{sys.prefix} ['README']"]


def test_notebooks_share_a_kernel_but_no_variables(kernel):
    (process,) = printed(kernel, "import os; secret = 1; print(os.getpid())")
    assert printed(kernel, "import os; print(os.getpid(), 'secret' in globals())") == [f"{process} False"]


def test_a_stage_that_starts_during_a_bar_has_its_own_line_in_a_log(kernel, capsys):
    code = "from reviewlm.progress import progress; next(bar := iter(progress(range(9), 'Writing')))"
    kernel.run_code(code).result()
    log("[6/9] 05_thesis_tables")
    err = capsys.readouterr().err
    assert "[6/9] 05_thesis_tables" in err.splitlines() and "Writing   0%" in err and "\r" not in err


def test_a_failure_names_its_cell_and_leaves_the_notebook(kernel):
    with pytest.raises(NotebookError, match=r"in cell \[1\] with ZeroDivisionError"):
        printed(kernel, "1 / 0")
    assert b"ZeroDivisionError" in kernel.executed.read_bytes()


def test_a_kernel_can_be_closed_while_it_starts():
    with contextlib.closing(Kernel()) as kernel:
        endless = kernel.run_code("import time; time.sleep(100)")
    assert endless.exception(0)


def test_a_second_interruption_while_closing_leaves_no_cell_running(tmp_path, monkeypatch):
    kernel = Kernel()
    endless = kernel.run_code(f"import os, time; os.mkdir({str(tmp_path / 'begun')!r}); time.sleep(100)")
    while not (tmp_path / "begun").exists():
        time.sleep(0.01)
    monkeypatch.setattr("reviewlm.report.kernel.wait", Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        kernel.close()
    assert "its kernel died, most likely for lack of memory" in str(endless.exception(30))


def test_an_edited_notebook_must_take_parameters(tmp_path):
    nbformat.write(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("out = 'x'")]), tmp_path / "01.ipynb")
    with pytest.raises(InputError, match="tag parameters"):
        notebooks.read("01", tmp_path)


def test_it_runs_inside_another_notebook(kernel):
    async def cell():
        other = asyncio.create_task(asyncio.sleep(0, "untouched"))
        Kernel().close()
        return printed(kernel, "print(1)"), await other

    assert asyncio.run(cell()) == (["1"], "untouched")
