"""A review as clauses, each of which says about one thing; and which of them sound like a complaint."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import regex

from reviewlm.text.original import running_text

FEWEST, MOST = 2, 30  # words of a clause
READ = 2_000  # characters of a review
TAUGHT, WORDS = 20_000, 20_000  # reviews from which the weights are learnt, and the most that get one
_BREAK = regex.compile(
    r"(?<!\b(?:Mrs?|Ms|Dr|vs|e\.g|i\.e))(?!(?<=\d ?\p{L}{1,3}|\b(?:[Nn]o|etc|oz|ft))\. [\p{Ll}\d])"  # 3 ft. long
    r"""\p{Sentence_Terminal}++["”)]?(?:\s|$|(?<=\p{Ll}{2}.)(?=\p{Lu})|(?<=[。！？]))"""
    r"|;\s|\s[-–—]+\s|\.\.+|,\s(?:and|so|which)\s|(?i:,?\s(?:but|because|however|although|though),?\s)"
    r"|(?:,|\sand|\sso)\s(?=(?i:I|we|it|the|they)\s)"
)
_WORD = regex.compile(r"\w+(?:['’]\w+)?")
# Of a product's name: the share of a word's uses that must show the sign, and its least uses per review.
_SIGNS = {r"\b[Tt]h(?:is|ese) (\w\w+)": (0.1, 0.005), r"(?<=[a-z] )([A-Z][A-Za-z]{2,})": (0.2, 0.005)}
_NO_PRODUCTS = {"price", "seller", "company", "review", "problem", "issue", "time", "morning", "week", "year", "point"}
_NO_PRODUCTS |= {"story", "song", "cable", "bluetooth", "wifi", "usb", "happens", "particular", "type"}


def clauses(reviews: pd.Series) -> pd.Series:
    """In the customer's own words, each under the label of its review."""

    def split(text: str) -> list[str]:
        parts = [part.split() for part in _BREAK.split(running_text(text)[:READ])]
        pieces = (words[i : i + MOST] for words in parts for i in range(0, len(words), MOST))
        kept = [words for words in pieces if len(words) >= FEWEST] or [words for words in parts if words]
        return [" ".join(words) for words in kept]

    return pd.Series(list(map(split, reviews)), reviews.index, object).explode().dropna().astype(str)


def terms(text: str) -> list[str]:
    """Its distinct words, and pairs of them."""
    words = _WORD.findall(text.lower().replace("’", "'"))
    return list(dict.fromkeys([*words, *map(" ".join, itertools.pairwise(words))]))


def learn_weights(low: pd.Series, others: pd.Series) -> dict[str, float]:
    """What each term adds to the log-odds of a low rating. With no other ratings there are none."""
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import normalize

    if others.empty:
        return {}
    sides = [side.sample(min(len(side), TAUGHT // 2), random_state=0).str[:READ] for side in (low, others)]
    counter = CountVectorizer(analyzer=terms, max_features=WORDS)
    held, is_low = normalize(counter.fit_transform(pd.concat(sides))), np.repeat([1, 0], list(map(len, sides)))
    model = LogisticRegression(C=5, class_weight="balanced", fit_intercept=False, solver="liblinear").fit(held, is_low)
    return dict(zip(counter.get_feature_names_out(), model.coef_[0].round(3).tolist(), strict=True))


def complaining(texts: Iterable[str], weights: dict[str, float]) -> np.ndarray:
    """The log-odds that each text is from a low rating."""
    found = map(terms, texts)
    return np.array([sum(weights.get(term, 0) for term in some) / max(1, len(some)) ** 0.5 for some in found], float)


def product_words(reviews: pd.Series) -> list[str]:
    """Such a word often follows "this", as book does, or has a capital in mid-sentence, as Kindle does."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    text, found = "\n".join(reviews := reviews.head(TAUGHT).str[:READ]), set[str]()
    uses = Counter(re.findall(r"\w+", text.lower()))
    for pattern, (share, least) in _SIGNS.items():
        shown = Counter(map(str.lower, re.findall(pattern, text)))
        found |= {word for word, n in shown.items() if n > share * uses[word] and uses[word] > least * len(reviews)}
    return sorted(found - ENGLISH_STOP_WORDS - _NO_PRODUCTS)


def has_content(texts: Iterable[str], products: Sequence[str]) -> np.ndarray:
    """Whether each has a word that is neither a product's nor as common as "it" and "not"."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    words = (re.findall(r"[^\W\d]{3,}", text.lower()) for text in blanked(texts, products))
    return np.array([not ENGLISH_STOP_WORDS.issuperset(some) for some in words], bool)


def blanked(texts: Iterable[str], products: Sequence[str]) -> list[str]:
    """With "it" for the name of a product, or the themes would be the products again."""
    name = rf"(?:{'|'.join(map(re.escape, products)) or '(?!)'})(?:['’]?s)?\b"
    before = r"\b(?:(?:the|this|these|my|our|an?|new) )*"
    pattern = re.compile(rf"{before}{name}(?: (?:{name}|(?-i:[A-Z][a-z]+)\b|\d+\b))*", re.IGNORECASE)
    return [pattern.sub("it", text) for text in texts]
