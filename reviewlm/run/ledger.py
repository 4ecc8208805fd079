"""Which stages of a run are finished, and which files belong to each.

A stage's name starts with its notebook's number, and it builds on all stages with a lower one. It is finished once its
record is there, which is written last and removed first. When what a stage hands on changes, the later stages are
discarded, so a folder never holds stale results.
"""

import hashlib
import importlib.metadata
import json
import platform
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from reviewlm.errors import InputError
from reviewlm.run import storage
from reviewlm.run.storage import Files, to_json

FORMAT_VERSION = 2
PAGE = "report.html"
_PACKAGES = ("reviewlm", "torch", "sentence-transformers", "transformers", "scikit-learn", "numpy", "pandas")
_MEND = "Run `reviewlm report` on it again, or restore a copy."


@dataclass(frozen=True)
class Record:
    """A finished stage."""

    settings: dict[str, Any]
    metrics: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, str] = field(default_factory=dict)  # SHA-256 by source of data
    versions: dict[str, str] = field(default_factory=dict)
    files: list[str] = field(default_factory=list)
    checksums: dict[str, str] = field(default_factory=dict)  # SHA-256 by file that later stages read
    recipe: str = ""  # of all that made the stage; empty if its notebook was run by hand
    seconds: float = 0.0

    @property
    def results(self) -> bytes:
        """All that later stages build on."""
        return to_json([self.checksums, self.metrics])


_RECORD = TypeAdapter(Record)


def check_writable(folder: Path) -> None:
    """Refuse a folder that holds anything other than a run, or that is in use."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file. Give a folder for the run.")
    if folder.exists() and any(not path.name.startswith(".") for path in folder.iterdir()):
        if _format_version(folder) is None and not _was_a_run(folder):
            raise InputError(f"{folder} is not a reviewlm run. It is left as it is. Give a new or an empty folder.")
        with storage.locked(folder):
            pass


def check_readable(folder: Path) -> None:
    if _format_version(folder) is None:
        if _was_a_run(folder):
            raise InputError(f"The run {folder} is damaged: its settings.json cannot be read. {_MEND}")
        raise InputError(f"{folder} is not a reviewlm run. Give a folder that `reviewlm report` wrote.")


def create(folder: Path) -> None:
    check_writable(folder)
    with storage.locked(folder):
        _summarise(folder)


def has(folder: Path, stage: str) -> bool:
    return (folder / _record_name(stage)).exists()


def records(folder: Path) -> dict[str, Record]:
    return {path.stem: _read_record(path) for path in sorted(folder.glob("stages/[0-9]*.json"))}


def earlier_results(folder: Path, stage: str) -> dict[str, bytes]:
    return {name: record.results for name, record in records(folder).items() if name[:2] < stage[:2]}


def merged(folder: Path) -> dict[str, Any]:
    """The settings, inputs, versions and metrics of all finished stages."""
    result: dict[str, Any] = {"settings": {}, "inputs": {}, "versions": {}, "metrics": {}}
    for record in records(folder).values():
        _merge(result, {key: getattr(record, key) for key in result})
    return result


def read(folder: Path, stage: str, name: str) -> bytes:
    """A file that `stage` handed on, just as it was saved."""
    if not has(folder, stage):
        raise InputError(f"{folder} has no results of {stage} yet. Run that notebook, or `reviewlm report`, first.")
    path, record = folder / name, _read_record(folder / _record_name(stage))
    if path.is_file() and _checksum(content := path.read_bytes()) == record.checksums.get(name):
        return content
    raise InputError(f"The run {folder} is damaged: {name} is missing or was changed. {_MEND}")


def is_whole(folder: Path, record: Record) -> bool:
    present = all((folder / name).is_file() for name in record.files)
    return present and all(_checksum((folder / name).read_bytes()) == saved for name, saved in record.checksums.items())


def commit(folder: Path, stage: str, record: Record, handed_on: Files, exhibits: Files) -> None:
    """Replace a stage's results. `handed_on` is what later stages read; `exhibits` are figures and tables."""
    files = handed_on | exhibits
    versions = {"python": platform.python_version()} | {name: importlib.metadata.version(name) for name in _PACKAGES}
    checksums = {name: _checksum(content) for name, content in handed_on.items()}
    record = replace(record, versions=versions, files=sorted(files), checksums=checksums)
    before = records(folder).get(stage)
    with storage.staged(folder, files | {_record_name(stage): to_json(asdict(record))}):
        _remove(folder, [*(_later(folder, stage) if not before or before.results != record.results else []), stage])
    _summarise(folder)


def sign(folder: Path, stage: str, notebook: bytes, recipe: str, seconds: float) -> None:
    """Note what made a stage that has just committed, and keep its executed notebook."""
    record, name = records(folder)[stage], notebook_name(stage)
    record = replace(record, files=[*record.files, name], recipe=recipe, seconds=round(seconds, 1))
    storage.write(folder, {name: notebook, _record_name(stage): to_json(asdict(record))})


def discard(folder: Path, stage: str) -> None:
    _remove(folder, [*_later(folder, stage), stage])
    _summarise(folder)


def notebook_name(stage: str) -> str:
    return f"notebooks/{stage}.ipynb"


def _format_version(folder: Path) -> int | None:
    """settings.json marks a folder as a run."""
    try:
        summary = json.loads((folder / "settings.json").read_bytes())
        version = int(summary["format_version"])
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        return None
    if version > FORMAT_VERSION:
        raise InputError(f"{folder} was saved in a newer format, {version}. Upgrade reviewlm.")
    return version if {"settings", "inputs", "versions"} <= set(summary) else None


def _was_a_run(folder: Path) -> bool:
    return has(folder, "01_data_prep") or has(folder, "09_word_vectors")


def _record_name(stage: str) -> str:
    return f"stages/{stage}.json"


def _read_record(path: Path) -> Record:
    try:
        return _RECORD.validate_json(path.read_bytes())
    except ValueError:
        raise InputError(f"{path} is damaged. Delete it, and `reviewlm report` runs that stage again.") from None


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _later(folder: Path, stage: str) -> list[str]:
    return [name for name in reversed(records(folder)) if name[:2] > stage[:2]]


def _remove(folder: Path, stages: Iterable[str]) -> None:
    (folder / PAGE).unlink(missing_ok=True)
    finished = records(folder)
    for stage in filter(finished.__contains__, stages):
        (folder / _record_name(stage)).unlink()
        files = set(finished.pop(stage).files)
        files -= {name for record in finished.values() for name in record.files}  # the models share their diagrams
        for path in (folder / name for name in files):
            if path.resolve().is_relative_to(folder.resolve()):  # a record is data, and may come from anyone
                path.unlink(missing_ok=True)


def _summarise(folder: Path) -> None:
    """settings.json and metrics.json give the records to people and other programs."""
    summary = {"format_version": FORMAT_VERSION, **merged(folder)}
    metrics = summary.pop("metrics")
    storage.write(folder, {"settings.json": to_json(summary), "metrics.json": to_json(metrics)})


def _merge(target: dict[str, Any], source: dict[str, Any]) -> None:
    for key, value in source.items():
        if isinstance(value, dict):
            _merge(target.setdefault(key, {}), value)
        else:
            target[key] = value
