"""Which stages of a run are finished, and which files belong to each.

A stage's name starts with its notebook's number, and it builds on all stages with a lower one.
When what a stage hands on changes, the later stages are discarded, so a folder never holds stale results.
"""

import hashlib
import importlib.metadata
import platform
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from reviewlm.errors import InputError
from reviewlm.run import formats
from reviewlm.run.formats import Files

FORMAT_VERSION = 1
_PACKAGES = ("reviewlm", "torch", "sentence-transformers", "transformers", "scikit-learn", "numpy", "pandas")


@dataclass(frozen=True)
class Record:
    """A finished stage."""

    settings: dict[str, Any]
    metrics: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, str] = field(default_factory=dict)  # SHA-256 by data file
    versions: dict[str, str] = field(default_factory=dict)
    files: list[str] = field(default_factory=list)
    digest: str = ""  # of the metrics and the files that later stages read
    recipe: str = ""  # of all that made the stage; empty if its notebook was run by hand
    seconds: float = 0.0


def check_writable(folder: Path) -> None:
    """Refuse a folder that holds anything other than a run. Writes nothing."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file. Give a folder for the run.")
    if folder.exists() and any(not path.name.startswith(".") for path in folder.iterdir()):
        read_summary(folder, remedy="It is left as it is. Give a new or an empty folder.")


def create(folder: Path) -> None:
    check_writable(folder)
    if not (folder / "settings.json").exists():
        _summarise(folder)


def read_summary(folder: Path, remedy: str = "Give a folder that `reviewlm report` wrote.") -> dict[str, Any]:
    """The contents of settings.json, which marks a folder as a run."""
    try:
        summary = formats.read_json(folder / "settings.json")
        newer = summary["format_version"] > FORMAT_VERSION
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(f"{folder} is not a reviewlm run. {remedy}") from None
    if newer:
        raise InputError(f"{folder} was saved in a newer format, {summary['format_version']}. Upgrade reviewlm.")
    return summary


def read_metrics(folder: Path) -> dict[str, Any]:
    return formats.read_json(folder / "metrics.json")


def records(folder: Path) -> dict[str, Record]:
    return {path.stem: Record(**formats.read_json(path)) for path in sorted(folder.glob("stages/*.json"))}


def commit(folder: Path, stage: str, record: Record, handed_on: Files, exhibits: Files) -> None:
    """Replace a stage's results. `handed_on` is what later stages read; `exhibits` are figures and tables."""
    parts = [*handed_on.values(), formats.to_json(record.metrics)]
    digest = hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()
    before = records(folder).get(stage)
    if before is None or before.digest != digest:
        _remove_later(folder, stage)
    _remove(folder, stage)
    files = handed_on | exhibits
    formats.write(folder, files)
    versions = {"python": platform.python_version()} | {name: importlib.metadata.version(name) for name in _PACKAGES}
    _write_record(folder, stage, replace(record, versions=versions, files=sorted(files), digest=digest))


def sign(folder: Path, stage: str, recipe: str, seconds: float) -> None:
    """Note what made a stage that has just committed, and take in its executed notebook."""
    record = records(folder)[stage]
    files = [*record.files, formats.notebook_name(stage)]
    _write_record(folder, stage, replace(record, files=files, recipe=recipe, seconds=round(seconds, 1)))


def discard(folder: Path, stage: str) -> None:
    _remove_later(folder, stage)
    _remove(folder, stage)
    _summarise(folder)


def _remove_later(folder: Path, stage: str) -> None:
    for later in reversed(records(folder)):
        if later[:2] > stage[:2]:
            _remove(folder, later)


def _remove(folder: Path, stage: str) -> None:
    """The record goes first, so that an interruption cannot leave one whose files are missing."""
    (folder / formats.PAGE).unlink(missing_ok=True)
    if record := records(folder).get(stage):
        (folder / f"stages/{stage}.json").unlink()
        for path in (folder / name for name in record.files):
            if path.resolve().is_relative_to(folder.resolve()):  # a record is data, and may come from anyone
                path.unlink(missing_ok=True)


def _write_record(folder: Path, stage: str, record: Record) -> None:
    formats.write(folder, {f"stages/{stage}.json": formats.to_json(asdict(record))})
    _summarise(folder)


def _summarise(folder: Path) -> None:
    """settings.json and metrics.json are the finished stages' records, merged."""
    merged: dict[str, Any] = {"settings": {}, "inputs": {}, "versions": {}, "metrics": {}}
    for record in records(folder).values():
        _merge(merged, {key: getattr(record, key) for key in merged})
    metrics = merged.pop("metrics")
    summary = {"format_version": FORMAT_VERSION, **merged}
    formats.write(folder, {"settings.json": formats.to_json(summary), "metrics.json": formats.to_json(metrics)})


def _merge(target: dict[str, Any], source: dict[str, Any]) -> None:
    for key, value in source.items():
        if isinstance(value, dict):
            _merge(target.setdefault(key, {}), value)
        else:
            target[key] = value
