"""Titles for synthetic reviews. Each is a stock title of a like real review, or else a clause of its own text."""

import math
from collections import Counter

import numpy as np
import pandas as pd
import regex

from reviewlm.data import values
from reviewlm.privacy.screen import Screen

LONGEST = 9  # words
STOCK = 10  # different reviews that must have a title, for it to be nobody's own
_BETWEEN_CLAUSES = regex.compile(r"[.!?,;:()]+(?:\s+|$)|\s[-–—]+\s|\s(?:but|because|so|although|though)\s")


class Titles:
    """From the training reviews' `titles`, `texts`, and the `kinds` by which they are alike, such as their ratings."""

    def __init__(self, titles: pd.Series, texts: pd.Series, kinds: pd.DataFrame, screen: Screen) -> None:
        titles = values.tidy(titles)
        holders = texts.groupby(titles).nunique()
        common = [title for title in holders.index[holders >= STOCK] if len(title.split()) <= LONGEST]
        found = zip(common, screen.details(common), screen.repeats(common), strict=True)
        stock = [title for title, details, repeats in found if not (details or repeats)]
        keys = pd.Series(list(map(tuple, kinds.to_numpy())), titles.index)
        self._stock = dict(list(titles.where(titles.isin(stock)).groupby(keys)))
        self._in_titles, self._in_texts = (Counter(" ".join(one).lower().split()) for one in (titles, texts))
        self._odds = (self._in_titles.total() + 1) / (self._in_texts.total() + 1)

    def __call__(self, texts: pd.Series, kinds: pd.DataFrame, rng: np.random.Generator) -> list[str]:
        """Stock titles, such as Five Stars or none at all, come as often as among the real reviews of that kind."""
        drawn = (rng.choice(self._stock.get(tuple(kind), [None])) for kind in kinds.to_numpy())
        return [self._of(text) if pd.isna(title) else str(title) for text, title in zip(texts, drawn, strict=True)]

    def _of(self, text: str) -> str:
        """The clause whose words are most those of titles. A long one is cut, as shops cut them."""

        def likeness(words: list[str]) -> tuple[bool, float]:
            lower = [word.lower() for word in words]
            lifts = [math.log((self._in_titles[one] + 1) / (self._odds * self._in_texts[one] + 1)) for one in lower]
            return 1 < len(words) <= LONGEST, sum(lifts) / math.sqrt(len(words))

        words = max(filter(None, map(str.split, _BETWEEN_CLAUSES.split(text))), key=likeness, default=text.split())
        title = " ".join(words[:LONGEST]) + " ..." * (len(words) > LONGEST)
        return title[:1].upper() + title[1:]
