"""Sentence embeddings, each computed once."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from reviewlm import pretrained
from reviewlm.progress import progress

BLOCK = 3_072  # texts that are embedded, and stored, at a time


class Store:
    """Blocks of vectors, each vector under the hash of its text. This one holds them in memory."""

    def __init__(self) -> None:
        self.keys: dict[str, np.ndarray] = {}  # by the block's name
        self._vectors: dict[str, np.ndarray] = {}

    def add(self, name: str, keys: np.ndarray, vectors: np.ndarray) -> None:
        self.keys[name], self._vectors[name] = keys, vectors

    def vectors(self, name: str) -> np.ndarray:
        return self._vectors[name]


@dataclass(frozen=True)
class Embedder:
    """A sentence-transformers model that is loaded only when it meets a text that is not in `store`."""

    name: str
    device: str = "auto"
    store: Store = field(default_factory=Store, repr=False)
    revision: str = ""  # without one, the newest
    prefix: str = ""  # that models such as e5 expect before each text

    def __call__(self, texts: Iterable[str], *, label: str = "") -> np.ndarray:
        """One vector per text, (N, D). With a `label`, shows a progress bar."""
        texts = list(texts)
        keys = text_keys(texts)
        self.embed(self.missing(texts, keys), label=label)
        return self._gather(keys)

    def once(self, texts: Iterable[str]) -> np.ndarray:
        """The same, but neither reads nor fills the store."""
        return replace(self, store=Store())(texts)

    @property
    def model(self) -> Any:
        return pretrained.sentence_embedder(self.name, self.device, self.revision)

    def cut_short(self, texts: Iterable[str]) -> tuple[int, int]:
        """How many of the texts run past the model's window, whose ends it never sees, and that window in pieces."""
        if not (window := self.model.window):
            return 0, 0
        long = [self.prefix + text for text in texts if len((self.prefix + text).encode()) > window / 3]
        blocks = (long[start : start + BLOCK] for start in range(0, len(long), BLOCK))
        return sum(length > window for block in blocks for length in self.model.lengths(block)), window

    def missing(self, texts: Sequence[str], keys: np.ndarray | None = None) -> list[list[str]]:
        """The distinct texts that have no vector yet, in blocks of like length, which waste little on padding."""
        distinct, rows = np.unique(text_keys(texts) if keys is None else keys, return_index=True)
        known = np.concatenate([distinct[:0], *self.store.keys.values()])
        new = sorted((texts[row] for row in rows[~np.isin(distinct, known)]), key=len)
        blocks = [new[start : start + BLOCK] for start in range(0, len(new), BLOCK)]
        return sorted(blocks, key=lambda block: text_keys(block[:1])[0])  # mixed, so that the time left is fair

    def embed(self, blocks: Sequence[list[str]], *, label: str = "") -> None:
        for block in progress(blocks, label if blocks else ""):
            keys, vectors = text_keys(block), self.model(block, self.prefix)
            self.store.add(hashlib.sha256(keys.tobytes()).hexdigest()[:16], keys, vectors.astype(np.float32))

    def _gather(self, keys: np.ndarray) -> np.ndarray:
        """Fill one flat array, reading only the blocks that it needs and one at a time."""
        names, blocks = list(self.store.keys), list(self.store.keys.values())
        known, starts = np.concatenate(blocks), np.cumsum([0, *map(len, blocks)])
        by_key = np.argsort(known, kind="stable")
        places = by_key[np.searchsorted(known, keys, sorter=by_key)]  # of each text, with all blocks end to end
        by_place = np.argsort(places)
        bounds = np.searchsorted(places[by_place], starts)
        result = np.empty((len(keys), self.store.vectors(names[0]).shape[1]), np.float32)
        for name, start, rows in zip(names, starts[:-1], np.split(by_place, bounds[1:-1]), strict=True):
            if len(rows):
                result[rows] = self.store.vectors(name)[places[rows] - start]
        return result


def text_keys(texts: Iterable[str]) -> np.ndarray:
    return np.frombuffer(b"".join(hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts), "<i8")
