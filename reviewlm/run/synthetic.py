"""A run's synthetic table: the parts that its notebook shares with `reviewlm synthesize`."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from reviewlm.data import columns, dates
from reviewlm.errors import InputError
from reviewlm.jobs.synthesis import COLUMNS, MEANING, WORDS, Synthesizer
from reviewlm.privacy.nearness import Nearness
from reviewlm.privacy.screen import Screen
from reviewlm.run import manifest, screening
from reviewlm.run.results import Results
from reviewlm.run.stages import SYNTHETIC, SYNTHETIC_TABLE
from reviewlm.settings import Settings, validate
from reviewlm.text.cleaning import clean
from reviewlm.writer.generator import MAX_GENERATED


def synthesizer(run: Results, writer: Any, screen: Screen, date_column: str) -> Synthesizer:
    """With the privacy test: of as much text as the writer learnt, of the openings' meaning, and of the columns."""
    reviews = run.reviews
    shown = pd.DataFrame({one.name: one.labels(reviews[one.name]) for one in writer.attributes}, reviews.index)
    if date_column and date_column not in shown:  # of which only the month is kept
        shown[date_column] = dates.read(reviews[date_column], date_column).dt.strftime("%Y-%m").fillna("")
    shown.columns = columns.unique(shown.columns, taken=["cluster_name", "synthetic"])
    real = shown.assign(text=run.originals, cluster=reviews["cluster"], split=reviews["split"])
    ways = {
        WORDS: Nearness.of_texts(real, partial(clean, **writer.tokenizer.cleaning)),
        MEANING: Nearness.of_texts(real, partial(clean, **run.cleaning), run.judge.embedder),
        COLUMNS: Nearness.of_columns(real, [*shown, "cluster"]),
    }
    return Synthesizer(writer, screen, ways=ways)


def more_rows(run: Results, n: int, seed: int) -> Iterator[pd.DataFrame]:
    """With other draws than the table's, whatever the seed, and none of its reviews."""
    if not isinstance(n, Integral) or not 1 <= n <= MAX_GENERATED:
        raise InputError(f"Cannot write {n} rows. Ask for 1 to {MAX_GENERATED:,}.")
    rng = np.random.default_rng([validate(Settings, {"seed": seed}).seed, 1])
    writer, record = run.writer(), manifest.records(run.path)[SYNTHETIC]
    screen = screening.of_reviews(run.corpus, run.originals, run.settings | record.settings, run.device)
    more = synthesizer(run, writer, screen, record.metrics["synthetic"]["date_column"])
    with suppress(OSError, ValueError, KeyError):  # the table is the user's to move or edit
        texts = pd.read_csv(run.path / SYNTHETIC_TABLE, dtype=str, keep_default_na=False)["text"]
        more.seen.update(clean(text, tokenizer=run.cleaning["tokenizer"]) for text in texts)
    return more.table(n, rng)
