"""The real reviews word by word: where each word stands, and how it is used."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property

import numpy as np

# A character of a script without spaces; a number; a word; or an emoji. Punctuation is no part of a copy.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
WORD = re.compile(rf"[{_UNSPACED}]|\d+(?:[.,]\d+)+|[^\W_{_UNSPACED}]+|[\u2600-\u27bf\U0001f300-\U0001faff]")
EDGE, UNKNOWN = 0, 1  # the ids of a text's end, and of a word that no real review holds
VARIED = 10  # an ordinary word has so many different words before it, and after it
AROUND = 40  # characters on each side of a word, in its context
_DETERMINERS = ("the", "my", "our", "this", "these", "your", "new")


def encode(text: str, known: Mapping[str, int]) -> list[int]:
    return [known.get(word.lower(), UNKNOWN) for word in WORD.findall(text)]


class Concordance:
    """`ids` holds the words of all `texts` in lower case, with an `EDGE` on each side of a text."""

    def __init__(self, texts: Iterable[str]) -> None:
        self.texts = list(dict.fromkeys(texts))
        forms: dict[str, int] = defaultdict(itertools.count(2).__next__, {"": EDGE, "?": UNKNOWN})
        words = itertools.chain([""], (word for text in self.texts for word in (*WORD.findall(text), "")))
        written = np.fromiter(map(forms.__getitem__, words), np.int32)
        self.known: dict[str, int] = {}
        self.ids = np.array([self.known.setdefault(form.lower(), len(self.known)) for form in forms], np.int32)[written]
        self.capitals = np.array([form != form.lower() for form in forms])[written]
        self.starts = np.flatnonzero(self.ids == EDGE)

    def encode(self, text: str) -> list[int]:
        return encode(text, self.known)

    def owners(self, places: np.ndarray) -> np.ndarray:
        """The number of the text in which each place lies."""
        return np.searchsorted(self.starts, places, "right") - 1

    def places(self, phrase: tuple[int, ...]) -> np.ndarray:
        """Where it starts."""
        order, bounds = self._by_word
        found = order[bounds[phrase[0]] : bounds[phrase[0] + 1]]
        for offset, word in enumerate(phrase[1:], 1):
            found = found[self.ids[found + offset] == word]
        return found

    def context(self, place: int, length: int) -> tuple[str, int, int]:
        """The passage around so many words as it was written, and where in it they start and end."""
        text = self.texts[owner := self.owners(np.array(place))]
        words = list(itertools.islice(WORD.finditer(text), place - self.starts[owner] - 1 + length))[-length:]
        start, end = words[0].start(), words[-1].end()
        first = max(text.rfind(" ", 0, max(0, start - AROUND)) + 1, start - 5 * AROUND)
        last = min(text.find(" ", end + AROUND) % (len(text) + 1), end + 5 * AROUND)
        return text[first:last], start - first, end - first

    def is_ordinary(self, word: int) -> bool:
        """Used in many ways, and mostly in small letters by people who do use capitals."""
        places = self.places((word,))
        varied = min(len(np.unique(self.ids[places + side])) for side in (-1, 1)) >= VARIED
        return bool(varied and self._has_capitals and self.capitals[places].mean() < 0.5)

    def is_thing(self, phrase: tuple[int, ...]) -> bool:
        """People write "the Les Paul" and "my Les Paul". They may write "this Kevin" too, but hardly "the Kevin"."""
        places = self.places(phrase)
        places = places[self.capitals[places]] if self.capitals[places].any() else places
        the, *others = (self.ids[places - 1] == self.known.get(word, UNKNOWN) for word in _DETERMINERS)
        return bool(the.any() and np.sum([the, *others]) >= max(3, 0.08 * len(places)))

    @cached_property
    def capitalised_pairs(self) -> set[tuple[int, ...]]:
        places = np.flatnonzero(self.capitals[:-1] & self.capitals[1:])
        return set(zip(self.ids[places].tolist(), self.ids[places + 1].tolist(), strict=True))

    @cached_property
    def _has_capitals(self) -> bool:
        return bool(self.capitals.mean() > 0.01)

    @cached_property
    def _by_word(self) -> tuple[np.ndarray, np.ndarray]:
        return self.ids.argsort(kind="stable"), np.r_[0, np.bincount(self.ids, minlength=len(self.known)).cumsum()]
