"""Reviews as token ids, and batches of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import PackedSequence

from reviewlm.lstm.protocol import Tokenizer
from reviewlm.lstm.vocabulary import EOR, PAD

POOL = 20  # batches whose reviews are sorted by length together; larger pools are less random

Rows = Sequence[int] | np.ndarray


@dataclass(frozen=True)
class Sequences:
    """Encoded reviews, end to end in one array. Each is `<SOR k>`, its words and `<EOR>`."""

    tokens: Tensor
    offsets: np.ndarray  # where each review's start token lies
    lengths: np.ndarray  # the targets in each review: its words and `<EOR>`

    @classmethod
    def encode(cls, texts: Iterable[str], clusters: Iterable[int], tokenizer: Tokenizer) -> "Sequences":
        reviews, first = zip(texts, clusters, strict=True), len(tokenizer)
        ids = (i for text, cluster in reviews for i in (first + cluster, *tokenizer.encode(text), EOR))
        tokens = np.fromiter(ids, np.int32)
        ends = np.flatnonzero(tokens == EOR)
        offsets = np.concatenate([[0], ends[:-1] + 1])
        return cls(torch.from_numpy(tokens), offsets, ends - offsets)

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def words(self) -> int:
        """How many tokens there are to predict."""
        return int(self.lengths.sum())

    def frequencies(self, outputs: int) -> Tensor:
        """Each token's share of the targets, with half a count added so that none is zero."""
        counts = self.tokens.bincount(minlength=outputs)[:outputs] + 0.5
        return counts / counts.sum()

    def to(self, device: torch.device) -> "Sequences":
        """The tokens move. Offsets and lengths stay with the host, which so never has to ask for them."""
        return replace(self, tokens=self.tokens.to(device))

    def take(self, rows: Rows) -> "Sequences":
        """These reviews alone. They share the tokens, and one may be named twice."""
        return replace(self, offsets=self.offsets[rows], lengths=self.lengths[rows])

    def followed_by(self, other: "Sequences") -> "Sequences":
        tokens = torch.cat([self.tokens, other.tokens.to(self.tokens.device)])
        offsets = np.concatenate([self.offsets, other.offsets + len(self.tokens)])
        return Sequences(tokens, offsets, np.concatenate([self.lengths, other.lengths]))

    def padded(self, rows: Rows) -> Tensor:
        """The chapter's form of a batch: a review in each row, filled up with `<PAD>`."""
        steps, lengths = np.arange(self.lengths[rows].max() + 1), self.lengths[rows][:, None]
        tokens = self._at(self.offsets[rows][:, None] + np.minimum(steps, lengths))
        return tokens.masked_fill_(torch.from_numpy(steps > lengths).to(tokens.device, non_blocking=True), PAD)

    def packed(self, rows: Rows) -> tuple[PackedSequence, Tensor]:
        """Inputs (4.6) and targets (4.7) without padding: every review's first token, then every second one..."""
        longest_first = np.asarray(rows)[np.argsort(-self.lengths[rows], kind="stable")]
        steps = np.arange(self.lengths[longest_first[0]])[:, None]
        reached = steps < self.lengths[longest_first]  # (T, B)
        places = (self.offsets[longest_first] + steps)[reached]
        inputs, targets = self._at(np.stack([places, places + 1]))
        return PackedSequence(inputs, torch.from_numpy(reached.sum(1))), targets

    def batches(self, size: int, rng: np.random.Generator) -> list[np.ndarray]:
        """The rows of every review once, in random batches of like length."""
        groups = []
        for pool in np.split(rng.permutation(len(self)), range(size * POOL, len(self), size * POOL)):
            by_length = pool[np.argsort(self.lengths[pool], kind="stable")]
            groups += np.split(by_length, range(size, len(pool), size))
        return [groups[i] for i in rng.permutation(len(groups))]

    def _at(self, places: np.ndarray) -> Tensor:
        return self.tokens[torch.from_numpy(places).to(self.tokens.device, non_blocking=True)].long()


@dataclass(frozen=True)
class Batch:
    """What an objective is given: some of the reviews, a share `done` of the way through training."""

    reviews: Sequences
    rows: Rows
    done: float = 0

    def packed(self) -> tuple[PackedSequence, Tensor]:
        return self.reviews.packed(self.rows)

    def padded(self) -> Tensor:
        return self.reviews.padded(self.rows)
