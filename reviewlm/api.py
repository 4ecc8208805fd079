"""`reviewlm report`, from Python."""

from pathlib import Path
from typing import Any

from reviewlm.report import pipeline
from reviewlm.run.reader import Run
from reviewlm.run.uploads import as_sources
from reviewlm.settings import from_preset


def build_report(
    data: Any = None,
    *,
    out: str | Path | None = None,
    preset: str = "standard",
    notebooks: str | Path | None = None,
    **settings: Any,
) -> Run:
    """Run the notebooks that are out of date, build `out`/report.html, and give the run.

    `data` is a DataFrame, a list of reviews, or what `--data` takes. `settings` override those of the preset.
    """
    folder = Path(out or f"reports/{preset}").expanduser()
    chosen = from_preset(preset, settings)  # first, so that a wrong setting leaves no folder
    if data is not None:
        chosen = from_preset(preset, settings | {"data": as_sources(data, folder, chosen.text_column)})
    pipeline.build_report(chosen, folder, notebooks=Path(notebooks).expanduser() if notebooks else None)
    return Run(folder, device=chosen.device)
