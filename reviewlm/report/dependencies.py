"""The package's code that a notebook can reach, so that a change elsewhere does not make it run again."""

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from IPython.core.inputtransformer2 import TransformerManager

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


@dataclass
class _Module:
    """Each part is a top-level statement, under the names that it defines, or under "" if it defines none."""

    imports: dict[str, str] = field(default_factory=dict)  # the dotted path behind a name
    code: dict[str, list[str]] = field(default_factory=dict)
    mentions: dict[str, set[str]] = field(default_factory=dict)  # dotted names


def reachable(cells: Iterable[str], package: Path, ignored: tuple[str, ...]) -> dict[str, list[str]]:
    """By dotted path, each function, class and constant that the cells name, and that those name in turn.

    The code is without comments, docstrings and the types of arguments. The `ignored` modules are not entered.
    """
    modules = {
        ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__"): path
        for path in package.rglob("*.py")
    }
    notebook = _parsed("\n".join(filter(_is_python, map(TransformerManager().transform_cell, cells))))
    found: dict[str, list[str]] = {}
    waiting = [path for name in notebook.mentions for path in _mentioned(notebook, "", name)]
    waiting += [path.removesuffix(".*") for path in notebook.imports.values() if path.endswith(".*")]
    seen = set()
    while waiting:
        path = waiting.pop()
        owner = max((name for name in modules if f"{path}.".startswith(f"{name}.")), key=len, default="")
        if path in seen or not owner or f"{owner}.".startswith(tuple(f"{package.name}.{name}." for name in ignored)):
            continue
        seen.add(path)
        module = _parsed(modules[owner].read_text(encoding="utf-8"))
        name, dot, rest = path[len(owner) + 1 :].partition(".")
        if name in module.imports:
            waiting.append(module.imports[name] + dot + rest)
        for part in {name, ""} & module.code.keys() if name else module.code:
            found[f"{owner}.{part}"] = module.code[part]
            waiting += _mentioned(module, owner, part)
    return found


def _mentioned(module: _Module, own: str, part: str) -> Iterator[str]:
    for dotted in module.mentions[part]:
        name, dot, rest = dotted.partition(".")
        if name in module.imports:
            yield module.imports[name] + dot + rest
        if own and name in module.code:
            yield f"{own}.{name}"


def _is_python(cell: str) -> bool:
    try:
        return bool(ast.parse(cell))
    except SyntaxError:  # running it will report that
        return False


@cache
def _parsed(source: str) -> _Module:
    module, tree = _Module(), ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            for alias in node.names:
                name = (alias.asname or alias.name).replace("*", f"*{node.module}")
                module.imports[name] = f"{node.module}.{alias.name}"
        elif isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                module.imports[alias.asname or top] = alias.name if alias.asname else top
        elif isinstance(node, ast.arg):
            node.annotation = None
        elif isinstance(node, (ast.Module, *_DEFINITIONS)):
            node.body = node.body[ast.get_docstring(node) is not None :]
            if isinstance(node, ast.FunctionDef):
                node.returns = None
    for statement in tree.body:
        if isinstance(statement, ast.Import | ast.ImportFrom) or ast.unparse(statement).startswith("if TYPE_CHECKING"):
            continue
        for name in _defined(statement) or [""]:
            module.code.setdefault(name, []).append(ast.unparse(statement))
            module.mentions.setdefault(name, set()).update(_dotted(statement))
    return module


def _defined(statement: ast.stmt) -> list[str]:
    if isinstance(statement, _DEFINITIONS):
        return [statement.name]
    stored = (node for node in ast.walk(statement) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
    return [node.id for node in stored] if isinstance(statement, ast.Assign | ast.AnnAssign) else []


def _dotted(node: ast.AST | None) -> Iterator[str]:
    """Each name that is read, with all the attributes after it."""
    root = node
    while isinstance(root, ast.Attribute):
        root = root.value
    if node and isinstance(root, ast.Name):
        yield ast.unparse(node)
    elif node:
        for child in ast.iter_child_nodes(node):
            yield from _dotted(child)
