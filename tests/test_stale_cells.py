"""The rule for stale cells, on a few lines of code in a shell of this process."""

import sys
from types import SimpleNamespace

import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from reviewlm.report.cell_order import CellOrder, variables

CELLS = {
    "begin": "stage = begin()",
    "define": "def scaled(number):\n    return number * factor",
    "factor": "factor = 2",
    "load": "x = 1",
    "work": "y = scaled(x)",
    "show": "stage.table(y)",
    "finish": "stage.finish()",
}


@pytest.fixture
def run(monkeypatch, tmp_path):
    """Runs cells by their ids, and gives the first error. All have run once. A keyword is a new or an edited cell."""

    def begin():
        order.begin("notebook", lambda: "")
        return SimpleNamespace(table=lambda _: order.note(["table"]), finish=lambda: order.require(["table"]))

    def run(*ids, **edited):
        cells.update(edited)
        results = (shell.run_cell(cells[one], store_history=True, cell_id=one) for one in (*edited, *ids))
        return next((str(one.error_before_exec or one.error_in_exec) for one in results if not one.success), "")

    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # these are a shell's traces
    monkeypatch.setattr(sys, "ps1", "", raising=False)
    monkeypatch.setattr("builtins.__IPYTHON__", True, raising=False)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    shell = InteractiveShell(config=Config(HistoryManager={"enabled": False}), user_ns={"begin": begin})
    shell.showtraceback = lambda *_, **__: None
    order, cells = CellOrder(shell), dict(CELLS)
    assert not run(*CELLS)
    return run


@pytest.mark.parametrize("first", range(len(CELLS)))
def test_a_cell_and_those_below_it_can_run_again(run, first):
    assert not run(*list(CELLS)[first:])


@pytest.mark.parametrize("rerun", ["define", "factor", "load"])
@pytest.mark.parametrize("cell", ["show", "finish"])
def test_a_cell_that_was_skipped_is_named(run, rerun, cell):
    assert "Cell [5], with `y = scaled(x)`, is out of date, because cell [8] has run since" in run(rerun, cell)
    assert not run("work", "show", "finish")


def test_a_table_of_older_values_is_not_saved(run):
    assert run("work", "finish").startswith("Nothing is saved. Cell [6], with `stage.table(y)`")


def test_a_cell_that_failed_is_named_before_those_that_built_on_it(run):
    assert run(load="x = 1 / 0") and "Cell [8], with `x = 1 / 0`, did not finish" in run("finish")


@pytest.mark.parametrize("code", ["y", "number = y + 1", "import math as x0", "y +", "y.nothing", "%time y"])
def test_a_cell_of_ones_own_gets_in_nobodys_way(run, code):
    run(own=code)
    run("own")
    assert not run("finish") and not run("show", "finish")


def test_a_cell_of_ones_own_runs_under_a_warning(run, capsys):
    assert not run("load") and not run(own="print(y)")
    out, err = capsys.readouterr()
    assert out == "2\n" and "Cell [5]" in err


def test_a_variable_that_was_overwritten_further_down_is_not_shown(run):
    assert "Cell [5], with `y = scaled(x)`, set y, which cell [8] has changed since" in run("show", own="y = 0")


@pytest.mark.parametrize(
    ("code", "read", "written"),
    [
        ("a = b; c = a", "b", "ac"),
        ("a = a + 1", "a", "a"),
        ("a += b", "ab", "a"),
        ("[x * a for x in b]", "ab", ""),
        ("c = {x: {y + a for y in x} for x in b}", "ab", "c"),
        ("[x for x in x]", "x", ""),
        ("for x in a:\n    b = x", "a", "xb"),
        ("def f(x):\n    return a + x\nb = f(1)", "a", "fb"),
        ("def f(x):\n    return a + x", "", "f"),
        ("import os as a; from os import sep as b; c = lambda: d", "d", "c"),
    ],
)
def test_what_a_cell_reads_and_writes(code, read, written):
    assert variables(code, {}) == (set(read), set(written))
