"""Where the notebooks are, and copies of them for editing."""

import re
from pathlib import Path

import nbformat

from reviewlm.errors import InputError
from reviewlm.run import storage

PACKAGE = Path(__file__).parents[1]
# A wheel has them in the package, and a clone beside it.
NOTEBOOKS = PACKAGE / "notebooks" if (PACKAGE / "notebooks").is_dir() else PACKAGE.parent / "notebooks"


def read(name: str, folder: Path | None = None) -> nbformat.NotebookNode:
    path = (folder or NOTEBOOKS) / f"{name}.ipynb"
    if not path.is_file():
        raise InputError(f"There is no {path}. Give a folder that `reviewlm init` has filled.")
    try:
        notebook = nbformat.read(path, as_version=4)
    except (ValueError, AttributeError, nbformat.ValidationError):
        raise InputError(f"{path} is not a notebook. Restore it, or delete it and run `reviewlm init`.") from None
    if not any("parameters" in cell.metadata.get("tags", []) for cell in notebook.cells):
        raise InputError(f"{path} has no cell with the tag parameters. Give that tag to the cell of its settings.")
    return notebook


def parameters(notebook: nbformat.NotebookNode) -> set[str]:
    """The names that its parameters cell sets."""
    cells = [cell.source for cell in notebook.cells if "parameters" in cell.metadata.get("tags", [])]
    return set(re.findall(r"^(\w+) *[:=]", "\n".join(cells), re.MULTILINE))


def copy_to(folder: Path) -> tuple[list[str], list[str]]:
    """The names of the notebooks that were copied, and of those that were there already and are left alone."""
    shipped = sorted(NOTEBOOKS.glob("*.ipynb"))
    new = {path.name: path.read_bytes() for path in shipped if not (folder / path.name).exists()}
    storage.write(folder, new)
    return list(new), [path.name for path in shipped if path.name not in new]
