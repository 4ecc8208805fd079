"""Which stages of a run are finished, and which files belong to each.

A stage is finished once its record is there, which is written last and removed first. When what a stage hands on
changes, those that build on it are discarded, so a folder never holds stale results.
Before that costs what was trained or typed, the run is copied to `DISCARDED`. No such copy is ever deleted.
"""

import hashlib
import importlib.metadata
import itertools
import json
import platform
import shlex
import shutil
import sys
from collections.abc import Collection
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from reviewlm.errors import InputError
from reviewlm.run import names, storage
from reviewlm.run.stages import (
    LECTURE,
    PAGE,
    STAGES,
    SYNTHETIC,
    SYNTHETIC_TABLE,
    TRAINING,
    builds_on,
    model_of,
    spec_of,
)
from reviewlm.run.storage import Files, to_json

FORMAT_VERSION = 3
DISCARDED, _SWAPPED = "discarded", ".discarded.next"
_WEIGHTS = ("weights.safetensors", "writer.safetensors")
_REQUEST, _STUDIES = "cache/request.json", "cache/studies.txt"
_PACKAGES = ("reviewlm", "torch", "sentence-transformers", "transformers", "scikit-learn", "numpy", "pandas")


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


def check_suits(folder: Path, stage: str) -> None:
    """A report and the lecture have the same names for their page and settings, so they never share a folder."""
    check_writable(folder)
    if any((other == LECTURE) != (stage == LECTURE) for other in records(folder)):
        raise InputError(f"{folder} holds {'a report' if stage == LECTURE else 'the lecture'}. Give another folder.")


def check_readable(folder: Path) -> None:
    if _has_lost_its_settings(folder):
        raise InputError(f"The run {folder} is damaged: its settings.json cannot be read. {_remedy(folder)}")
    if _format_version(folder) is None:
        raise InputError(f"{folder} is not a reviewlm run. Give a folder that `reviewlm report` wrote.")


def create(folder: Path) -> None:
    check_writable(folder)
    with storage.locked(folder):
        _summarise(folder)


def mend(folder: Path) -> None:
    """A settings.json that is lost or damaged is written anew from the stages' records."""
    if _has_lost_its_settings(folder):
        create(folder)


def has(folder: Path, stage: str) -> bool:
    return (folder / _record_name(stage)).exists()


def records(folder: Path) -> dict[str, Record]:
    found = {}
    for path in sorted(folder.glob("stages/[!.]*.json")):
        with suppress(FileNotFoundError):  # a stage beside ours is replacing it
            found[path.stem] = _read_record(path)
    return found


def built_on(folder: Path, stage: str) -> dict[str, bytes]:
    """The results that it reads, by their stage."""
    return {name: _read_by(stage, record) for name, record in records(folder).items() if builds_on(stage, name)}


def merged(folder: Path, compared: Collection[str] = ()) -> dict[str, Any]:
    """The settings, inputs, versions and metrics of all finished stages.

    Where settings differ, those of a job yield to the report's, and so do those of a model that is not `compared`.
    """
    finished = records(folder)
    compared = compared or next((one.settings["models"] for one in finished.values() if "models" in one.settings), ())
    shown = [name for name in finished if spec_of(name).page == PAGE]
    winning = [name for name in shown if not compared or model_of(name) in ("", *compared)]
    result: dict[str, Any] = {"settings": {}, "inputs": {}, "versions": {}, "metrics": {}}
    for stage in [*finished, *winning]:
        _merge(result, {key: getattr(finished[stage], key) for key in result})
    return result


def note_request(folder: Path, settings: dict[str, Any]) -> None:
    """Keep the settings of a report, which those of its stages cannot tell until all have finished."""
    storage.write(folder, {_REQUEST: to_json({"settings": settings})})


def note_studies(folder: Path, stages: list[str]) -> None:
    """A report that trains anew discards the studies first. If it is stopped, the next must still bring them back."""
    storage.write(folder, {_STUDIES: "\n".join(stages).encode()})


def had_study(folder: Path, stage: str) -> bool:
    return has(folder, stage) or ((folder / _STUDIES).is_file() and stage in (folder / _STUDIES).read_text().split())


