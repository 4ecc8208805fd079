"""What a model reads in each epoch: its reviews, and at first perhaps passages of further text."""

import math

import numpy as np

from reviewlm.lstm.recipe import Recipe
from reviewlm.training.batches import Sequences

# In words, as multiples of the reviews' own: the passages of the first epochs, and the most of both in one.
PASSAGES, MOST = (1.25, 1.0, 0.75, 0.5, 0.25), 1.5


class Curriculum:
    """Each passage is read once. Reviews make way for them early on, and the last epochs have them all."""

    def __init__(self, reviews: Sequences, passages: Sequences | None, recipe: Recipe) -> None:
        """`passages` come best first, since only so many are read."""
        self._reviews, self._size = len(reviews), recipe.batch_size
        self.texts = reviews if passages is None else reviews.followed_by(passages)
        wanted, lengths = np.array(PASSAGES[-recipe.epochs :]), self.texts.lengths[len(reviews) :]
        read = np.flatnonzero(lengths.cumsum() <= wanted.sum() * reviews.words)
        rows = np.random.default_rng(recipe.seed).permutation(read) + len(reviews)
        self._passages = np.split(rows, (wanted.cumsum()[:-1] / wanted.sum() * len(rows)).astype(int))
        shares = wanted / wanted.sum() * lengths[read].sum() / reviews.words
        self._kept = np.ceil((MOST - shares).clip(max=1) * len(reviews)).astype(int)

    def steps(self, epoch: int) -> int:
        """Epochs count from 0."""
        kept, passages = self._parts(epoch)
        return math.ceil((kept + len(passages)) / self._size)

    def batches(self, epoch: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Rows of `texts`."""
        kept, passages = self._parts(epoch)
        reviews = np.arange(kept) if kept == self._reviews else rng.permutation(self._reviews)[:kept]
        rows = np.concatenate([reviews, passages])
        return [rows[batch] for batch in self.texts.take(rows).batches(self._size, rng)]

    def _parts(self, epoch: int) -> tuple[int, np.ndarray]:
        if epoch < len(self._passages):
            return int(self._kept[epoch]), self._passages[epoch]
        return self._reviews, np.arange(0)
