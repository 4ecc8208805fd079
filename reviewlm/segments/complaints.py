"""What the low ratings complain of.

Whole reviews cluster by their product, as all reviews do. So we find the passage that complains, wherever in a review
it stands, and blank out the words that only name the product.
"""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd
import regex
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from reviewlm.text.original import running_text

SHORTEST, LONGEST = 30, 240  # characters: a shorter sentence seldom says what is wrong, and a longer one is split
MOST = 20_000  # reviews that are learnt from
# For each sign of a product's name: the share of a word's uses that must show it, and its least uses per review.
POINTED_AT, CAPITALISED = (0.12, 0.002), (0.25, 0.01)
_SENTENCE_END = regex.compile(
    r"""(?<!\b(?:Mrs?|Ms|Dr|vs|e\.g|i\.e))\p{Sentence_Terminal}++["”)]?(?:\s|(?<=\p{Ll}{2}.)(?=\p{Lu})|(?<=[。！？]))"""
)
_PIECE = regex.compile(rf".{{1,{LONGEST}}}(?:\s|$)|.{{{LONGEST}}}")


def passages(text: str) -> list[str]:
    """A review in its own words, a sentence at a time. One that is too short to stand alone joins its neighbour."""
    text, cuts = running_text(text), [0]
    for end in (match.end() for match in _SENTENCE_END.finditer(text)):
        if min(end - cuts[-1], len(text) - end) >= SHORTEST:
            cuts.append(end)
    sentences = (text[start:end] for start, end in itertools.pairwise([*cuts, len(text)]))
    return [piece.strip() for sentence in sentences for piece in _PIECE.findall(sentence)] or [text]


def complaining(complaints: pd.Series, reviews: pd.Series, is_low: pd.Series) -> pd.Series:
    """Of each of the `complaints`, the passage most like a low rating, as `reviews` teach; failing that, the last."""
    parts = pd.Series(list(map(passages, complaints)), complaints.index, object).explode().astype(str)
    taught = is_low.dropna().sample(frac=1, random_state=0).head(MOST)
    if taught.nunique() == 2:
        words = TfidfVectorizer(token_pattern=r"\w+|[^\w\s.,]", sublinear_tf=True)
        model = LogisticRegression(class_weight="balanced").fit(words.fit_transform(reviews[taught.index]), taught)
        parts = parts.iloc[np.argsort(model.decision_function(words.transform(parts)), kind="stable")]
    return parts.groupby(level=0).last()


def product_words(reviews: pd.Series) -> set[str]:
    """Common words that often follow "this" or "these", as book does, or have a capital in mid-sentence, as Kindle."""
    text = "\n".join(reviews := reviews.head(MOST))
    uses, found = Counter(re.findall(r"\w+", text.lower())), set()
    signs = {r"\b[Tt]h(?:is|ese) (\w\w+)": POINTED_AT, r"[a-z] ([A-Z][a-z]+)": CAPITALISED}
    for pattern, (share, least) in signs.items():
        shown = Counter(map(str.lower, re.findall(pattern, text)))
        found |= {word for word, n in shown.items() if n > share * uses[word] and uses[word] > least * len(reviews)}
    return found - ENGLISH_STOP_WORDS


def blanked(cleaned: Iterable[str], words: Collection[str]) -> list[str]:
    """With "product" for each of these words."""

    def blank(word: str) -> str:
        return "product" if word in words or word.removesuffix("s").removesuffix("'") in words else word

    return [" ".join(map(blank, text.split())) for text in cleaned]
