"""From files to cleaned, sampled and split reviews, with every row accounted for."""

import math
from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from reviewlm.data import columns, named, ratings, sources, values
from reviewlm.data.columns import SPLITS
from reviewlm.data.reading import Origin
from reviewlm.data.sifting import COPY, TRIMMED, VALUE, WHY, Sieve
from reviewlm.data.where import WANTED
from reviewlm.errors import InputError
from reviewlm.hardware.cores import in_processes
from reviewlm.settings import MAX_REVIEWS, Settings
from reviewlm.text.cleaning import clean, lacks_spaces

HELD_OUT = 0.1  # of the distinct texts, for validation and again for test
NOT_DRAWN = "not drawn for the sample (max_reviews)"
_DRAW, _CLEANED = " draw", " cleaned"  # working columns; the user's own have had their spaces stripped


@dataclass(frozen=True)
class Corpus:
    reviews: pd.DataFrame  # text (cleaned) and the user's other columns, in file order
    raw: pd.Series  # each review's text as the customer wrote it
    origins: list[Origin]
    dropped: dict[str, int]  # rows by reason
    conditions: list[str]  # with the setting `condition`, the name of each `cluster` that the reviews then have
    trimmed: int  # the reviews that have lost a notice of the shop's
    data: list[str]  # the sources that were read
    tokenizer: str
    is_sst2: bool = False

    @property
    def rows(self) -> int:
        return sum(origin.rows for origin in self.origins)

    @property
    def sources(self) -> pd.DataFrame:
        """Each file, its rows and the column taken from it."""
        taken = [
            (o.name, o.rows, f"left out, {o.left_out}" if o.left_out else o.text_column, o.encoding)
            for o in self.origins
        ]
        return pd.DataFrame(taken, columns=["file", "rows", "text column", "encoding"])

    @property
    def header(self) -> dict[str, Any]:
        """The user's own columns, of the first file that was read."""
        first = next((origin for origin in self.origins if not origin.left_out), Origin("", "text"))
        return {"header": first.columns, "text_column": first.text_column}

    @property
    def credits(self) -> list[str]:
        """A sentence for each source that is a named corpus."""
        return list(filter(None, map(named.credit, self.data)))

    @property
    def inputs(self) -> dict[str, str]:
        """The checksum of each source."""
        return {source: sources.checksum(source) for source in self.data}

    @property
    def advice(self) -> str:
        """Empty, unless the cleaned "words" are whole clauses, of which a word-level model can learn nothing."""
        if not lacks_spaces(" ".join(self.reviews["text"].head(1_000))):
            return ""
        scripts = "such as Chinese, Japanese or Thai"
        return f"These reviews are in a script without spaces, {scripts}. Set tokenizer=characters."

    def split(self, seed: int) -> pd.DataFrame:
        """The reviews, with the column `split`."""
        return self.reviews.assign(split=split(self.reviews, seed))

    def summary(self) -> str:
        """Which columns were taken, and what became of the rows."""
        trimmed = f" ({self.trimmed:,} less a notice of the shop's)" if self.trimmed else ""
        counts = [f"{len(self.reviews):,} reviews kept{trimmed}", *(f"{n:,} {why}" for why, n in self.dropped.items())]
        return "\n".join([*map(str, self.origins), "; ".join(counts), self.advice]).rstrip()


def load(settings: Settings) -> Corpus:
    """Read and clean `settings.data`. Above `max_reviews`, keep an even random sample."""
    sieve = Sieve(settings)
    table, dropped, unwanted = _sample(sieve, settings)
    if settings.condition and settings.split_column and (table["split"] == "train").any():
        clusters = pd.Series(values.as_clusters(table[VALUE], settings.condition)[0])
        learnt = clusters.isin(clusters[table["split"] == "train"])
        dropped[f"with a {settings.condition} that no training review has"] = int((~learnt).sum())
        table = table[learnt].reset_index(drop=True)
    if table.empty:
        taken = [f"column {o.text_column!r} of {o.name}" for o in sieve.origins if not o.left_out]
        which, setting = (f"with a {settings.condition} ", "condition") if settings.condition else ("", "text_column")
        if len(unwanted):
            which, setting = f"where {settings.where} ", "where"
        raise InputError(
            f"There are no reviews {which}in {', '.join(taken[:5])}. Check the file and the setting {setting}."
        )
    dropped["of the header"] = sum(origin.header_rows for origin in sieve.origins)
    dropped[NOT_DRAWN] = sum(origin.rows for origin in sieve.origins) - len(table) - dropped.total()

    raw, trimmed, names = table["text"], int(table[TRIMMED].sum()), list[str]()
    reviews = table.assign(text=table[_CLEANED]).drop(columns=[_DRAW, _CLEANED, TRIMMED])
    if settings.condition:
        reviews["cluster"], names = values.as_clusters(reviews.pop(VALUE), settings.condition)
    for name in columns.usual(unwanted, "rating"):
        if name in reviews and len(unwanted):
            reviews[name] = ratings.with_scale(reviews[name], unwanted[name])
    for name in reviews.columns.difference(columns.OURS):
        reviews[name] = values.typed(reviews[name])
    counts = {why: count for why, count in sorted(dropped.items()) if count}
    return Corpus(reviews, raw, sieve.origins, counts, names, trimmed, settings.data, settings.tokenizer)