def known_settings(folder: Path) -> dict[str, Any]:
    """Those of the finished stages; and for a stage that is missing, those that it had or was about to have."""
    known: dict[str, Any] = {}
    for name in (_REQUEST, "settings.json"):
        with suppress(OSError, ValueError, KeyError, TypeError):
            known |= json.loads((folder / name).read_bytes())["settings"]
    return known | merged(folder)["settings"]


def read(folder: Path, stage: str, name: str) -> bytes:
    """A file that `stage` handed on, just as it was saved."""
    if not has(folder, stage):
        raise InputError(f"{folder} has no results of {stage} yet. Run that notebook, or `reviewlm report`, first.")
    path, record = folder / name, _read_record(folder / _record_name(stage))
    if path.is_file() and _checksum(content := path.read_bytes()) == record.checksums.get(name):
        return content
    raise InputError(f"The run {folder} is damaged: {name} is missing or was changed. {_remedy(folder)}")


def is_whole(folder: Path, record: Record) -> bool:
    """The synthetic table is the user's to edit."""
    present = all((folder / name).is_file() for name in record.files)
    checked = ((name, saved) for name, saved in record.checksums.items() if name != SYNTHETIC_TABLE)
    return present and all(_checksum((folder / name).read_bytes()) == saved for name, saved in checked)


def commit(folder: Path, stage: str, record: Record, handed_on: Files, exhibits: Files) -> None:
    """Replace a stage's results. `handed_on` is what later stages read; `exhibits` are figures and tables."""
    files = handed_on | exhibits
    versions = {"python": platform.python_version()} | {name: importlib.metadata.version(name) for name in _PACKAGES}
    checksums = {name: _checksum(content) for name, content in handed_on.items()}
    record = replace(record, versions=versions, files=sorted(files), checksums=checksums)
    with storage.staged(folder, files | {_record_name(stage): to_json(asdict(record))}):
        _remove(folder, [*_outdated(folder, stage, record), stage], checksums)
    _summarise(folder)


def amend(folder: Path, stage: str, more: Files, **changes: Any) -> None:
    """Add files to a stage whose results stand, or change what its record says of how it was made."""
    record = records(folder)[stage]
    record = replace(record, files=[*record.files, *more], **changes)
    storage.write(folder, more | {_record_name(stage): to_json(asdict(record))})
    _summarise(folder)


def discard(folder: Path, stage: str) -> None:
    _remove(folder, [*_later(folder, stage), stage], {})
    with suppress(OSError):  # it is no model's, or the user keeps something there
        (folder / "models" / model_of(stage)).rmdir()
    _summarise(folder)


def copies(folder: Path) -> list[str]:
    """The folders in a run that hold its discarded results, the newest first. Format 2 may have a last-finished."""
    found = [path for pattern in (f"{DISCARDED}*", "last-finished") for path in folder.glob(pattern) if records(path)]
    return [path.name for path in sorted(found, key=lambda path: (path.name != DISCARDED, -path.stat().st_mtime))]


def restore(folder: Path, copy: str = DISCARDED) -> None:
    """Swap a run's results with one of its `copies`. If that is cut short, a second call completes it."""
    kept, swapped = folder / copy, folder / _SWAPPED
    check_writable(folder)
    if copy not in (known := copies(folder)) and (kept.exists() or not swapped.exists()):
        choice = f" in {copy}. Choose one of: {', '.join(known)}" if known else ""
        raise InputError(f"{folder} has no discarded results to bring back{choice}.")
    with storage.locked(folder):
        if kept.exists():
            if not swapped.exists():
                _copy(folder, swapped)
            _delete(folder, list(reversed(records(folder))))
            for name in _contents(kept):
                storage.write(folder, {name: (kept / name).read_bytes()})
            _summarise(folder)
        storage.replace_folder(swapped, kept)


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


def _remedy(folder: Path) -> str:
    return f"Run `reviewlm report --out {_typed(folder)}` to mend it."


def _typed(folder: Path) -> str:
    """For a command that works from anywhere. A notebook's working folder is not the terminal's."""
    return shlex.quote(str(folder.resolve()))


def _was_a_run(folder: Path) -> bool:
    return any(has(folder, name) for name, row in STAGES.items() if not row.after)


def _has_lost_its_settings(folder: Path) -> bool:
    return _format_version(folder) is None and _was_a_run(folder)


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
    return [name for name in reversed(records(folder)) if builds_on(name, stage)]


