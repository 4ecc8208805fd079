"""The epochs of a stage, from which its training goes on."""

import dataclasses
import hashlib
import itertools
import json
from collections.abc import Iterator
from pathlib import Path

import safetensors.torch
from safetensors import safe_open
from torch import Tensor

from reviewlm.kept import source_hash
from reviewlm.lstm.protocol import LanguageModel
from reviewlm.run import cache, storage
from reviewlm.training import distributed
from reviewlm.training.batches import Sequences
from reviewlm.training.loop import Epoch, Trainer

_CODE = "lstm/* training/**/* hardware/linear hardware/device"


class Checkpoints:
    """The weights after each epoch of one training, and the optimiser and random state after the last.

    Make it before training starts. With other first weights, reviews, recipe or training code, it finds nothing.
    """

    def __init__(
        self,
        folder: Path,
        model: LanguageModel,
        training: Sequences,
        validation: Sequences,
        passages: Sequences | None = None,
    ) -> None:
        digest = hashlib.sha256(json.dumps(dataclasses.asdict(recipe := model.recipe)).encode())
        texts = [part.tokens for part in (training, validation, passages) if part is not None]
        for tensor in (*model.state_dict().values(), *texts):
            digest.update(tensor.cpu().numpy().data)
        digest.update(source_hash(_CODE + " fluent/*" * bool(recipe.backbone)).encode())
        self._directory = folder / digest.hexdigest()[:16]
        self._model, self._training, self._validation, self._recipe = model, training, validation, recipe
        self._passages = passages
        self._first = {key: tensor.cpu().clone() for key, tensor in model.state_dict().items()}

    @property
    def done(self) -> int:
        """The epochs that need no training."""
        epochs = range(1, self._recipe.epochs + 1)
        saved = itertools.takewhile(lambda epoch: cache.is_readable(self._path("weights", epoch)), epochs)
        return max((epoch for epoch in saved if cache.is_readable(self._path("state", epoch))), default=0)

    def train(self, label: str = "") -> Iterator[Epoch]:
        """As `loop.train`, always from the first weights. Saved epochs come first, each put back into the model."""
        self._model.load_state_dict(self._first)
        done = self.done
        for epoch in range(1, done + 1):
            with safe_open(self._path("weights", epoch), "pt") as file:
                if keys := file.keys():  # a finished stage keeps only the best
                    self._model.load_state_dict({key: file.get_tensor(key) for key in keys})
                figures = json.loads(file.metadata()["epoch"])
            yield figures
        if done < self._recipe.epochs:
            yield from self._go_on(done, label)
        if distributed.rank() == 0:
            storage.write(self._directory, {cache.ENDED: b""})

    def _go_on(self, done: int, label: str) -> Iterator[Epoch]:
        trainer = Trainer(self._model, self._training, self._recipe, passages=self._passages)
        if done:
            trainer.restore(safetensors.torch.load(self._path("state", done).read_bytes()))
        for figures in trainer.epochs(self._validation, label):
            if distributed.rank() == 0:
                self._save(figures, trainer)
            yield figures

    def _save(self, figures: Epoch, trainer: Trainer) -> None:
        def file(part: str, tensors: dict[str, Tensor]) -> storage.Files:
            on_cpu = {name: tensor.cpu() for name, tensor in tensors.items()}
            return {self._path(part, trainer.done).name: safetensors.torch.save(on_cpu, {"epoch": json.dumps(figures)})}

        storage.write(self._directory, file("weights", self._model.state_dict()) | file("state", trainer.state()))
        self._path("state", trainer.done - 1).unlink(missing_ok=True)

    def _path(self, part: str, epoch: int) -> Path:
        return self._directory / f"{part}-{epoch}.safetensors"
