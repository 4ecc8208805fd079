"""A run's synthetic table: the parts that its notebook shares with `reviewlm synthesize`."""

from collections.abc import Iterator
from functools import partial
from numbers import Integral

import numpy as np
import pandas as pd

from reviewlm.data import columns, dates
from reviewlm.errors import InputError
from reviewlm.jobs.synthesis import COLUMNS, MEANING, WORDS, Synthesizer
from reviewlm.privacy.nearness import Nearness
from reviewlm.privacy.screen import Screen
from reviewlm.run import formats, manifest, screening
from reviewlm.run.reader import Run
from reviewlm.settings import Settings, validate
from reviewlm.text.cleaning import clean
from reviewlm.writer.generator import MAX_GENERATED, Generator


def whole_texts(run: Run) -> pd.Series:
    """Each review cleaned, but not cut."""
    tokenizer = formats.read_cleaning(run.path)["tokenizer"]
    return formats.read_originals(run.path).map(lambda text: clean(text, tokenizer=tokenizer))


def real_rows(run: Run, writer: Generator, date_column: str) -> pd.DataFrame:
    """The real reviews in the synthetic table's columns, and their split. Of a date only the month is kept."""
    reviews = run.reviews
    shown = pd.DataFrame({one.name: one.labels(reviews[one.name]) for one in writer.attributes}, reviews.index)
    if date_column and date_column not in shown:
        shown[date_column] = dates.read(reviews[date_column], date_column).dt.strftime("%Y-%m").fillna("")
    shown.columns = columns.unique(shown.columns, taken=["cluster_name", "synthetic"])
    return shown.assign(text=formats.read_originals(run.path), cluster=reviews["cluster"], split=reviews["split"])


def synthesizer(run: Run, writer: Generator, screen: Screen, date_column: str, device: str) -> Synthesizer:
    """With the privacy test: of as much text as the writer learnt, of the openings' meaning, and of the columns."""
    real, embedder = real_rows(run, writer, date_column), formats.read_clustering(run.path, device).embedder
    ways = {
        WORDS: Nearness.of_texts(real, partial(clean, **writer.vocabulary.cleaning)),  # type: ignore[union-attr]
        MEANING: Nearness.of_texts(real, partial(clean, **formats.read_cleaning(run.path)), embedder),
        COLUMNS: Nearness.of_columns(real, list(real.columns.drop(["text", "split"]))),
    }
    return Synthesizer(writer, screen, ways=ways)


def more_rows(run: Run, n: int, seed: int, device: str = "auto") -> Iterator[pd.DataFrame]:
    """With other draws than the table's, whatever the seed, and none of its reviews."""
    if not isinstance(n, Integral) or not 1 <= n <= MAX_GENERATED:
        raise InputError(f"Cannot write {n} rows. Ask for 1 to {MAX_GENERATED:,}.")
    rng = np.random.default_rng([validate(Settings, {"seed": seed}).seed, 1])
    writer, record = formats.read_writer(run.path, device), manifest.records(run.path)[manifest.SYNTHETIC]
    screen = screening.of_run(run.path, run.settings | record.settings, device)
    more = synthesizer(run, writer, screen, record.metrics["synthetic"]["date_column"], device)
    more.seen.update(clean(text, tokenizer=writer.tokenizer) for text in formats.read_synthetic_texts(run.path))
    return more.table(n, rng)