def split(reviews: pd.DataFrame, seed: int) -> pd.Series:
    """The split of each review. All copies of a text share one, unless the user's own column says otherwise.

    Each value of a `condition` gets a training review, since no model could write one that has none.
    """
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
    labels = np.random.default_rng(seed).permutation(labels)
    if "cluster" in reviews:
        clusters = reviews["cluster"].to_numpy()
        for cluster in np.setdiff1d(clusters, clusters[labels[text_ids] == "train"]):
            labels[text_ids[(clusters == cluster).argmax()]] = "train"
        if len(set(labels)) < len(SPLITS):
            raise InputError(
                "Too few reviews share a value to hold any out. Give the setting condition another column."
            )
    return pd.Series(labels[text_ids], reviews.index)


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


def _sample(sieve: Sieve, settings: Settings) -> tuple[pd.DataFrame, Counter[str], pd.DataFrame]:
    """The cleaned reviews; the other rows by reason; and some that `where` left out, which show the ratings' scale.

    Every review draws a random number, and those with the lowest draws are the sample. So a file of any size
    passes through a block at a time, and a row whose draw is already too high needs no cleaning. A row that is no
    review draws none, so the sample is that of a file without it.
    """
    rng, enough = np.random.default_rng(settings.seed), settings.max_reviews or math.inf
    kept, dropped, unwanted = list[pd.DataFrame](), Counter[str](), pd.DataFrame()
    held, highest = 0, 1.0
    for block in sieve.blocks():
        why = block[WHY]
        if WANTED in block:
            why = why.mask(~block[WANTED], f"not where {settings.where}")
            unwanted = pd.concat([unwanted, block[~block[WANTED]]]) if len(unwanted) < 1_000 else unwanted
        if settings.condition:
            why = why.mask((why == "") & (block[VALUE] == ""), f"without a value for {settings.condition}")
        dropped.update(why[why != ""].value_counts().to_dict())
        block = block[block[WHY] == ""].drop(columns=[WHY, COPY, WANTED], errors="ignore")
        block = block.assign(**{_DRAW: rng.random(len(block))})
        candidates = block[(why[block.index] == "") & (block[_DRAW] < highest)]
        candidates = candidates.sort_values(_DRAW) if len(candidates) > enough else candidates
        usable, wordless = _clean_until(enough, candidates, settings)
        dropped["without a word after cleaning"] += wordless
        kept.append(usable)
        if len(usable) and (held := held + len(usable)) >= enough:
            kept, held = [pd.concat(kept).nsmallest(settings.max_reviews, _DRAW)], settings.max_reviews
            highest = kept[0][_DRAW].max()
        if held > MAX_REVIEWS:
            raise InputError(f"There are more than {MAX_REVIEWS:,} reviews. Take a sample with max_reviews=N.")
    return pd.concat(kept).sort_index().reset_index(drop=True), dropped, unwanted


def _clean_until(enough: float, block: pd.DataFrame, settings: Settings) -> tuple[pd.DataFrame, int]:
    """The first `enough` rows that have a word after cleaning, and how many among them had none."""
    raws, texts, usable = block["text"].tolist(), list[str](), 0
    while usable < enough and (some := raws[len(texts) : len(texts) + int(min(enough - usable, len(raws)))]):
        texts += (more := in_processes(partial(clean, **settings.cleaning()), some))
        usable += sum(map(bool, more))
    cleaned = block[: len(texts)].assign(**{_CLEANED: pd.array(texts, "string")})
    return cleaned[cleaned[_CLEANED] != ""], len(texts) - usable
