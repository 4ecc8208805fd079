"""Writing into a run folder: whole files, and one writer at a time."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import pydantic_core

from reviewlm.errors import InputError

Files = dict[str, bytes]  # contents by path within the run folder

_LENT = "REVIEWLM_LOCKED_FOLDER"


def write(folder: Path, files: Files) -> None:
    with staged(folder, files):
        pass


@contextmanager
def staged(folder: Path, files: Files) -> Iterator[None]:
    """The files reach the disk under other names before the block, and get their own after it, in their order.

    So each appears whole or not at all, and a full disk stops the writer before the block has removed anything.
    """
    partials = {name: (folder / name).with_name(f".{Path(name).name}.partial") for name in files}
    try:
        for name, partial in partials.items():
            partial.parent.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as file:
                file.write(files[name])
                file.flush()
                os.fsync(file.fileno())
        yield
        for name, partial in partials.items():
            partial.replace(folder / name)
    finally:
        for partial in partials.values():
            partial.unlink(missing_ok=True)


def replace_folder(new: Path, target: Path) -> None:
    """`target` is never seen half deleted."""
    old = target.with_name(f".{target.name}.old")
    shutil.rmtree(old, ignore_errors=True)
    if target.exists():
        target.rename(old)
    new.rename(target)
    shutil.rmtree(old, ignore_errors=True)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system lifts the lock when its process ends, however that happens."""
    if is_lent(folder):
        with in_turn(folder):
            yield
        return
    try:
        held = filelock.FileLock(folder / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"Another run is at work in {folder}. Wait until it ends, or give another folder.") from None
    with held:
        yield


def in_turn(folder: Path) -> filelock.BaseFileLock:
    """Those who work under one lock, a report and its kernels, wait for each other to change the run."""
    return filelock.FileLock(folder / ".turn.lock")


def lend(folder: Path) -> dict[str, str]:
    """The environment for a child process that works under our lock."""
    return {_LENT: str(folder.resolve())}


def is_lent(folder: Path) -> bool:
    return os.environ.get(_LENT) == str(folder.resolve())


def to_json(value: Any) -> bytes:
    """NumPy numbers as Python's, and NaN, which JSON lacks, as null."""
    return pydantic_core.to_json(value, indent=1, inf_nan_mode="null", fallback=lambda number: number.item()) + b"\n"
