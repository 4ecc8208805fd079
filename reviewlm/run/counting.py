"""What needs no embedding is counted on every row of a run's files, and not on its sample."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import pandas as pd

from reviewlm.data import sources
from reviewlm.data.roles import Roles
from reviewlm.data.sifting import COPY, TOTAL, TRIMMED, VALUE, WHY, Sieve
from reviewlm.data.where import WANTED
from reviewlm.errors import InputError
from reviewlm.run import manifest
from reviewlm.run.results import Results
from reviewlm.run.stages import PREPARATION
from reviewlm.settings import Settings
from reviewlm.text.cleaning import clean


@dataclass(frozen=True)
class Rows:
    """Each table has the columns rating, low, date and product, all read alike."""

    table: pd.DataFrame  # the rows that are counted, and whether each `has_text`
    sample: pd.DataFrame  # the run's reviews
    from_files: bool  # or else the files are gone or changed, and the rows are the run's reviews
    trimmed: int  # the rows that have lost a notice of the shop's
    _texts: Callable[[pd.Index], pd.Series]

    def with_texts(self, rows: pd.DataFrame, most: int) -> pd.DataFrame:
        """An even sample of up to `most` of these rows of `table`, with what was `written`, if that has a word."""
        rows = rows[rows["has_text"]]
        rows = rows.sample(min(len(rows), most), random_state=0).sort_index()
        written = self._texts(rows.index)
        return rows.assign(written=written).loc[[row for row, text in written.items() if clean(text, max_words=1)]]


def every_row(run: Results, roles: Roles) -> Rows:
    """Those that pass the run's `where`, less copies and totals. A rating counts though it came without a text."""
    record = manifest.records(run.path)[PREPARATION]
    with suppress(InputError):  # a file is gone
        if record.inputs and all(sources.checksum(source) == saved for source, saved in record.inputs.items()):
            return of_files(Settings.model_validate(record.settings), run.reviews, roles)
    sample, originals = roles.read(run.reviews), run.originals
    return Rows(sample.assign(has_text=True), sample, False, 0, lambda rows: originals[rows])


def of_files(settings: Settings, reviews: pd.DataFrame, roles: Roles) -> Rows:
    """`reviews` are a sample of these files. No text is kept: those that are asked for are read again."""
    sieve = Sieve(settings)

    def counted() -> Iterator[pd.DataFrame]:
        for block in sieve.blocks():
            yield block[~block[COPY] & (block[WHY] != TOTAL)]

    def texts(rows: pd.Index) -> pd.Series:
        return pd.concat(block["text"][block.index.isin(rows)] for block in counted()).astype(str)

    cells = pd.concat(block.drop(columns=["text", VALUE, COPY], errors="ignore") for block in counted())
    wanted = cells.pop(WANTED).astype(bool) if WANTED in cells else True  # the others still show the scale
    has_text, trimmed = cells.pop(WHY) == "", cells.pop(TRIMMED) & wanted
    both = roles.read(pd.concat([reviews.reindex(columns=cells.columns), cells], ignore_index=True))
    table = both[len(reviews) :].set_axis(cells.index).assign(has_text=has_text.astype(bool))
    table = table[wanted & (table["has_text"] | table["rating"].notna())]
    return Rows(table, both[: len(reviews)].set_axis(reviews.index), True, int((trimmed & has_text).sum()), texts)
