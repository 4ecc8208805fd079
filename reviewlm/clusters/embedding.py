"""Sentence embeddings, each computed once."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from reviewlm import pretrained
from reviewlm.progress import progress

BLOCK = 512  # texts between two updates of the progress bar


@dataclass
class Embedder:
    """A sentence-transformers model that is loaded only when it meets a text that is not in `known`."""

    name: str
    device: str = "auto"
    known: dict[int, np.ndarray] = field(default_factory=dict, repr=False)  # vectors by hash of their text

    def __call__(self, texts: Iterable[str], *, label: str = "") -> np.ndarray:
        """One vector per text, (N, D). With a `label`, shows a progress bar."""
        texts = list(texts)
        keys = {text: _key(text) for text in texts}
        # Texts of like length waste little on padding.
        new = sorted((text for text, key in keys.items() if key not in self.known), key=len)
        blocks = [new[start : start + BLOCK] for start in range(0, len(new), BLOCK)]
        blocks.sort(key=lambda block: keys[block[0]])  # mixed again, so that the time left is a fair estimate
        for block in progress(blocks, label) if label and blocks else blocks:
            vectors = pretrained.sentence_embedder(self.name, self.device).encode(block, show_progress_bar=False)
            self.known.update(zip(map(keys.__getitem__, block), vectors.astype(np.float32), strict=True))
        return np.stack([self.known[keys[text]] for text in texts])


def _key(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)
