"""In JupyterLab, cells are run twice, interrupted and out of order. This finds the variables that are left stale.

A cell that would use one says which cell to run again. If it would show or save through `stage`, it does not run.
"""

import ast
import symtable
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from IPython.core.error import InputRejected

from reviewlm.errors import InputError

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class StaleCell(InputError, InputRejected):
    def _render_traceback_(self) -> list[str]:
        return [str(self)]


@dataclass
class Names:
    """The global variables of some code, imports aside."""

    read: set[str] = field(default_factory=set)  # before it sets them
    written: set[str] = field(default_factory=set)
    read_by: dict[str, set[str]] = field(default_factory=dict)  # by function, when that is called

    @classmethod
    def of(cls, code: str) -> "Names":
        names = cls()
        for statement in ast.parse(code).body:
            table = symtable.symtable(ast.unparse(_AsGenerators().visit(statement)), "cell", "exec")
            read, written = _globals_read(table), {one.get_name() for one in table.get_symbols() if one.is_assigned()}
            read = read.union(*(names.read_by.get(name, ()) for name in read))
            if isinstance(statement, _FUNCTIONS):
                names.read_by[statement.name] = read
            elif isinstance(statement, ast.AugAssign):
                names.read |= (read | written) - names.written
            else:  # a loop or a branch is taken to set a variable before it reads it
                names.read |= read - names.written - (written if hasattr(statement, "body") else set())
            names.written |= written
        return names


class _AsGenerators(ast.NodeTransformer):
    """From Python 3.12, symtable lists a comprehension's variables as the enclosing code's, but not a generator's."""

    def visit(self, node: ast.AST) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node, ast.DictComp):
            return ast.GeneratorExp(ast.Tuple([node.key, node.value], ast.Load()), node.generators)
        return ast.GeneratorExp(node.elt, node.generators) if isinstance(node, ast.ListComp | ast.SetComp) else node


def _globals_read(table: symtable.SymbolTable) -> set[str]:
    own = {one.get_name() for one in table.get_symbols() if one.is_referenced() and one.is_global()}
    return own.union(*map(_globals_read, table.get_children()))


@dataclass(eq=False)
class _Execution:
    cell: str  # its id, or its source where the front end sends none
    opening: str
    names: Names
    sources: dict[str, "_Execution"] = field(default_factory=dict)  # by variable read
    count: int = 0  # as in the margin
    failed: bool = False
    check: Callable[[], str] | None = None  # where a stage began: what has changed since


class CellOrder:
    """Follows one IPython shell."""

    def __init__(self, shell: Any) -> None:
        self._shell, self._notebook, self._refusal = shell, "", ""
        self._latest: dict[str, _Execution] = {}  # by cell
        self._writers: dict[str, _Execution] = {}  # by variable, or by file of an exhibit
        self._running: _Execution | None = None
        shell.events.register("pre_run_cell", self._before)
        shell.events.register("post_run_cell", self._after)
        shell.ast_transformers.append(self)

    def begin(self, notebook: str, check: Callable[[], str]) -> None:
        """A stage begins in the cell that is running. Two notebooks in one kernel may have cells with the same id."""
        if notebook != self._notebook:
            self._notebook, self._latest, self._writers = notebook, {}, {}
            self._running = _Execution("", "", Names())
        if self._running:
            self._running.check = check

    def note(self, files: Iterable[str]) -> None:
        """The cell that is running has made these exhibits."""
        if self._running:
            self._writers |= dict.fromkeys(files, self._running)

    def require(self, files: Iterable[str]) -> None:
        makers = {self._writers[name] for name in files if name in self._writers} - {self._running}
        if advice := self._advice(makers):
            raise StaleCell(f"Nothing is saved. {advice}")

    def visit(self, tree: ast.AST) -> ast.AST:
        """Only as one of the shell's AST transformers can we stop a cell."""
        if self._refusal:
            raise StaleCell(self._refusal)
        return tree

    def _before(self, info: Any) -> None:
        self._running = now = self._parsed(info)
        read, waiting = set[str](), list(now.names.read)
        while waiting:
            if (name := waiting.pop()) not in read:
                read.add(name)
                writer = self._writers.get(name)
                waiting += writer.names.read_by.get(name, set()) - now.names.written if writer else ()
        now.sources = {name: self._writers[name] for name in read if name in self._writers}
        if not (advice := self._advice(now.sources.values()) or self._overwritten(now)):
            return
        if "stage" in now.sources:
            self._refusal = advice
        else:
            print(advice, file=sys.stderr)

    def _after(self, result: Any) -> None:
        now, refused, self._running, self._refusal = self._running, self._refusal, None, ""
        if not now or not result or result.error_before_exec or refused:
            return
        if not now.cell:  # the first of its notebook to be followed
            check, now = now.check, self._parsed(result.info)
            now.check = check
        now.count, now.failed = result.execution_count or 0, not result.success
        self._latest[now.cell] = now
        self._writers |= dict.fromkeys(now.names.written, now)

    def _parsed(self, info: Any) -> _Execution:
        try:
            names = Names.of(self._shell.transform_cell(info.raw_cell))
        except (SyntaxError, ValueError):  # the shell reports it
            names = Names()
        lines = [line for line in info.raw_cell.splitlines() if line.strip()]
        opening = next((line for line in lines if not line.startswith(("import ", "from ", " ", ")"))), "")
        return _Execution(info.cell_id or info.raw_cell, opening, names)

    def _advice(self, executions: Iterable[_Execution]) -> str:
        """Names the first cell to run again, so that all that these have made is fresh."""
        seen: dict[_Execution, tuple[_Execution, str] | None] = {}

        def stale(one: _Execution) -> tuple[_Execution, str] | None:
            if one not in seen:
                seen[one] = None
                latest = [self._latest.get(source.cell, source) for source in one.sources.values()]
                seen[one] = earliest(latest) or own_fault(one, latest)
            return seen[one]

        def own_fault(one: _Execution, latest: list[_Execution]) -> tuple[_Execution, str] | None:
            if one.failed:
                return one, "did not finish"
            if change := one.check and one.check():
                return one, f"is out of date, because {change}"
            newer = [new for old, new in zip(one.sources.values(), latest, strict=True) if new not in (old, one)]
            return (one, f"is out of date, because cell [{newer[0].count}] has run since") if newer else None

        def earliest(some: Iterable[_Execution]) -> tuple[_Execution, str] | None:
            return min(filter(None, map(stale, some)), key=lambda found: found[0].count, default=None)

        found = earliest(self._latest.get(one.cell, one) for one in executions)
        return _run_again(*found) if found else ""

    def _overwritten(self, now: _Execution) -> str:
        """A variable that this cell read last time has since been set by itself, or by one further down."""
        if not (last := self._latest.get(now.cell)):
            return ""
        for name, source in last.sources.items():
            writer = now.sources.get(name, source)
            if self._latest.get(source.cell) is source and writer is not source and writer.count >= last.count:
                return _run_again(source, f"set {name}, which cell [{writer.count}] has changed since")
        return ""


def _run_again(execution: _Execution, why: str) -> str:
    opening = execution.opening if len(execution.opening) < 50 else execution.opening[:50] + "…"
    return f"Cell [{execution.count}], with `{opening}`, {why}. Run it again, and then the cells below it."


@cache
def cell_order(shell: Any) -> CellOrder:
    return CellOrder(shell)
