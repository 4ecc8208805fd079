"""`reviewlm report`, from Python."""

from pathlib import Path
from typing import Any

from reviewlm.report import pipeline
from reviewlm.report.own_data import settings_for
from reviewlm.run.reader import Run
from reviewlm.run.uploads import as_sources
from reviewlm.settings import from_preset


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
