"""Our themes of complaint beside BERTopic's topics: how many planted problems each finds. And how stable ours are."""

import argparse
import json
from collections import Counter

import pandas as pd

import reviewlm
from benchmarks import planted
from reviewlm.clusters.embedding import Embedder
from reviewlm.run.themes import SEPARATOR
from reviewlm.settings import Settings
from reviewlm.themes.clauses import clauses
from reviewlm.themes.search import find

DRAWS, KEPT, LEADING = 10, 0.9, 3
SETTINGS = Settings()
EMBED = Embedder(SETTINGS.embedder)


def ours(low: pd.Series, others: pd.Series) -> pd.DataFrame:
    """Which reviews are in which theme."""
    themes = find(low, others, EMBED, SETTINGS.complaint_themes).of(low)
    return themes.str.join(SEPARATOR).str.get_dummies(SEPARATOR).astype(bool)


def bertopic(texts: pd.Series) -> pd.DataFrame:
    """The same by its defaults, with our embedder. A review has the topics of all the texts under its label."""
    from bertopic import BERTopic

    model = BERTopic()
    model.umap_model.random_state = 0
    topics, _ = model.fit_transform(texts.tolist(), EMBED(texts))
    return pd.crosstab(texts.index, pd.Series(topics).to_numpy()).drop(columns=-1, errors="ignore") > 0


def leaders(low: pd.Series, others: pd.Series) -> Counter[str]:
    """How many draws have each set of leading themes. A draw's theme counts as that of all reviews most like it."""
    whole, found = ours(low, others).astype(int), Counter[str]()
    for seed in range(DRAWS):
        drawn = ours(low.sample(frac=KEPT, random_state=seed), others).astype(int)
        first, same = drawn[drawn.sum().nlargest(LEADING).index], whole.loc[drawn.index]
        both = first.T @ same
        jaccard = both / (both.rsub(first.sum(), axis=0) + same.sum())
        found[SEPARATOR.join(sorted(jaccard.idxmax(axis=1)))] += 1
    return found


def race(low: pd.Series, others: pd.Series, problems: planted.Problems) -> dict[str, dict[str, int]]:
    """For each method, how many of the planted `problems` it finds, and among how many themes."""
    texts, truth = planted.planted(low, 0, problems)
    members = {
        "ours": ours(texts, others),
        "BERTopic": bertopic(texts),
        "BERTopic on clauses": bertopic(clauses(texts)),
    }
    found = {name: planted.found(truth, table.reindex(low.index, fill_value=False)) for name, table in members.items()}
    return {name: {"found": len(found[name]), "themes": table.shape[1]} for name, table in members.items()}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quality", description=__doc__)
    parser.add_argument("data", help="reviews with ratings, of which the last 12,000 are read")
    reviews = reviewlm.read_reviews(parser.parse_args().data, details=True).tail(12_000)
    low, others = (reviews["text"][reviews["low"] == value] for value in (1, 0))
    counts = {kind: race(low, others, problems) for kind, problems in planted.KINDS.items()}
    stable = sorted(leaders(low, others).values(), reverse=True)
    print(json.dumps({"complaints": len(low), "planted": counts, "draws_by_leading_themes": stable}, indent=1))


if __name__ == "__main__":
    main()
