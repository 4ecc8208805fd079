"""The folder `cache/` of a run: work that need not be done twice, under a hash of all that it depends on."""

import hashlib
import json
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from reviewlm import pretrained
from reviewlm.clusters.embedding import Embedder, Store
from reviewlm.errors import InputError
from reviewlm.run import manifest
from reviewlm.run.stages import CLUSTERING, spec_of
from reviewlm.run.storage import write

ENDED = "ended"  # a file among the epochs of a training that has


def embedder(
    folder: Path, name: str, device: str = "auto", *, save: bool = False, prefix: str = "", revision: str | None = None
) -> Embedder:
    """The embedder `name`, knowing every vector that this run has cached for it. With `save`, it adds new ones."""
    revision = revision_for(folder, name) if revision is None else revision
    prefix += " " * bool(prefix[-1:].strip())  # which a command line would lose
    key = hashlib.sha256(f"{pretrained.identity(name)}{revision}{prefix}".encode()).hexdigest()[:12]
    return Embedder(name, device, _FileStore(folder / f"cache/embeddings-{key}", save), revision, prefix)


def saved_embedder(folder: Path) -> dict[str, Any]:
    """The name, revision and prefix of the one that made the clusters. Format 1 has only the name."""
    return {"revision": ""} | json.loads(manifest.read(folder, CLUSTERING, "clusters/embedder.json"))


def revision_for(folder: Path, name: str) -> str:
    """A run stays with the commit of a hub's model that it began with, so a change there costs it no trained model."""
    with suppress(InputError):  # it has no clusters yet
        if (saved := saved_embedder(folder))["name"] == name and saved["revision"] and not Path(name).is_dir():
            return saved["revision"]
    return pretrained.embedder_revision(name)


class _FileStore(Store):
    """A file for each block. So several processes can add blocks, and only the keys take memory."""

    def __init__(self, directory: Path, save: bool) -> None:
        super().__init__()
        self._directory, self._save = directory, save
        blocks = filter(is_readable, sorted(directory.glob("*.safetensors")))
        self.keys = {path.stem: self._read(path.stem, "keys") for path in blocks}

    def add(self, name: str, keys: np.ndarray, vectors: np.ndarray) -> None:
        if self._save:
            write(self._directory, {f"{name}.safetensors": safetensors.numpy.save({"keys": keys, "vectors": vectors})})
            self.keys[name] = keys
        else:
            super().add(name, keys, vectors)

    def vectors(self, name: str) -> np.ndarray:
        return self._vectors[name] if name in self._vectors else self._read(name, "vectors")

    def _read(self, name: str, part: str) -> np.ndarray:
        with safe_open(self._directory / f"{name}.safetensors", "numpy") as file:
            return file.get_tensor(part).copy()


def is_readable(path: Path) -> bool:
    """A file of the cache that was cut short counts as missing."""
    try:
        with safe_open(path, "numpy"):
            return True
    except (OSError, SafetensorError):
        return False


def epochs_folder(folder: Path, stage: str) -> Path:
    return folder / "cache/epochs" / stage


def discard_epochs(folder: Path, stage: str) -> None:
    """Of a finished stage. One that runs again when a cluster is renamed keeps each model's best, to train nothing."""
    if not spec_of(stage).shows_names:
        shutil.rmtree(epochs_folder(folder, stage), ignore_errors=True)
    for model in epochs_folder(folder, stage).glob("*/"):
        if not (model / ENDED).exists():  # it was given up, with other settings
            shutil.rmtree(model, ignore_errors=True)
        epochs = {}
        for path in filter(is_readable, sorted(model.glob("weights-*"))):
            with safe_open(path, "numpy") as file:
                epochs[path.name] = file.metadata()
        for name in sorted(epochs, key=lambda name: json.loads(epochs[name]["epoch"])["validation_loss"])[1:]:
            write(model, {name: safetensors.numpy.save({}, epochs[name])})
