"""From files to cleaned, sampled and split reviews, with every row accounted for."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from reviewlm.corpus import columns, conditions, files
from reviewlm.corpus.rows import read_blocks
from reviewlm.errors import InputError
from reviewlm.settings import MAX_REVIEWS, CorpusSettings
from reviewlm.text.cleaning import clean

SPLITS = ("train", "validation", "test")
HELD_OUT = 0.1  # of the distinct texts, for validation and again for test
_DRAW, _CLEANED, _VALUE = (
    " draw",
    " cleaned",
    " value",
)  # working columns; the user's own have had their spaces stripped


@dataclass(frozen=True)
class Corpus:
    reviews: pd.DataFrame  # text (cleaned) and the user's other columns, in file order
    raw: pd.Series  # each review's text as the file has it
    sources: pd.DataFrame  # each file, its rows and the column taken from it
    dropped: dict[str, int]  # rows by reason
    conditions: list[str]  # with the setting `condition`, the name of each `cluster` that the reviews then have

    @property
    def rows(self) -> int:
        return int(self.sources["rows"].sum())

    def summary(self) -> str:
        """Which columns were taken, and what became of the rows."""
        files = [f"{file}: {rows:,} rows, text in column {column!r}" for file, rows, column in self.sources.to_numpy()]
        counts = [f"{len(self.reviews):,} reviews kept", *(f"{n:,} {why}" for why, n in self.dropped.items())]
        return "\n".join([*files, "; ".join(counts)])


def load(settings: CorpusSettings) -> Corpus:
    """Read and clean `settings.data`. Above `max_reviews`, keep an even random sample.

    Every row draws a random number, and the reviews with the lowest draws are the sample. So a file of any size
    passes through a block at a time, and a row whose draw is already too high needs no cleaning.
    """
    rng, wanted = np.random.default_rng(settings.seed), settings.max_reviews or math.inf
    paths = [files.locate(source) for source in settings.data]
    kept: list[pd.DataFrame] = []
    sources, dropped, rows, highest = [], Counter[str](), 0, 1.0
    for name, path in zip(settings.data, paths, strict=True):
        source: dict[str, Any] = {"file": path.name, "rows": 0, "text column": ""}
        for block, text_column in _read(path, settings):
            if site := files.MOVIES.get(name):
                block = block[block["source"] == site]
            source |= {"rows": source["rows"] + len(block), "text column": text_column}
            block = block.set_axis(range(rows, rows + len(block))).assign(**{_DRAW: rng.random(len(block))})
            rows += len(block)
            has_text = block["text"].fillna("").str.strip() != ""
            has_value = block[_VALUE] != "" if settings.condition else has_text
            dropped += Counter({f"without a value for {settings.condition}": int((has_text & ~has_value).sum())})
            candidates = block[has_text & has_value & (block[_DRAW] < highest)].sort_values(_DRAW)
            usable, wordless = _clean_until(wanted, candidates, settings)
            dropped += Counter({"without text": int((~has_text).sum()), "without a word after cleaning": wordless})
            kept.append(usable)
            if sum(map(len, kept)) >= wanted:
                kept = [pd.concat(kept).nsmallest(settings.max_reviews, _DRAW)]
                highest = kept[0][_DRAW].max()
            if sum(map(len, kept)) > MAX_REVIEWS:
                raise InputError(f"There are more than {MAX_REVIEWS:,} reviews. Take a sample with max_reviews=N.")
        sources.append(source)

    table = pd.concat(kept).sort_index().reset_index(drop=True)
    if table.empty:
        taken = ", ".join(f"column {source['text column']!r} of {source['file']}" for source in sources)
        which, setting = (f"with a {settings.condition} ", "condition") if settings.condition else ("", "text_column")
        raise InputError(f"There are no reviews {which}in {taken}. Check the file and the setting {setting}.")
    dropped += Counter({"not drawn for the sample (max_reviews)": rows - len(table) - dropped.total()})
    names: list[str] = []
    if settings.condition:
        table["cluster"], names = conditions.as_clusters(table.pop(_VALUE), settings.condition)
    reviews = columns.with_numbers(table.assign(text=table[_CLEANED]).drop(columns=[_DRAW, _CLEANED]))
    return Corpus(reviews, table["text"], pd.DataFrame(sources), dict(sorted(dropped.items())), names)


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
    """k-means needs at least one distinct training review per cluster. A condition needs two values to learn from."""
    training = reviews[reviews["split"] == "train"]
    if "cluster" in reviews:
        if training["cluster"].nunique() < 2:
            raise InputError("All training reviews have the same value. Give the setting condition another column.")
    elif (distinct := training["text"].nunique()) < k:
        raise InputError(
            f"The training split has only {distinct} distinct reviews, fewer than the {k} clusters asked for. "
            "Give more reviews, or lower the setting clusters."
        )


def _read(path: Path, settings: CorpusSettings) -> Iterator[tuple[pd.DataFrame, str]]:
    """Blocks with `text`, perhaps `split`, and the user's other columns; each with the text column's own name."""
    own: dict[str, str] = {}
    for table in read_blocks(path, settings.text_column):
        if not own:
            names = list(table.columns)
            own["text"] = columns.choose(names, settings.text_column, setting="text_column", file=path.name)
            if settings.split_column:
                own["split"] = columns.choose(names, settings.split_column, setting="split_column", file=path.name)
            if settings.condition:
                condition = columns.choose(names, settings.condition, setting="condition", file=path.name)
        block = table.reindex(columns=list(own.values())).set_axis(list(own), axis="columns").astype("string")
        if settings.split_column:
            block["split"] = block["split"].fillna("").str.strip().str.lower()
            if wrong := sorted(set(block["split"]) - set(SPLITS)):
                raise InputError(
                    f"Column {own['split']!r} of {path.name} holds {wrong[0][:40]!r}. Use only {', '.join(SPLITS)}."
                )
        if settings.condition:
            block[_VALUE] = conditions.tidy(table.reindex(columns=[condition])[condition])
        yield block.join(columns.others(table, table.columns.intersection(list(own.values())))), own["text"]


def _clean_until(enough: float, block: pd.DataFrame, settings: CorpusSettings) -> tuple[pd.DataFrame, int]:
    """The first `enough` rows that have a word after cleaning, and how many among them had none."""
    texts, usable, rules = [], 0, settings.cleaning()
    for raw in block["text"].tolist():
        if usable == enough:
            break
        texts.append(clean(raw, **rules))
        usable += bool(texts[-1])
    cleaned = block[: len(texts)].assign(**{_CLEANED: pd.array(texts, "string")})
    return cleaned[cleaned[_CLEANED] != ""], len(texts) - usable
