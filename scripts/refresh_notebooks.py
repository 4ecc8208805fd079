"""Run the quick preset, and save its outputs into the notebooks for nbval to compare against."""

from pathlib import Path

import nbformat

from reviewlm.report import jobs
from reviewlm.report.notebooks import NOTEBOOKS
from reviewlm.report.pipeline import update_lecture, update_report
from reviewlm.report.plan import LECTURE, SECTIONS, stage_name
from reviewlm.run import manifest
from reviewlm.settings import QUICK_LECTURE, LectureSettings, from_preset, validate

RUN, LECTURE_RUN = Path("build/quick"), Path("build/lecture")


def main() -> None:
    update_report(from_preset("quick", {}), RUN)
    for job in manifest.JOBS:
        jobs.update_job(job, RUN, "quick", {})
    update_lecture(validate(LectureSettings, QUICK_LECTURE), LECTURE_RUN)
    for name in SECTIONS:
        path = NOTEBOOKS / f"{name}.ipynb"
        notebook = nbformat.read(path, as_version=4)
        folder = LECTURE_RUN if name == LECTURE else RUN
        executed = nbformat.read(folder / manifest.notebook_name(stage_name(name, "wide")), as_version=4)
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
