"""The text of the training reviews that lies past their first sentences."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from reviewlm.text.cleaning import clean

DEEPEST = 8  # passages taken from one review


def later_passages(reviews: pd.DataFrame, originals: pd.Series, cleaning: Mapping[str, Any]) -> list[str]:
    """Cut as the reviews themselves are. Those nearest to a review's start, which are most like one, come first.

    None comes from a held-out review or one with the same first passage, and none equals a review.
    """
    held_out = reviews.loc[reviews["split"] != "train", "text"]
    training = reviews.loc[~reviews["text"].isin(held_out), "text"]
    longer = {**cleaning, "sentences": 0, "max_words": (1 + DEEPEST) * cleaning["max_words"]}
    again, by_depth = {**cleaning, "tokenizer": "whitespace"}, [list[str]() for _ in range(DEEPEST)]
    for passage, original in zip(training, originals[training.index], strict=True):
        rest = clean(original, **longer)
        for passages in by_depth:
            if not (rest := rest[len(passage) + 1 :]):
                break
            passages.append(passage := clean(rest, **again))
    known = set(reviews["text"])
    return [text for text in dict.fromkeys(text for texts in by_depth for text in texts) if text not in known]
