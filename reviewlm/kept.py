"""Arrays that are slow to make, kept on disk under a hash of all that they depend on."""

import hashlib
import json
import os
import threading
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

PACKAGE = Path(__file__).parent

Arrays = dict[str, Any]


@dataclass(frozen=True)
class Kept:
    """Without a `folder` it keeps nothing. A file that cannot be read or written only costs the work again."""

    folder: Path | None = None
    saves: bool = True

    def __call__(
        self, key: object, code: str, make: Callable[[], Arrays], name: str = "", kind: str = "numpy"
    ) -> Arrays:
        """`key` is JSON with arrays in it, and `code` lists the `modules` behind `make`.

        Under a `name`, only the latest is kept. With the `kind` "pt", arrays that are read come as torch's.
        """
        if not self.folder:
            return make()
        text = json.dumps([key, source_hash(code)], default=lambda array: _hash(np.asarray(array).tobytes()))
        label = {"key": _hash(text.encode())}
        path = self.folder / f"{name or label['key']}.safetensors"
        with suppress(OSError, SafetensorError), safe_open(path, kind) as file:
            found = {one: file.get_tensor(one) for one in file.keys()}  # noqa: SIM118 (it is no dict)
            if file.metadata() == label | _checksum(found):
                return found
        arrays = {one: np.ascontiguousarray(array) for one, array in make().items()}
        if self.saves:
            with suppress(OSError, SafetensorError):
                _save(arrays, label | _checksum(arrays), path)
        return arrays


NOWHERE = Kept()


def modules(patterns: str) -> set[Path]:
    """The package's files that a list such as "fluent/* kept" names."""
    return {path for one in patterns.split() for path in PACKAGE.glob(f"{one}.py")}


@cache
def source_hash(patterns: str) -> str:
    return _hash(b"".join(map(Path.read_bytes, sorted(modules(patterns)))))


def _save(arrays: Arrays, label: dict[str, str], path: Path) -> None:
    """It takes no lock, so each thread writes under a name of its own."""
    path.parent.mkdir(parents=True, exist_ok=True)
    for left in path.parent.glob(".*.partial"):  # by a process that was killed
        with suppress(FileNotFoundError):  # or by one that has just finished
            if time.time() - left.stat().st_mtime > 600:
                left.unlink()
    partial = path.with_name(f".{os.getpid()}-{threading.get_ident()}.partial")
    try:
        save_file(arrays, partial, label)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _checksum(arrays: Arrays) -> dict[str, str]:
    """A crash can leave a file whole in length, with zeros inside."""
    return {"crc32": str(sum(zlib.crc32(np.asarray(array).data) for array in arrays.values()))}


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
