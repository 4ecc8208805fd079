"""The folder `cache/` of a run: work that need not be done twice, under a hash of all that it depends on."""

from __future__ import annotations

import dataclasses
import hashlib
import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import safetensors.numpy
from safetensors import safe_open

from reviewlm import pretrained
from reviewlm.clusters.embedding import Embedder, Store
from reviewlm.run.formats import write

if TYPE_CHECKING:
    from reviewlm.model.lstm import LSTM
    from reviewlm.training.batches import Sequences
    from reviewlm.training.loop import Epoch
    from reviewlm.training.recipe import Recipe


def embedder(folder: Path, name: str, device: str = "auto", *, save: bool = False) -> Embedder:
    """The embedder `name`, knowing every vector that this run has cached for it. With `save`, it adds new ones."""
    directory = folder / f"cache/embeddings-{hashlib.sha256(pretrained.identity(name).encode()).hexdigest()[:12]}"
    return Embedder(name, device, _FileStore(directory, save))


class _FileStore(Store):
    """A file for each block. So several processes can add blocks, and only the keys take memory."""

    def __init__(self, directory: Path, save: bool) -> None:
        super().__init__()
        self._directory, self._save = directory, save
        self.keys = {path.stem: self._read(path.stem, "keys") for path in sorted(directory.glob("*.safetensors"))}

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


class SavedEpochs:
    """The weights after each epoch of one training, which `torchrun` leaves for the notebook to pick up.

    Make it before training starts. A notebook that was edited to train something else finds nothing.
    """

    def __init__(self, folder: Path, model: LSTM, training: Sequences, validation: Sequences, recipe: Recipe) -> None:
        digest = hashlib.sha256(json.dumps(dataclasses.asdict(recipe)).encode())
        for tensor in (*model.state_dict().values(), training.tokens, validation.tokens):
            digest.update(tensor.cpu().numpy().data)
        self._directory, self._model = folder / f"cache/epochs/{digest.hexdigest()[:16]}", model
        self._names = [f"{epoch}.safetensors" for epoch in range(1, recipe.epochs + 1)]

    @property
    def complete(self) -> bool:
        return all((self._directory / name).exists() for name in self._names)

    def add(self, epoch: Epoch) -> None:
        weights = {name: tensor.cpu().numpy() for name, tensor in self._model.state_dict().items()}
        content = safetensors.numpy.save(weights, metadata={"epoch": json.dumps(epoch)})
        write(self._directory, {self._names[int(epoch["epoch"]) - 1]: content})

    def replay(self) -> Iterator[Epoch]:
        """Stands in for `train`: gives the model each epoch's weights in turn, and yields that epoch's figures."""
        for name in self._names:
            with safe_open(self._directory / name, "pt") as file:
                self._model.load_state_dict({key: file.get_tensor(key) for key in self._model.state_dict()})
                yield json.loads(file.metadata()["epoch"])


def discard_epochs(folder: Path) -> None:
    shutil.rmtree(folder / "cache/epochs", ignore_errors=True)
