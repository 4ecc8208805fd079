"""From files to cleaned, sampled and split reviews, with every row accounted for."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from reviewlm.corpus import columns, files
from reviewlm.errors import InputError
from reviewlm.settings import CorpusSettings
from reviewlm.text.cleaning import clean

SPLITS = ("train", "validation", "test")
HELD_OUT = 0.1  # of the distinct texts, for validation and again for test


@dataclass(frozen=True)
class Corpus:
    reviews: pd.DataFrame  # text (cleaned) and the user's other columns, in file order
    raw: pd.Series  # each review's text as the file has it
    sources: pd.DataFrame  # each file, its rows and the column taken from it
    dropped: dict[str, int]  # rows by reason

    @property
    def rows(self) -> int:
        return int(self.sources["rows"].sum())

    def summary(self) -> str:
        """Which columns were taken, and what became of the rows."""
        files = [f"{file}: {rows:,} rows, text in column {column!r}" for file, rows, column in self.sources.to_numpy()]
        counts = [f"{len(self.reviews):,} reviews kept", *(f"{n:,} {why}" for why, n in self.dropped.items())]
        return "\n".join([*files, "; ".join(counts)])


def load(settings: CorpusSettings) -> Corpus:
    """Read and clean `settings.data`. Above `max_reviews`, keep an even random sample."""
    tables, sources = zip(*(_read(source, settings) for source in settings.data), strict=True)
    table = pd.concat(tables, ignore_index=True)
    raw = table["text"].fillna("").tolist()

    # Cleaning in random order can stop as soon as there are enough reviews.
    cleaned: dict[int, str] = {}
    dropped: Counter[str] = Counter()
    for row in np.random.default_rng(settings.seed).permutation(len(raw)).tolist():
        if not raw[row].strip():
            dropped["without text"] += 1
        elif 0 < settings.max_reviews == len(cleaned):
            dropped["not drawn for the sample (max_reviews)"] += 1
        elif text := clean(
            raw[row], tokenizer=settings.tokenizer, sentences=settings.sentences, max_words=settings.max_words
        ):
            cleaned[row] = text
        else:
            dropped["without a word after cleaning"] += 1
    if not cleaned:
        taken = ", ".join(f"column {source['text column']!r} of {source['file']}" for source in sources)
        raise InputError(f"There are no reviews in {taken}. Check the file and the setting text_column.")

    kept = table.loc[sorted(cleaned)]
    reviews = columns.with_numbers(kept.assign(text=[cleaned[row] for row in kept.index]))
    return Corpus(
        reviews.reset_index(drop=True),
        kept["text"].reset_index(drop=True),
        pd.DataFrame(sources),
        dict(sorted(dropped.items())),
    )


def split(reviews: pd.DataFrame, seed: int) -> pd.Series:
    """The split of each review. All copies of a text share one, unless the user's own column says otherwise."""
    if "split" in reviews:
        if missing := [name for name in SPLITS if name not in set(reviews["split"])]:
            raise InputError(f"The split column marks no usable review as {missing[0]}. All three splits need some.")
        return reviews["split"]
    text_ids, texts = pd.factorize(reviews["text"])
    if len(texts) < len(SPLITS):
        raise InputError(
            f"There are only {len(texts)} distinct reviews, too few for a training, validation and test split. "
            "Give more reviews."
        )
    held_out = max(1, round(HELD_OUT * len(texts)))
    labels = np.repeat(SPLITS, [len(texts) - 2 * held_out, held_out, held_out])
    return pd.Series(np.random.default_rng(seed).permutation(labels)[text_ids], reviews.index)


def check_enough(reviews: pd.DataFrame, k: int) -> None:
    """k-means needs at least one distinct training review per cluster."""
    distinct = reviews.loc[reviews["split"] == "train", "text"].nunique()
    if distinct < k:
        raise InputError(
            f"The training split has only {distinct} distinct reviews, fewer than the {k} clusters asked for. "
            "Give more reviews, or lower the setting clusters."
        )


def _read(source: str, settings: CorpusSettings) -> tuple[pd.DataFrame, dict]:
    path = files.locate(source)
    table = files.read_table(path, settings.text_column)
    names = list(table.columns)
    text = columns.choose(names, settings.text_column, setting="text_column", file=path.name)
    own, used = {"text": table[text]}, [text]
    if settings.split_column:
        used.append(columns.choose(names, settings.split_column, setting="split_column", file=path.name))
        own["split"] = table[used[-1]].fillna("").str.strip().str.lower()
        if wrong := sorted(set(own["split"]) - set(SPLITS)):
            raise InputError(
                f"Column {used[-1]!r} of {path.name} holds {wrong[0][:40]!r}. Use only {', '.join(SPLITS)}."
            )
    description = {"file": path.name, "rows": len(table), "text column": text}
    return pd.DataFrame(own).join(columns.others(table, used)), description
