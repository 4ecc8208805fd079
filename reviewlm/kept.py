"""Arrays that are slow to make, kept on disk under a hash of all that they depend on."""

import hashlib
import json
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

Arrays = dict[str, Any]


@dataclass(frozen=True)
class Kept:
    """Without a `folder` it keeps nothing. A file that cannot be read or written only costs the work again."""

    folder: Path | None = None
    saves: bool = True

    def __call__(
        self, key: object, code: str, make: Callable[[], Arrays], name: str = "", kind: str = "numpy"
    ) -> Arrays:
        """`key` is JSON with arrays in it, and `code` lists the modules behind `make`, as in "fluent/* kept".

        Under a `name`, only the latest is kept. `make` gives NumPy's arrays; those of the `kind` "pt" come as torch's.
        """
        if self.folder:
            text = json.dumps([key, _source(code)], default=lambda array: _hash(np.asarray(array).tobytes()))
            path = self.folder / f"{name or _hash(text.encode())}.safetensors"
            with suppress(OSError, SafetensorError), safe_open(path, kind) as file:
                if file.metadata() == {"key": _hash(text.encode())}:
                    return {one: file.get_tensor(one) for one in file.keys()}  # noqa: SIM118 (it is no dict)
        arrays = {one: np.ascontiguousarray(array) for one, array in make().items()}
        if self.folder and self.saves:
            partial = path.with_name(f".{os.getpid()}-{threading.get_ident()}.partial")
            with suppress(OSError, SafetensorError):
                self.folder.mkdir(parents=True, exist_ok=True)
                for left in self.folder.glob(".*.partial"):  # by a process that was killed
                    if time.time() - left.stat().st_mtime > 600:
                        left.unlink()
                save_file(arrays, partial, {"key": _hash(text.encode())})
                partial.replace(path)
            with suppress(OSError):
                partial.unlink()
        return arrays


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


@cache
def _source(code: str) -> str:
    paths = (path for one in code.split() for path in sorted(Path(__file__).parent.glob(f"{one}.py")))
    return _hash(b"".join(map(Path.read_bytes, paths)))
