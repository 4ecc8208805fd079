"""The rows of new files, with their places among a run's clusters."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from reviewlm.data import columns, ratings, reading, sifting
from reviewlm.data.roles import Roles
from reviewlm.errors import InputError
from reviewlm.run.reader import Run
from reviewlm.run.themes import SEPARATOR
from reviewlm.settings import Settings, validate

AT_ONCE = 2_048  # rows
SHOW_A_SCALE = 10  # ratings
NONE = "problems that fit no theme"
_READING = ("data", "text_column", "encoding")


def assigned(
    run: Run, given: Mapping[str, Any], origins: list[reading.Origin], complaints: list[pd.DataFrame]
) -> Iterator[pd.DataFrame]:
    """Every row as it stands in the files, and the details of `assign`. A column of such a name gets a number after it.

    The files are first read for their columns, their faults and the shop's notices, before any long work.
    The themes of each complaint are added to `complaints`.
    """
    if others := sorted(given.keys() - set(_READING)):
        raise InputError(f"Cannot set {others[0]} here: the run has settled all but text_column and encoding.")
    try:
        sieve = _surveyed({"text_column": run.settings.get("text_column", ""), **given})
    except InputError as with_the_runs_column:
        try:  # next month's export may have one of the usual names
            sieve = _surveyed(given)
        except InputError:
            raise with_the_runs_column from None
    names = list(dict.fromkeys(name for origin in sieve.origins if not origin.left_out for name in origin.columns))
    for block in reading.read(sieve.settings, origins):
        texts = sifting.sifted(block.texts, block.cells, sieve.learnt)["text"]
        cells, texts = block.cells.reindex(columns=names).reset_index(drop=True), texts.reset_index(drop=True)
        low = _low(run, cells)
        for start in range(0, len(cells), AT_ONCE):
            rows = slice(start, start + AT_ONCE)
            places = run.placed(texts[rows].fillna(""), low=low[rows]).drop(columns="text")
            if "complaint" in places:
                complaints.append(places[["themes"]].assign(is_rated=low[rows].notna())[places["complaint"]])
            yield cells[rows].set_axis(columns.unique(names, list(places)), axis="columns").join(places)


def changes(run: Run, complaints: pd.DataFrame) -> list[str]:
    """In sentences, the themes that are commoner among new `complaints` than among the run's, beyond chance."""
    from reviewlm.jobs.comparisons import rises

    if complaints.empty:
        return ["No row is a complaint"]
    if complaints["is_rated"].any():  # as all the run's are. Those that only sound low fit a theme less often.
        complaints = complaints[complaints["is_rated"]]
    before = run.complaints.assign(segment=[some or [NONE] for some in run.complaints["themes"]])
    now = complaints.assign(segment=[(cell or NONE).split(SEPARATOR) for cell in complaints["themes"]])
    lacking, usual = (table["segment"].map([NONE].__eq__).astype(bool) for table in (now, before))
    found = [
        f"Rose: {one.level}, in {one.hits:,} of {one.n:,} complaints ({one.share:.1%}), from {one.others:.1%}"
        for one in rises(before, now).itertuples()
    ]
    first = f"{lacking.sum():,} of {len(now):,} complaints fit no theme; in the run that share is {usual.mean():.0%}"
    return [first, *(found or ["No theme rose against the run by more than chance"])]


def _low(run: Run, cells: pd.DataFrame) -> pd.Series:
    """Whether each row's rating is low. A column of the run's name has the run's scale, unless it shows another."""
    if (name := run.metrics.get("segments", {}).get("columns", {}).get("rating", "")) not in cells:
        return Roles.of(cells, Settings(date_column="none", product_column="none")).read(cells)["low"]
    earlier = run.reviews.reindex(columns=[name])
    own, usual = (ratings.read(columns.cells(table, name)) for table in (cells, earlier))
    spans_its_own = own.numbers.max() == own.top and (own.top >= 5 or own.numbers.min() == 0)
    if own.numbers.max() > usual.top or (spans_its_own and own.numbers.count() >= SHOW_A_SCALE):
        earlier = earlier[:0]
    both = pd.concat([earlier, cells[[name]]], ignore_index=True)
    return Roles(name, "", "").read(both)["low"][len(earlier) :].set_axis(cells.index)


def _surveyed(given: Mapping[str, Any]) -> sifting.Sieve:
    sieve = sifting.Sieve(validate(Settings, given))
    if not sum(map(len, sieve.blocks())):
        raise InputError(f"{sieve.origins[0].name} has no rows below its header. Give a file of reviews.")
    return sieve