def _read_by(stage: str, record: Record) -> bytes:
    return to_json([sorted(record.checksums.items()), record.metrics if spec_of(stage).reads_metrics else None])


def _outdated(folder: Path, stage: str, new: Record) -> list[str]:
    """The stages that `new` results leave stale. If only the record was lost, its files still tell what they were."""
    before = records(folder).get(stage)
    if not before and is_whole(folder, replace(new, files=list(new.checksums))):
        before = Record({}, checksums=new.checksums)
    return [name for name in _later(folder, stage) if not before or _read_by(name, before) != _read_by(name, new)]


def _remove(folder: Path, stages: list[str], coming: dict[str, str]) -> None:
    """`coming` are the checksums of the files that take their place."""
    _set_aside(folder / _SWAPPED)  # of a `restore` that was given up halfway
    valued = _valued(folder, folder, stages)
    if lost := valued.keys() - coming.items():
        kept, run = folder / DISCARDED, _typed(folder)
        notice = f"Discarding {', '.join(sorted(valued[file] for file in lost))}. `reviewlm restore {run}` undoes that."
        # A report replaces its models one by one. The first takes the measures with it, and the copy is made then.
        has_measures = any(not spec_of(name).apart_from for name in _later(folder, TRAINING))
        if has_measures or not lost <= _valued(folder, kept, stages).keys():
            if earlier := _set_aside(kept):
                notice += f" `reviewlm restore {run} {earlier}` brings back what was discarded before."
            _copy(folder, kept)
        print(notice, file=sys.stderr, flush=True)
    _delete(folder, stages)


def _valued(folder: Path, run: Path, stages: list[str]) -> dict[tuple[str, str], str]:
    """All that was trained or typed in these stages of `run`, the folder or a copy in it; by file and checksum."""
    valued = {}
    for stage, record in records(run).items():
        for file, checksum in record.checksums.items() if stage in stages else ():
            if file.endswith(_WEIGHTS):
                valued[file, checksum] = f"the trained {model_of(stage) or 'synthetic writer'}"
            elif file == names.CLUSTERS and len(names.own(folder, run)):
                valued[file, checksum] = "the clusters that you named"
    if SYNTHETIC in stages and (run / SYNTHETIC_TABLE).is_file():
        valued[SYNTHETIC_TABLE, _checksum((run / SYNTHETIC_TABLE).read_bytes())] = SYNTHETIC_TABLE
    return valued


def _set_aside(copy: Path) -> str:
    """Give it the first free number, if it is there."""
    numbered = (copy.with_name(f"{DISCARDED}-{number}") for number in itertools.count(1))
    return copy.rename(next(path for path in numbered if not path.exists())).name if copy.exists() else ""


def _delete(folder: Path, stages: list[str]) -> None:
    finished = records(folder)
    for stage in stages:
        if stage in finished or not storage.is_lent(folder):  # a report's page stands until it has the next
            (folder / spec_of(stage).page).unlink(missing_ok=True)
    for stage in filter(finished.__contains__, stages):
        (folder / _record_name(stage)).unlink()
        files = set(finished.pop(stage).files)
        files -= {name for record in finished.values() for name in record.files}  # the models share their diagrams
        for name in files:
            if _is_inside(folder, name):
                (folder / name).unlink(missing_ok=True)


def _contents(folder: Path) -> list[str]:
    """The files of the finished stages, each stage's record after them, and the pages."""
    files = [name for stage, record in records(folder).items() for name in [*record.files, _record_name(stage)]]
    files += [*(row.page for row in STAGES.values()), SYNTHETIC_TABLE]
    return [name for name in dict.fromkeys(files) if _is_inside(folder, name) and (folder / name).is_file()]


def _copy(folder: Path, target: Path) -> None:
    partial = folder / f".{DISCARDED}.partial"
    shutil.rmtree(partial, ignore_errors=True)
    given = [name for name in (names.GIVEN, names.CARRIED) if (folder / name).is_file()]  # which `restore` leaves alone
    for name in _contents(folder) + given:
        storage.write(partial, {name: (folder / name).read_bytes()})
    _summarise(partial)
    storage.replace_folder(partial, target)


def _is_inside(folder: Path, name: str) -> bool:
    """A record is data, and may come from anyone."""
    path = Path(name)
    return not (path.is_absolute() or ".." in path.parts) and (folder / name).resolve().is_relative_to(folder.resolve())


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
