"""Whether a text agrees with the rating and the product of its row, by its words."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from reviewlm.data import values
from reviewlm.data.attributes import ANY, Attribute

MOST = 10_000  # training reviews that the classifier reads
NEAR, SURE = 0.25, 0.75  # on a scale: the part of it that is near a value, and the probability that must lie there
ODDS = 4.0  # otherwise a text may fit another value up to so many times as well, since many name no product


class Agreement:
    """From cleaned training `texts`, and their `codes` of an attribute. Each value counts alike."""

    def __init__(self, attribute: Attribute, texts: pd.Series, codes: pd.Series, *, is_scale: bool) -> None:
        self._texts, self._codes = texts[codes != ANY].head(MOST), codes[codes != ANY].head(MOST)
        places = values.numbers(pd.Series(attribute.values)).to_numpy()
        self._places = places if is_scale and not np.isnan(places).any() else None

    def __call__(self, texts: Sequence[str], asked: np.ndarray) -> np.ndarray:
        """For cleaned texts and their codes. Any text agrees with a value that was not learnt."""
        if self._codes.nunique() < 2 or not len(texts):
            return np.ones(len(texts), bool)
        chances, known = self._classifier.predict_proba(texts), self._classifier.classes_
        if (places := self._places) is not None:
            is_near = abs(places[known] - places[asked, None]) <= NEAR * np.ptp(places)
            agrees = (chances * is_near).sum(1) >= SURE
        else:
            agrees = ODDS * (chances * (known == asked[:, None])).sum(1) >= chances.max(1)
        return agrees | ~np.isin(asked, known)

    @cached_property
    def _classifier(self) -> Any:
        words = TfidfVectorizer(analyzer=str.split, sublinear_tf=True, max_features=4_000)
        regression = LogisticRegression(C=3, class_weight="balanced", tol=1e-3, max_iter=1_000)
        return make_pipeline(words, regression).fit(self._texts, self._codes)
