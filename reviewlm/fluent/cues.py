"""What a synthetic review is to be about: a few common words of real reviews like it.

Left to itself, a backbone says the first thing that comes to mind, and seldom gets to the return and the refund.
"""

import numpy as np
import pandas as pd

from reviewlm.networks.tokenizer import Tokenizer

SLOTS, OF_ONE = 4, 2  # cues of a review; and the most that come from one real review, so that none is retold
WORDS_A_CUE = 9  # a short review gets fewer
CROWD = 10  # training reviews that must hold a word
NEIGHBOURS = 5  # among which the second review is drawn
TELLING = 2.0  # a word's chance grows by this power of its lift: how much likelier it is under a value of the row
NONE = "-"


class Cues:
    """From texts and their conditions (N, 1 + A). A cue is one token, so that all reviews of a batch start together."""

    def __init__(self, texts: pd.Series, conditions: np.ndarray, library: Tokenizer) -> None:
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfVectorizer  # `generate` would wait for it

        holders = texts.str.split().map(set).explode().value_counts()
        common = sorted(set(holders.index[holders >= CROWD]) - ENGLISH_STOP_WORDS)
        words = [NONE, *(one for one in common if one.isalpha() and len(one) > 2 and not library.encode(" " + one)[1:])]
        self._ids = np.array([library.encode(" " + word)[-1] for word in words])
        self._held = TfidfVectorizer(analyzer=str.split, vocabulary=words, binary=True).fit_transform(texts)
        self._conditions, self._lengths = conditions, texts.str.count(" ").to_numpy() + 1
        self._lifts = [{code: self._lift(codes == code) for code in np.unique(codes)} for codes in conditions.T]

    def of(self, row: int, rng: np.random.Generator) -> list[int]:
        """Those that stand before a real review in a prompt, in the backbone's ids."""
        return self._line(self._picked(row, rng), row)

    def drawn(self, condition: np.ndarray, rng: np.random.Generator) -> list[int]:
        """Those of a new review: from a random real one as like the `condition` as any, and from a neighbour."""
        likeness = (self._conditions == condition) @ np.r_[1, 2 ** np.arange(len(condition) - 1, 0, -1)]
        first = rng.choice(np.flatnonzero(likeness == likeness.max()))
        nearness = likeness // 2 + self._held @ self._held[first].toarray()[0]
        nearness[first] = -1
        second = rng.choice(np.argsort(-nearness, kind="stable")[:NEIGHBOURS])
        own = self._picked(first, rng)[:OF_ONE]
        return self._line([*own, *[word for word in self._picked(second, rng) if word not in own][:OF_ONE]], first)

    def _lift(self, members: np.ndarray) -> np.ndarray:
        """Its logarithm, for each word."""
        return np.log((self._held[members].getnnz(0) + 1) / (self._held.getnnz(0) * members.mean() + 1))

    def _picked(self, row: int, rng: np.random.Generator) -> list[int]:
        """The row's words in a random order, in which telling ones come early."""
        words, codes = self._held[row].indices, self._conditions[row]
        lift = np.max([lifts[code][words] for lifts, code in zip(self._lifts, codes, strict=True)], 0)
        return words[np.argsort(-TELLING * lift - rng.gumbel(size=len(words)))].tolist()

    def _line(self, words: list[int], row: int) -> list[int]:
        words = words[: -(-self._lengths[row] // WORDS_A_CUE)]
        return self._ids[[*words, *[0] * SLOTS][:SLOTS]].tolist()
