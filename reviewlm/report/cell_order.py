"""In JupyterLab, cells are run twice, interrupted and out of order. This finds those that are left stale.

The rule is make's: a cell is stale if one whose variables it read has run since. A cell that builds on a stale one
says which to run again. If it would show or save through `stage`, it does not run.
"""

import dis
import itertools
import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from types import CodeType
from typing import Any

from IPython.core.error import InputRejected

from reviewlm.errors import InputError


class StaleCell(InputError, InputRejected):
    def _render_traceback_(self) -> list[str]:
        return [str(self)]


@dataclass(frozen=True)
class Execution:
    count: int  # as in the margin
    code: str
    sources: dict[str, str]  # by variable read, the cell that had set it
    finished: bool
    changed: Callable[[], str]  # if a stage began here: what has changed since

    def run_again(self, why: str) -> str:
        line = next(iter(re.findall(r"(?m)^(?!import |from )[^\s)].*", self.code)), "")
        opening = line if len(line) < 50 else line[:50] + "…"
        return f"Cell [{self.count}], with `{opening}`, {why}. Run it again, and then the cells below it."


class CellOrder:
    """Follows one IPython shell. A cell is known by its id, or by its code where the front end sends none."""

    def __init__(self, shell: Any) -> None:
        self._shell, self._notebook, self._refusal = shell, "", ""
        self._latest: dict[str, Execution] = {}  # by cell, in the order of their first runs
        self._writers: dict[str, str] = {}  # by variable, or by file of an exhibit, the cell that set it
        self._functions: dict[str, set[str]] = {}
        self._made: set[str] = set()  # by the cell that is running
        self._changed: Callable[[], str] = str
        shell.events.register("pre_run_cell", self._before)
        shell.events.register("post_run_cell", self._after)
        shell.ast_transformers.append(self)

    def begin(self, notebook: str, changed: Callable[[], str]) -> None:
        """A stage begins in the cell that is running. Two notebooks in one kernel may have cells with the same id."""
        if notebook != self._notebook:
            self._notebook, self._latest, self._writers, self._functions = notebook, {}, {}, {}
        self._changed = changed

    def note(self, files: Iterable[str]) -> None:
        """The cell that is running has made these exhibits."""
        self._made.update(files)

    def require(self, files: Iterable[str]) -> None:
        if advice := self._stale(self._sources(set(files) - self._made)):
            raise StaleCell(f"Nothing is saved. {advice}")

    def visit(self, tree: Any) -> Any:
        """Only as one of the shell's AST transformers can we stop a cell."""
        if self._refusal:
            raise StaleCell(self._refusal)
        return tree

    def _before(self, info: Any) -> None:
        sources = self._sources(self._names(info)[0])
        advice = self._stale(sources) or self._overwritten(info.cell_id or info.raw_cell, sources)
        if "stage" in sources:
            self._refusal = advice
        elif advice:
            print(advice, file=sys.stderr)

    def _after(self, result: Any) -> None:
        if result and not result.error_before_exec:
            cell, (read, written) = result.info.cell_id or result.info.raw_cell, self._names(result.info)
            count, code = result.execution_count or 0, result.info.raw_cell
            self._latest[cell] = Execution(count, code, self._sources(read), result.success, self._changed)
            self._writers |= dict.fromkeys(written | self._made, cell)
        self._refusal, self._made, self._changed = "", set(), str

    def _names(self, info: Any) -> tuple[set[str], set[str]]:
        try:
            return variables(self._shell.transform_cell(info.raw_cell), self._functions)
        except (SyntaxError, ValueError):  # the shell reports it
            return set(), set()

    def _sources(self, names: set[str]) -> dict[str, str]:
        return {name: self._writers[name] for name in names & self._writers.keys()}

    def _stale(self, sources: dict[str, str]) -> str:
        """Advice on the first stale cell of those that set these variables, and of all that they build on."""
        needed = _reached(sources.values(), lambda cell: self._latest[cell].sources.values())
        for one in (one for cell, one in self._latest.items() if cell in needed):
            if not one.finished:
                return one.run_again("did not finish")
            if change := one.changed():
                return one.run_again(f"is out of date, because {change}")
            if (newest := max((self._latest[cell].count for cell in one.sources.values()), default=0)) > one.count:
                return one.run_again(f"is out of date, because cell [{newest}] has run since")
        return ""

    def _overwritten(self, cell: str, sources: dict[str, str]) -> str:
        """A variable that this cell read last time has since been set by itself, or by one further down."""
        if not (last := self._latest.get(cell)):
            return ""
        for name, source in last.sources.items():
            first, second = self._latest[source], self._latest[sources.get(name, source)]
            if first.count < last.count <= second.count:
                return first.run_again(f"set {name}, which cell [{second.count}] has changed since")
        return ""


@cache
def cell_order(shell: Any) -> CellOrder:
    return CellOrder(shell)


def variables(code: str, functions: dict[str, set[str]]) -> tuple[set[str], set[str]]:
    """The globals that the code reads before it sets them, and those that it sets, imports aside.

    A function's globals are read by the code that names it. `functions` holds them, and gains those defined here.
    """
    read, written = set[str](), set[str]()
    for before, step in itertools.pairwise(dis.get_instructions(compile(code, "cell", "exec"))):
        if step.opname == "STORE_NAME" and not before.opname.startswith("IMPORT"):
            written.add(step.argval)
        elif isinstance(inner := step.argval, CodeType) and inner.co_name.isidentifier():  # and not "<lambda>"
            functions[inner.co_name] = _globals(inner)
        elif isinstance(inner, CodeType) or step.opname == "LOAD_NAME":
            named = _globals(inner) if isinstance(inner, CodeType) else [inner]
            read |= _reached(named, lambda name: functions.get(name, ())) - written
    return read, written


def _globals(code: CodeType) -> set[str]:
    own = {step.argval for step in dis.get_instructions(code) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    return own.union(*(_globals(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def _reached(starts: Iterable[str], following: Callable[[str], Iterable[str]]) -> set[str]:
    """These, all that follow them, and so on."""
    found, new = set[str](), set(starts)
    while new:
        found |= new
        new = {after for one in new for after in following(one)} - found
    return found
