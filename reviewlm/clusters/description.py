"""What each cluster is like: a name, its size and its spread."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np
import pandas as pd
import regex
from sklearn.feature_extraction.text import CountVectorizer

from reviewlm.clusters.embedding import Embedder
from reviewlm.clusters.subjects import FILLERS, NAME_WORDS, name
from reviewlm.clusters.topics import Topic, of_clusters
from reviewlm.text.plurals import forms

KEYWORDS, NAMED_FROM = 8, 1_000  # of a cluster; and the reviews, for each, from which the names are made
UBIQUITOUS = 0.15  # the share of the other clusters' reviews above which a word names nothing
COVERAGE = 0.25  # a cluster is "mixed" if its name's words are in fewer of its reviews than this
_TELLING = regex.compile(r"\p{L}[\p{L}\p{M}\p{N}-]+|\p{Extended_Pictographic}.*")


def describe(
    reviews: pd.DataFrame,
    k: int,
    mask: Callable[[list[str]], list[str]] = list,
    spellings: Mapping[str, str] = {},
    embed: Embedder | None = None,
) -> pd.DataFrame:
    """A row for each cluster, from reviews with `text`, `cluster` and `distance` to their centroid.

    A word that `mask` changes is no keyword. With `embed`, a name may be a broad topic.
    """
    words = keywords(reviews["text"], reviews["cluster"].to_numpy(), k, mask)
    listed = pd.Series([", ".join(best) for best in words])
    vague = coverage(reviews["text"], reviews["cluster"], listed)["vague"]
    some = reviews.sample(min(len(reviews), NAMED_FROM * k), random_state=0)
    texts, marks = some.groupby("cluster")["text"].agg(list), of_clusters(some, embed) if embed else {}
    names = pd.Series(name(texts.get(c, []), words[c], vague[c], spellings, marks.get(c, Topic())) for c in range(k))
    hints = pd.Series(f" ({', '.join(spellings.get(word, word) for word in best[:2])})" * bool(best) for best in words)
    names = names.mask(names.duplicated(keep=False), names + hints)
    names = names.mask(names.duplicated(keep=False), names + " #" + names.index.astype(str))
    lengths = reviews["text"].str.count(" ") + 1
    groups = reviews.assign(length=lengths, squared=reviews["distance"] ** 2).groupby("cluster")
    measured = {"size": groups.size(), "length": groups["length"].mean(), "spread": groups["squared"].mean() ** 0.5}
    table = pd.DataFrame({"name": names, **measured, "keywords": listed})
    return table.fillna({"size": 0}).astype({"size": int}).rename_axis("cluster").reset_index()


def keywords(
    texts: pd.Series, clusters: np.ndarray, k: int, mask: Callable[[list[str]], list[str]] = list
) -> list[list[str]]:
    """Each cluster's distinctive words, best first.

    A word that is in a share p of a cluster's reviews and q of the others scores p log(p / q), so it must be
    both common there and rarer elsewhere. One that is all over the other clusters, such as "movie", is left out,
    and so is one that only one of its reviews holds, such as a typo.
    """
    counter = CountVectorizer(analyzer=str.split, binary=True)
    present = counter.fit_transform(texts)  # (reviews, words)
    words = counter.get_feature_names_out()
    telling = np.array([bool(_TELLING.fullmatch(word)) and word not in FILLERS for word in words])
    everywhere = np.asarray(present.sum(0)).ravel()
    result = []
    for cluster in range(k):
        members = clusters == cluster
        inside, others = np.asarray(present[members].sum(0)).ravel(), (~members).sum()
        candidates = np.flatnonzero(telling & (inside > 1) & (everywhere - inside <= UBIQUITOUS * others))
        p, q = inside[candidates] / members.sum(), ((everywhere - inside)[candidates] + 1) / (others + 2)
        score = p * np.log(p / q) if others else p
        best = np.argsort(-score, kind="stable")[: (score > 0).sum()]
        ranked, kept = _distinct(words[candidates[best]]), list[str]()
        while some := list(itertools.islice(ranked, KEYWORDS - len(kept))):
            kept += [word for word, safe in zip(some, mask(some), strict=True) if safe == word]
        result.append(kept)
    return result


def coverage(texts: pd.Series, clusters: pd.Series, keywords: pd.Series) -> pd.DataFrame:
    """By cluster, the `words` of its name, the share of its texts that hold one, and whether that is `vague`."""
    words = keywords.map(lambda listed: listed.split(", ")[:NAME_WORDS])
    named = {cluster: set[str]().union(*map(forms, some)) for cluster, some in words.items()}
    holds = [not named[cluster].isdisjoint(text.split()) for text, cluster in zip(texts, clusters, strict=True)]
    shares = pd.Series(holds, clusters).groupby(level=0).mean()
    shares = shares.reindex(words.index, fill_value=0)
    return pd.DataFrame({"words": words.map(", ".join), "coverage": shares, "vague": shares < COVERAGE})


def _distinct(words: Iterable[str]) -> Iterator[str]:
    seen: set[str] = set()
    for word in words:
        if seen.isdisjoint(forms(word)):
            seen.add(word)
            yield word
