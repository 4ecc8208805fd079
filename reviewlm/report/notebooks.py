"""Where the notebooks are, and copies of them for editing."""

import re
from collections.abc import Collection
from pathlib import Path

import nbformat

from reviewlm.errors import InputError
from reviewlm.kept import PACKAGE
from reviewlm.run import storage
from reviewlm.run.stages import StageSpec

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
    if not any("parameters" in tags(cell) for cell in notebook.cells):
        raise InputError(f"{path} has no cell with the tag parameters. Give that tag to the cell of its settings.")
    return notebook


def tags(cell: nbformat.NotebookNode) -> list[str]:
    return cell.metadata.get("tags", [])


def parameters(notebook: nbformat.NotebookNode) -> set[str]:
    """The names that its parameters cell sets."""
    cells = [cell.source for cell in notebook.cells if "parameters" in tags(cell)]
    return set(re.findall(r"^(\w+) *[:=]", "\n".join(cells), re.MULTILINE))


def check_parameters(row: StageSpec, given: Collection[str]) -> None:
    if missing := [key for key in (*row.settings(), "out", *["model"] * row.per_model) if key not in given]:
        raise InputError(
            f"The parameters cell of {row.notebook} lacks {', '.join(missing)}. "
            "Add that, or take a new copy of the notebook from `reviewlm init`."
        )


def copy_notebooks(folder: str | Path) -> tuple[list[str], list[str]]:
    """The names of the notebooks that were copied, and of those that were there already and are left alone."""
    folder = Path(folder).expanduser()
    shipped = sorted(NOTEBOOKS.glob("*.ipynb"))
    new = {path.name: path.read_bytes() for path in shipped if not (folder / path.name).exists()}
    storage.write(folder, new)
    return list(new), [path.name for path in shipped if path.name not in new]
