"""The commands that build a page, from Python and from the command line."""

import os
from pathlib import Path
from typing import Any

from reviewlm.report import pipeline
from reviewlm.report.own_data import settings_for, with_studies
from reviewlm.run.reader import Run
from reviewlm.run.uploads import as_sources
from reviewlm.settings import from_preset

Folder = str | Path | None


def build_report(
    data: Any = None, *, out: Folder = None, preset: str | None = None, notebooks: Folder = None, **settings: Any
) -> Run:
    """Run the notebooks that are out of date, build `out`/report.html, and give the run.

    `data` is a DataFrame, a list of reviews, or what `--data` takes; by default the run's own. `settings` override
    those of the preset, which is standard by default.
    """
    return _build("report", data, out, preset, notebooks, settings)


def build_studies(
    data: Any = None, *, out: Folder = None, preset: str | None = None, notebooks: Folder = None, **settings: Any
) -> Run:
    """As `build_report`, with `steered` and the studies of decoding, steering and exposure bias added to the page."""
    return _build("studies", data, out, preset, notebooks, settings)


def build_segments(
    data: Any = None, *, out: Folder = None, preset: str | None = None, notebooks: Folder = None, **settings: Any
) -> Run:
    """As `build_report`, for `out`/segments.html."""
    return _build("segments", data, out, preset, notebooks, settings)


def build_synthetic(
    data: Any = None, *, out: Folder = None, preset: str | None = None, notebooks: Folder = None, **settings: Any
) -> Run:
    """As `build_report`, for `out`/synthetic.csv and its page."""
    return _build("synthetic", data, out, preset, notebooks, settings)


def build_lecture(*, out: Folder = None, notebooks: Folder = None, **settings: Any) -> Run:
    """Run the lecture's walkthrough in `out`. `data` and `vectors` are among its settings."""
    update("lecture", settings, out, None, notebooks)
    return Run(_folder(out, "lecture"))


def update(command: str, overrides: dict[str, Any], out: Folder, preset: str | None, notebooks: Folder) -> Path | None:
    """What each command that builds a page does. Gives the page, but in a helper of `torchrun`."""
    folder = _folder(out, "lecture" if command == "lecture" else preset)
    settings, own_data = settings_for(command, folder, preset, overrides, named=bool(out)), "data" not in overrides
    command, settings = with_studies(command, folder, settings, models_given="models" in overrides)
    edited = Path(notebooks).expanduser() if notebooks else None
    if "TORCHELASTIC_RUN_ID" not in os.environ:  # which torchrun sets
        return pipeline.update(command, settings, folder, edited=edited, own_data=own_data)
    from reviewlm.report import torchrun

    return torchrun.join(command, settings, folder, edited=edited, own_data=own_data)


def _build(command: str, data: Any, out: Folder, preset: str | None, notebooks: Folder, given: dict[str, Any]) -> Run:
    folder = _folder(out, preset)
    if data is not None:  # the settings are checked first, so that a wrong one leaves no folder
        given["data"] = as_sources(data, folder, from_preset(preset or "standard", given).text_column)
    update(command, given, out, preset, notebooks)
    return Run(folder, device=Run(folder).settings["device"])


def _folder(out: Folder, name: str | None) -> Path:
    return Path(out or f"reports/{name or 'standard'}").expanduser()
