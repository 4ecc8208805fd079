"""Run the quick preset, and save its outputs into the notebooks for nbval to compare against."""

from pathlib import Path

import nbformat

from reviewlm.report.build import update
from reviewlm.report.notebooks import NOTEBOOKS
from reviewlm.run import manifest
from reviewlm.run.stages import LECTURE, STAGES
from reviewlm.settings import PRESETS, QUICK_LECTURE

RUN, LECTURE_RUN = Path("build/quick"), Path("build/lecture")


def main() -> None:
    for command in ("report", "segments", "synthetic"):
        update(command, {"data": PRESETS["quick"]["data"]}, RUN, "quick", None)
    update("lecture", QUICK_LECTURE, LECTURE_RUN, None, None)
    for name, row in STAGES.items():
        path = NOTEBOOKS / f"{name}.ipynb"
        notebook = nbformat.read(path, as_version=4)
        folder = LECTURE_RUN if name == LECTURE else RUN
        executed = nbformat.read(folder / manifest.notebook_name(row.stage("wide" * row.per_model)), as_version=4)
        results = [cell for cell in executed.cells if "injected-parameters" not in cell.metadata.get("tags", [])]
        pairs = [pair for pair in zip(notebook.cells, results, strict=True) if pair[0].cell_type == "code"]
        for count, (cell, result) in enumerate(pairs, 1):
            cell.execution_count, cell.outputs = count, result.outputs
            for output in cell.outputs:
                if "execution_count" in output:
                    output.execution_count = count
        nbformat.write(notebook, path)


if __name__ == "__main__":
    main()
