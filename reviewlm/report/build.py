"""`reviewlm report`, from Python."""

import os
from pathlib import Path
from typing import Any

from reviewlm.report import jobs, pipeline
from reviewlm.report.own_data import settings_for
from reviewlm.run.reader import Run
from reviewlm.run.uploads import as_sources
from reviewlm.settings import LectureSettings, from_preset, validate


def build_report(
    data: Any = None,
    *,
    out: str | Path | None = None,
    preset: str | None = None,
    notebooks: str | Path | None = None,
    **settings: Any,
) -> Run:
    """Run the notebooks that are out of date, build `out`/report.html, and give the run.

    `data` is a DataFrame, a list of reviews, or what `--data` takes; by default the run's own. `settings` override
    those of the preset, which is standard by default.
    """
    folder = Path(out or f"reports/{preset or 'standard'}").expanduser()
    if data is not None:  # the settings are checked first, so that a wrong one leaves no folder
        settings["data"] = as_sources(data, folder, from_preset(preset or "standard", settings).text_column)
    chosen = settings_for(folder, preset, settings, named=bool(out))
    edited = Path(notebooks).expanduser() if notebooks else None
    pipeline.update_report(chosen, folder, notebooks=edited, own_data=data is None)
    return Run(folder, device=chosen.device)


def update(
    command: str, overrides: dict[str, Any], out: str | Path | None, preset: str | None, notebooks: Path | None
) -> Path | None:
    """What the commands report, segments, synthetic and lecture do. Gives the page, but in a helper of `torchrun`."""
    if command == "lecture":
        folder = Path(out or "reports/lecture").expanduser()
        return pipeline.update_lecture(validate(LectureSettings, overrides), folder, notebooks=notebooks)
    folder = Path(out or f"reports/{preset or 'standard'}").expanduser()
    if command != "report":
        job = {"segments": "10_segments", "synthetic": "11_synthetic_data"}[command]
        return jobs.update_job(job, folder, preset, overrides, notebooks)
    settings, own_data = settings_for(folder, preset, overrides, named=bool(out)), "data" not in overrides
    if "TORCHELASTIC_RUN_ID" not in os.environ:  # which torchrun sets
        return pipeline.update_report(settings, folder, notebooks=notebooks, own_data=own_data)
    from reviewlm.report import torchrun

    return torchrun.join_report(settings, folder, notebooks=notebooks, own_data=own_data)
