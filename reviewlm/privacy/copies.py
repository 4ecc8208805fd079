"""Which texts are real reviews, or nearly."""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from rapidfuzz import fuzz, process

from reviewlm.privacy.concordance import EDGE, WORD, Concordance, encode

RUN, COPIED_RUN = 5, 8  # a near copy takes so many words from one review, in runs of at least RUN
LIKENESS = 81  # or this percentage of the two texts' words stand in both, in one order: more than four in five
PAIRS = 2**23  # that are compared at a time


class Copies:
    """It takes the arrays of `index`."""

    def __init__(
        self, words: np.ndarray, ids: np.ndarray, ends: np.ndarray, hashes: np.ndarray, owners: np.ndarray
    ) -> None:
        self._known = dict(zip(words.tobytes().decode().split("\n"), itertools.count()))
        self._hashes, self._owners, joined = hashes, owners, _string(ids)
        self._strings = [joined[start:end] for start, end in itertools.pairwise([0, *ends.tolist()])]

    @staticmethod
    def index(real: Concordance, openings: Iterable[str] = ()) -> dict[str, np.ndarray]:
        """`openings` are the parts of the `real` reviews that the models learnt, which count as reviews too."""
        wholes = (ids[1:] for ids in np.split(real.ids, real.starts[1:]))
        strings = sorted(sorted({*map(_string, wholes), *map(_string, map(real.encode, openings))} - {""}), key=len)
        hashes, places = _runs(real.ids)
        return {
            "words": np.frombuffer("\n".join(real.known).encode(), np.uint8),
            "ids": np.frombuffer("".join(strings).encode("utf-32-le", "surrogatepass"), "<u4"),
            "ends": np.cumsum(list(map(len, strings)), dtype=int),
            "hashes": hashes[order := hashes.argsort()],
            "owners": real.owners(places)[order].astype(np.int32),
        }

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        encoded = [encode(text, self._known) for text in texts]
        return self._alike(list(map(_string, encoded))) | (self._taken(encoded) >= COPIED_RUN)

    def _alike(self, strings: list[str]) -> np.ndarray:
        """So a copy stays one when a word in six is dropped, added or changed."""
        found, step = np.zeros(len(strings), bool), 1 + PAIRS // (1 + len(self._strings))
        for start in range(0, len(strings), step):
            part = slice(start, start + step)
            found[part] = process.cdist(strings[part], self._strings, scorer=fuzz.ratio, score_cutoff=LIKENESS).any(1)
        return found

    def _taken(self, encoded: list[list[int]]) -> np.ndarray:
        """For each text, the most words that its runs share with any one review."""
        hashes, places = _runs(ids := np.array([word for some in encoded for word in (EDGE, *some)], int))
        first, last = (np.searchsorted(self._hashes, hashes, side) for side in ("left", "right"))
        which = np.repeat(np.arange(len(hashes)), last - first)
        owners = self._owners[first[which] + np.arange(len(which)) - np.searchsorted(which, which)]
        texts = np.cumsum(ids == EDGE)[places[which]] - 1
        shared = pd.DataFrame({"text": texts, "review": owners, "place": places[which]})
        shared["words"] = shared.groupby(["text", "review"])["place"].diff().fillna(RUN).clip(upper=RUN)
        most = shared.groupby(["text", "review"])["words"].sum().groupby("text").max()
        return most.reindex(range(len(encoded)), fill_value=0).to_numpy()


def words(text: str) -> str:
    """What counts of it: no punctuation, and no capitals."""
    return " ".join(WORD.findall(text.lower()))


def _string(ids: Sequence[int] | np.ndarray) -> str:
    """A character for each word, which is what the library compares fastest."""
    return (np.asarray(ids, "<u4") % 0x110000).tobytes().decode("utf-32-le", "surrogatepass")


def _runs(ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A hash of each `RUN` words in a row of one text, and where they start."""
    n = max(0, len(ids) - RUN + 1)
    hashes, whole = np.zeros(n, np.uint64), np.ones(n, bool)
    for column in (ids[offset : offset + n] for offset in range(RUN)):
        hashes, whole = hashes * np.uint64(0x9E3779B97F4A7C15) + column.astype(np.uint64), whole & (column != EDGE)
    return hashes[whole], np.flatnonzero(whole)
