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
        settings = validate(Settings, {"text_column": run.settings.get("text_column", ""), **given})
        names = _names(settings, origins)
    except InputError as with_the_runs_column:
        try:  # next month's export may have one of the usual names
            names = _names(settings := validate(Settings, given), origins)
        except InputError:
            raise with_the_runs_column from None
    learnt = sifting.Sieve(settings).learnt
    for block in reading.read(settings, [], as_given=True):
        for start in range(0, len(block), AT_ONCE):
            rows = block[start : start + AT_ONCE].reset_index(drop=True)
            texts = sifting.sifted(rows.pop(reading.VALUE), rows, learnt)["text"]
            places = run.assign(texts, details=True)
            yield rows.reindex(columns=names).set_axis(columns.unique(names, COLUMNS), axis=1).join(places[COLUMNS])


def _names(settings: Settings, origins: list[reading.Origin]) -> list[str]:
    origins.clear()
    names = dict.fromkeys(name for block in reading.read(settings, origins, as_given=True) for name in block)
    if not sum(origin.rows - origin.header_rows for origin in origins):
        raise InputError(f"{origins[0].name} has no rows below its header. Give a file of reviews.")
    return [name for name in names if name != reading.VALUE]
