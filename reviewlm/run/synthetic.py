"""A run's synthetic table: the parts that its notebook shares with `reviewlm synthesize`."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from reviewlm.data.attributes import requested
from reviewlm.data.roles import Roles
from reviewlm.errors import InputError
from reviewlm.jobs.agreement import Agreement
from reviewlm.jobs.layout import Layout
from reviewlm.jobs.synthesis import COLUMNS, MEANING, WORDS, Synthesizer
from reviewlm.privacy.nearness import Nearness
from reviewlm.privacy.screen import Screen
from reviewlm.run import manifest, screening
from reviewlm.run.results import Results
from reviewlm.run.stages import SYNTHETIC, SYNTHETIC_TABLE
from reviewlm.settings import Settings, validate
from reviewlm.text.cleaning import clean
from reviewlm.writer.generator import MAX_GENERATED


def synthesizer(run: Results, writer: Any, screen: Screen, roles: Roles) -> Synthesizer:
    """With the privacy test: of as much text as the writer learnt, of the openings' meaning, and of the columns."""
    reviews, corpus, examples = run.reviews, run.metrics["corpus"], writer.examples.table
    users = reviews.drop(columns=run.originals.name if run.originals.name != "text" else [])
    names = corpus.get("header", ()), corpus.get("text_column", "text")
    layout = Layout(users, writer.attributes, roles.date, screen, *names)
    real = layout.shown.assign(text=run.originals, cluster=reviews["cluster"], split=reviews["split"])
    ways = {
        WORDS: Nearness.of_texts(real, partial(clean, **writer.tokenizer.cleaning)),
        MEANING: Nearness.of_texts(real, partial(clean, **run.cleaning), run.judge.embedder),
        COLUMNS: Nearness.of_columns(real, [*layout.shown, "cluster"]),
    }
    checks = [
        Agreement(one, examples["text"], examples[f"code {i}"], is_scale=one.name == roles.rating)
        for i, one in enumerate(writer.attributes)
    ]
    return Synthesizer(writer, screen, ways, checks, layout)


def more_rows(run: Results, n: int, seed: int, where: Mapping[str, object] = {}) -> Iterator[pd.DataFrame]:
    """With other draws than the table's, whatever the seed, and none of its reviews."""
    if not isinstance(n, Integral) or not 1 <= n <= MAX_GENERATED:
        raise InputError(f"Cannot write {n} rows. Ask for 1 to {MAX_GENERATED:,}.")
    rng = np.random.default_rng([validate(Settings, {"seed": seed}).seed, 1])
    writer, record = run.writer(), manifest.records(run.path)[SYNTHETIC]
    asked = requested(where, writer.attributes, "Make the table with attributes={}.")
    screen = screening.of_reviews(run.corpus, run.originals, run.settings | record.settings, run.device)
    saved = record.metrics["synthetic"]
    more = synthesizer(run, writer, screen, Roles(saved.get("rating_column", ""), saved["date_column"], ""))
    with suppress(OSError, ValueError, KeyError):  # the table is the user's to move or edit
        texts = pd.read_csv(run.path / SYNTHETIC_TABLE, dtype=str, keep_default_na=False)[more.layout.text_column]
        more.seen.update(clean(text, tokenizer=run.cleaning["tokenizer"]) for text in texts)
    return (more.layout(rows, rng) for rows in more.table(n, rng, asked))
