"""Are generated reviews new, and do they differ from each other?"""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from sacrebleu import BLEU
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfVectorizer

BIGRAMS = 8_000
SELF_BLEU_REVIEWS = 100


def novelty(texts: Sequence[str], training: Sequence[str]) -> float:
    """The share of `texts` that are not training reviews."""
    seen = set(training)
    return sum(text not in seen for text in texts) / len(texts)


def holding(texts: Iterable[str], words: frozenset[str]) -> float:
    """The share of `texts` with one of these words."""
    return float(np.mean([not words.isdisjoint(text.split()) for text in texts]))


def longest_shared_run(texts: Sequence[str], training: Sequence[str]) -> int:
    return int(shared_runs(texts, training).max(initial=0))


def shared_runs(texts: Sequence[str], training: Sequence[str]) -> np.ndarray:
    """For each of `texts`, the most words in a row that it has in common with a training review."""
    # Each side ends its reviews with a mark of its own, at which every match stops.
    ours = [word for text in texts for word in (*text.split(), " ours")]
    theirs = [word for text in training for word in (*text.split(), " theirs")]
    words, distinct = pd.factorize(np.array(ours + theirs, dtype=object))
    starts, runs = np.arange(len(words)), np.zeros_like(words)  # equal runs of words have equal numbers
    owners = np.repeat(range(len(texts)), [len(text.split()) + 1 for text in texts])
    longest, length = np.zeros(len(texts), int), 0
    while True:
        runs = pd.factorize(runs * len(distinct) + words[starts + length])[0]
        shared = np.isin(runs, np.intersect1d(runs[starts < len(ours)], runs[starts >= len(ours)]))
        if not shared.any():
            return longest
        starts, runs, length = starts[shared], runs[shared], length + 1
        longest[owners[starts[starts < len(ours)]]] = length


def word_vectorizer() -> TfidfVectorizer:
    """TF-IDF of words and word pairs."""
    return TfidfVectorizer(token_pattern=r"\S+", ngram_range=(1, 2))


def repeating(texts: Sequence[str]) -> float:
    """The share of `texts` that hold a word twice, other than a short or a very common English one."""
    telling = ([word for word in text.split() if len(word) > 3 and word not in ENGLISH_STOP_WORDS] for text in texts)
    return float(np.mean([len(set(words)) < len(words) for words in telling]))


def distinct_reviews(texts: Sequence[str]) -> float:
    return len(set(texts)) / len(texts)


def distinct_bigrams(texts: Sequence[str]) -> float:
    """The distinct share of the first 8,000 pairs of neighbouring words. It falls as more are counted."""
    pairs = (pair for text in texts for pair in itertools.pairwise(text.split()))
    bigrams = list(itertools.islice(pairs, BIGRAMS))
    return len(set(bigrams)) / len(bigrams) if bigrams else np.nan


def self_bleu(texts: Sequence[str]) -> float:
    """The mean BLEU, from 0 to 1, of each of the first 100 texts against the rest. High means alike."""
    sample = list(texts)[:SELF_BLEU_REVIEWS]
    if len(sample) < 2:
        return np.nan
    bleu = BLEU(tokenize="none", effective_order=True)
    scores = [bleu.sentence_score(text, sample[:i] + sample[i + 1 :]).score for i, text in enumerate(sample)]
    return float(np.mean(scores)) / 100
