"""Reviews that are given in Python. The notebooks read files, so they get one in the run's cache."""

import hashlib
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from reviewlm.data import columns, files, sources
from reviewlm.data.reading import as_strings, check_lengths
from reviewlm.errors import InputError
from reviewlm.run import manifest, storage

MAX_PATHS = 100_000  # characters


def as_sources(data: Any, folder: Path, text_column: str = "") -> list[str]:
    """A value for the setting `data`. A list of strings holds reviews, unless it starts with a file or a corpus."""
    if isinstance(data, str | PathLike):
        if len(str(data)) > MAX_PATHS:
            raise InputError(f"There is no file {str(data)[:40]!a}... Give a path, or the reviews in a list.")
        return [str(data)]
    if isinstance(data, bytes) or not isinstance(data, Iterable) or (hasattr(data, "columns") and not _is_table(data)):
        raise InputError(f"Cannot read reviews from {type(data).__name__}. Give a pandas DataFrame, a list or a path.")
    if isinstance(data, Mapping):
        raise InputError("Cannot read reviews from a dict. Give pandas.DataFrame(...) of it.")
    if getattr(data, "ndim", 1) != 1 and not _is_table(data):
        raise InputError("Cannot tell the reviews in that array. Give one column of it, or a DataFrame with names.")
    if not _is_table(data):
        items = list(data)
        if items and (isinstance(items[0], PathLike) or (isinstance(data, list | tuple) and _is_source(items[0]))):
            return [str(item) for item in items]
        rows = [item if isinstance(item, Mapping) else {text_column or "text": item} for item in items]
        data = pd.DataFrame(rows, dtype=object)
    if not len(data):
        raise InputError("The data holds no reviews. Give some.")
    data = data.reset_index(drop=not any(data.index.names), allow_duplicates=True)
    table = data.set_axis(columns.unique(map(str, data.columns)), axis="columns").astype(object)
    table = as_strings(table, "The table", text_column)
    check_lengths(table[columns.choose(list(table), text_column, setting="text_column", file="The table")], "The table")
    content = table.to_parquet(index=False)
    name = f"cache/data-{hashlib.sha256(content).hexdigest()[:12]}/reviews.parquet"
    manifest.create(folder)
    storage.write(folder, {name: content})
    return [str(folder / name)]


def _is_table(data: Any) -> bool:
    return isinstance(data, pd.DataFrame)


def _is_source(item: Any) -> bool:
    """Asked of a list's first item, which as a review might read "." or "*"."""
    if not isinstance(item, str) or len(item) > MAX_PATHS or not item.strip(".*/~ "):
        return False
    return sources.exists(item) or (" " not in item and files.is_data(item))
