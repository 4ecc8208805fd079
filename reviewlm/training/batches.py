"""Reviews as token ids, and batches of them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence

from reviewlm.text.vocabulary import EOR, PAD, Vocabulary

POOL = 20  # batches whose reviews are sorted by length together; larger pools are less random


@dataclass(frozen=True)
class Batch:
    """Padded reviews, longest first. A row is `<SOR k>`, the words, `<EOR>`, then `<PAD>`."""

    tokens: Tensor  # (B, T + 1)
    lengths: Tensor  # (B,), the targets in each row: its words and `<EOR>`

    def packed(self, device: torch.device) -> tuple[PackedSequence, Tensor]:
        """Inputs (4.6) and targets (4.7), with the padding taken out."""
        tokens = self.tokens.to(device)
        inputs = pack_padded_sequence(tokens[:, :-1], self.lengths, batch_first=True)
        targets = pack_padded_sequence(tokens[:, 1:], self.lengths, batch_first=True)
        return inputs, targets.data


@dataclass(frozen=True)
class Sequences:
    """Encoded reviews, end to end in one array."""

    tokens: np.ndarray
    offsets: np.ndarray  # where each review's start token lies
    lengths: np.ndarray  # the targets in each review

    @classmethod
    def encode(cls, texts: Iterable[str], clusters: Iterable[int], vocabulary: Vocabulary) -> "Sequences":
        reviews = zip(texts, clusters, strict=True)
        ids = (i for text, cluster in reviews for i in (vocabulary.start(cluster), *vocabulary.encode(text), EOR))
        tokens = np.fromiter(ids, np.int32)
        ends = np.flatnonzero(tokens == EOR)
        offsets = np.concatenate([[0], ends[:-1] + 1])
        return cls(tokens, offsets, ends - offsets)

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def words(self) -> int:
        """How many tokens there are to predict."""
        return int(self.lengths.sum())

    def batch(self, rows: Iterable[int]) -> Batch:
        order = np.array(sorted(rows, key=lambda row: -self.lengths[row]))
        lengths = self.lengths[order]
        steps = np.arange(lengths[0] + 1)
        tokens = self.tokens.take(self.offsets[order, None] + steps, mode="clip")
        tokens[steps > lengths[:, None]] = PAD
        return Batch(torch.from_numpy(tokens).long(), torch.from_numpy(lengths))

    def batches(self, size: int, rng: np.random.Generator) -> Iterator[Batch]:
        """Every review once, in random batches of like length."""
        groups = []
        for pool in np.split(rng.permutation(len(self)), range(size * POOL, len(self), size * POOL)):
            by_length = pool[np.argsort(self.lengths[pool], kind="stable")]
            groups += np.split(by_length, range(size, len(pool), size))
        return (self.batch(groups[i]) for i in rng.permutation(len(groups)))
