"""The rows of all the sources, with the columns that the settings name."""

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from reviewlm.corpus import columns, conditions, files, named, sources
from reviewlm.corpus.tables import Table, read_tables
from reviewlm.errors import InputError
from reviewlm.settings import CorpusSettings

SPLITS = ("train", "validation", "test")
MAX_LENGTH = 1_000_000  # characters of one review
VALUE = " value"  # the working column for `condition`; the user's own have had their spaces stripped


@dataclass
class Origin:
    """A file or a sheet, and what was taken from it."""

    name: str
    encoding: str = ""  # empty for what is in no format that we read
    text_column: str = ""  # empty if it has none, and is left out
    rows: int = 0

    def __str__(self) -> str:
        if not self.text_column:
            return f"{self.name}: left out, " + ("for it has no text column" if self.encoding else "for its format")
        return f"{self.name}: {self.rows:,} rows, text in column {self.text_column!r}" + (
            f", read as {self.encoding}" if self.encoding != "utf-8" else ""
        )


def read(settings: CorpusSettings, origins: list[Origin]) -> Iterator[pd.DataFrame]:
    """Blocks with `text`, perhaps `split` and `VALUE`, and the user's other columns. Fills in `origins` as it goes.

    A folder, an archive or a workbook may hold other tables too, but each source needs one with reviews.
    """
    located = [(source, sources.locate(source)) for given in settings.data for source in sources.split(given)]
    for path, count in Counter(path.resolve() for _, paths in located for path in paths).items():
        if count > 1:
            raise InputError(f"{path.name} is given twice, perhaps once through its folder. Give it once.")
    for source, paths in located:
        without: dict[str, list[str]] = {}
        before = len(origins)
        for table in (table for path in paths for table in read_tables(path, settings.text_column)):
            origins.append(origin := Origin(table.name, table.encoding))
            first = next(table.blocks)
            if not columns.matching(list(first), settings.text_column):
                without[table.name] = list(first)
                continue
            for block, origin.text_column in _named_columns(table, first, settings):
                block = block[block["source"] == site] if (site := named.MOVIES.get(source)) else block
                origin.rows += len(block)
                yield block
        if not any(origin.text_column for origin in origins[before:]):
            name = max(without, key=lambda name: len(without[name]), default=source)
            if not without.get(name):
                raise InputError(f"{name} is empty. {files.FORMATS}.")
            columns.choose(without[name], settings.text_column, setting="text_column", file=name)
        if rest := sources.passed_over(source):
            origins.append(Origin(", ".join(rest[:5]) + (f" and {len(rest) - 5:,} more" if rest[5:] else "")))


def _named_columns(table: Table, first: pd.DataFrame, settings: CorpusSettings) -> Iterator[tuple[pd.DataFrame, str]]:
    def choose(setting: str) -> str:
        return columns.choose(list(first), getattr(settings, setting), setting=setting, file=table.name)

    own = {"text": choose("text_column")} | ({"split": choose("split_column")} if settings.split_column else {})
    is_number = first[own["text"]].head(1_000).replace("", None).dropna().str.fullmatch(r"[\d.,]+")
    if not settings.text_column and first.shape[1] > 1 and is_number.any() and is_number.all():
        raise InputError(
            f"Column {own['text']!r} of {table.name} holds numbers. Name that of the reviews with text_column=NAME."
        )
    condition = settings.condition and choose("condition")
    for rows in itertools.chain([first], table.blocks):
        block = rows.reindex(columns=list(own.values())).set_axis(list(own), axis="columns").astype("string")
        if (too_long := block["text"][block["text"].fillna("").str.len() > MAX_LENGTH]).size:
            raise InputError(
                f"{table.name} has a review of more than {MAX_LENGTH:,} characters, which starts "
                f"{too_long.iloc[0][:40]!r}. Shorten it, or look for a quote mark that is not closed."
            )
        if settings.split_column:
            block["split"] = block["split"].fillna("").str.strip().str.lower()
            if wrong := sorted(set(block["split"]) - set(SPLITS)):
                raise InputError(
                    f"Column {own['split']!r} of {table.name} holds {wrong[0][:40]!r}. Use only {', '.join(SPLITS)}."
                )
        if condition:
            block[VALUE] = conditions.tidy(rows.reindex(columns=[condition])[condition])
        yield block.join(columns.others(rows, rows.columns.intersection(list(own.values())))), own["text"]
