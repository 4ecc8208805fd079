"""The rows of new files, with their places among a run's clusters."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from reviewlm.clusters.placement import COLUMNS
from reviewlm.data import columns, reading, sifting
from reviewlm.errors import InputError
from reviewlm.run.reader import Run
from reviewlm.settings import Settings, validate

AT_ONCE = 2_048  # rows
_READING = ("data", "text_column", "encoding")


def assigned(run: Run, given: Mapping[str, Any], origins: list[reading.Origin]) -> Iterator[pd.DataFrame]:
    """Every row as it stands in the files, and `COLUMNS`. A column of such a name gets a number after it.

    The files are first read for their columns, their faults and the shop's notices, before any long work.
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
        cells = block.cells.reindex(columns=names).set_axis(columns.unique(names, COLUMNS), axis="columns")
        for start in range(0, len(cells), AT_ONCE):
            places = run.assign(texts[start : start + AT_ONCE].reset_index(drop=True), details=True)
            yield cells[start : start + AT_ONCE].reset_index(drop=True).join(places[COLUMNS])


def _surveyed(given: Mapping[str, Any]) -> sifting.Sieve:
    sieve = sifting.Sieve(validate(Settings, given))
    if not sum(map(len, sieve.blocks())):
        raise InputError(f"{sieve.origins[0].name} has no rows below its header. Give a file of reviews.")
    return sieve
