"""The rows of all the sources, with the columns that the settings name."""

import itertools
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd
import regex

from reviewlm.data import columns, conditions, files, folders, named, sources, where
from reviewlm.data.tables import Table, of_other_formats, read_tables
from reviewlm.errors import MAX_LENGTH, InputError, whole_characters
from reviewlm.settings import Settings

SPLITS = ("train", "validation", "test")
# The working columns for `condition` and `where`; the user's own have had their spaces stripped.
VALUE, WANTED = " value", " wanted"
# An escape that neither a path such as C:\new nor "yes\no" would pass for; and those that such a file is read with.
_ESCAPED = r"[.!?]\\[nr]|\\[nr]\\n|[a-z]\\n[A-Z]|\\u(?:00|20|[dD]8)[0-9a-fA-F]{2}"
_ESCAPES = regex.compile(r"""(?:\\(?:[nrt"\\/]|u[0-9a-fA-F]{4}))++""")


@dataclass
class Origin:
    """A file or a sheet, and what was taken from it."""

    name: str
    encoding: str
    left_out: str  # why; empty if it is read
    text_column: str = ""
    rows: int = 0
    header_rows: int = 0  # among those

    def __str__(self) -> str:
        if self.left_out:
            return f"{self.name}: left out, {self.left_out}"
        return f"{self.name}: {self.rows:,} rows, text in column {self.text_column!r}" + (
            f", read as {self.encoding}" if self.encoding != "utf-8" else ""
        )


def read(settings: Settings, origins: list[Origin], *, as_given: bool = False) -> Iterator[pd.DataFrame]:
    """Blocks with `text`, perhaps `split`, `VALUE` and `WANTED`, and the user's other columns. Fills in `origins`.

    With `as_given`, a block has the file's columns under their own names, and then the text as `VALUE`.

    A folder, an archive or a workbook may hold other tables too, but each source needs one with reviews.
    """
    located = [(source, sources.locate(source)) for given in settings.data for source in sources.split(given)]
    for path, count in Counter(path.resolve() for _, paths in located for path in paths).items():
        if count > 1:
            raise InputError(f"{path.name} is given twice, perhaps once through its folder. Give it once.")
    for source, paths in located:
        without: dict[str, list[str]] = {}
        before = len(origins)
        tables = read_tables([folders.on_disk(path, settings.encoding) for path in paths], settings.text_column)
        for table in itertools.chain(tables, of_other_formats(sources.passed_over(source, paths))):
            origins.append(origin := Origin(table.name, "" if table.left_out else table.encoding, table.left_out))
            first = next(table.blocks)
            if not columns.matching(list(first), table.text_column):
                without[table.name] = [*first, *table.nested]
                origin.left_out = table.left_out or "for it has no text column"
                continue
            for rows, block, origin.text_column in _named_columns(table, first, settings):
                block = rows.assign(**{VALUE: block["text"]}) if as_given else block
                block = block[block["source"] == site] if (site := named.MOVIES.get(source)) else block
                origin.rows += len(block)
                yield block
            origin.rows, origin.header_rows = origin.rows + table.header_rows, table.header_rows
        if all(origin.left_out for origin in origins[before:]):
            name = max(without, key=lambda name: len(without[name]), default=source)
            if not without.get(name):
                raise InputError(f"{name} is empty. {files.FORMATS}.")
            if regex.match(r"\s*<[?!a-zA-Z]", without[name][0]):
                raise InputError(f"{name} is XML or HTML. {files.FORMATS}.")
            columns.check_count(len(without[name]), name)
            found = columns.choose(without[name], settings.text_column, setting="text_column", file=name)
            raise InputError(f"{name} has its {found!r} too far down to be found. Give the rows with reviews first.")


def check_lengths(texts: pd.Series, file: str) -> None:
    if (too_long := texts[texts.fillna("").str.len() > MAX_LENGTH]).size:
        raise InputError(
            f"{file} has a review of more than {MAX_LENGTH:,} characters, which starts "
            f"{too_long.iloc[0][:40]!r}. Shorten it, or look for a quote mark that is not closed."
        )


def _named_columns(
    table: Table, first: pd.DataFrame, settings: Settings
) -> Iterator[tuple[pd.DataFrame, pd.DataFrame, str]]:
    def choose(setting: str) -> str:
        wanted = table.text_column if setting == "text_column" else getattr(settings, setting)
        return columns.choose(list(first), wanted, setting=setting, file=table.name)

    own = {"text": choose("text_column")} | ({"split": choose("split_column")} if settings.split_column else {})
    is_number = first[own["text"]].head(1_000).replace("", None).dropna().str.fullmatch(r"[\d.,]+")
    if not settings.text_column and first.shape[1] > 1 and is_number.any() and is_number.all():
        raise InputError(
            f"Column {own['text']!r} of {table.name} holds numbers. Name that of the reviews with text_column=NAME."
        )
    condition = settings.condition and choose("condition")
    tests = [(test.column_among(list(first), table.name), test) for test in where.parse(settings.where)]
    texts = first[own["text"]].dropna()
    escaped = texts.str.contains(_ESCAPED).any() and not texts.str.contains("\n", regex=False).any()
    for rows in itertools.chain([first], table.blocks):
        block = rows.reindex(columns=list(own.values())).set_axis(list(own), axis="columns").astype("string")
        check_lengths(block["text"], table.name)
        if escaped:
            block["text"] = block["text"].map(_unescaped, na_action="ignore").astype("string")
        if settings.split_column:
            block["split"] = block["split"].fillna("").str.strip().str.lower()
            if wrong := sorted(set(block["split"]) - set(SPLITS)):
                raise InputError(
                    f"Column {own['split']!r} of {table.name} holds {wrong[0][:40]!r}. Use only {', '.join(SPLITS)}."
                )
        if condition:
            block[VALUE] = conditions.tidy(rows.reindex(columns=[condition])[condition])
        for name, test in tests:
            block[WANTED] = block.get(WANTED, True) & test.passes(rows.reindex(columns=[name])[name])
        yield rows, block.join(columns.others(rows, rows.columns.intersection(list(own.values())))), own["text"]


def _unescaped(text: str) -> str:
    return whole_characters(_ESCAPES.sub(lambda escapes: json.loads(f'"{escapes[0]}"'), text))
