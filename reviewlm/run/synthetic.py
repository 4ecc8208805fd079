"""A run's synthetic table: the parts that its notebook shares with `reviewlm synthesize`."""

from collections.abc import Iterator
from numbers import Integral

import numpy as np
import pandas as pd

from reviewlm.errors import InputError
from reviewlm.evaluation.privacy import Screen
from reviewlm.generation.generator import MAX_GENERATED
from reviewlm.generation.synthesis import Synthesizer
from reviewlm.run import formats, manifest
from reviewlm.run.reader import Run
from reviewlm.settings import Section, validate
from reviewlm.text.cleaning import clean


def whole_texts(run: Run) -> pd.Series:
    """Each review cleaned, but not cut."""
    tokenizer = formats.read_cleaning(run.path)["tokenizer"]
    return formats.read_originals(run.path).map(lambda text: clean(text, tokenizer=tokenizer))


def screen(run: Run, whole: pd.Series, name_model: str, device: str) -> Screen:
    """It knows the held-out reviews too, or it would tip the measure of nearness in their favour."""
    return Screen(whole.unique().tolist(), name_model, device, formats.read_cleaning(run.path)["tokenizer"])


def more_rows(run: Run, n: int, seed: int, device: str = "auto") -> Iterator[pd.DataFrame]:
    """With other draws than the table's, whatever the seed, and none of its reviews."""
    if not isinstance(n, Integral) or not 1 <= n <= MAX_GENERATED:
        raise InputError(f"Cannot write {n} rows. Ask for 1 to {MAX_GENERATED:,}.")
    rng = np.random.default_rng([validate(Section, {"seed": seed}).seed, 1])
    writer, record = formats.read_writer(run.path, device), manifest.records(run.path)[manifest.SYNTHETIC]
    guard = screen(run, whole_texts(run), record.settings["name_model"], device)
    guard.seen.update(clean(text, tokenizer=guard.splitting) for text in formats.read_synthetic_texts(run.path))
    return Synthesizer(writer, guard).table(run.reviews, n, rng, record.metrics["synthetic"]["date_column"])
