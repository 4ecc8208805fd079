"""The tables of all the sources as blocks of strings, and an account of each file."""

import itertools
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
import pandas as pd
import regex

from reviewlm.data import columns, files, named, records, rows, sources
from reviewlm.data.files import File
from reviewlm.errors import MAX_LENGTH, InputError, whole_characters
from reviewlm.settings import Settings

BLOCK = 50_000  # rows
# An escape that neither a path such as C:\new nor "yes\no" would pass for; and those that such a file is read with.
_ESCAPED = r"[.!?]\\[nr]|\\[nr]\\n|[a-z]\\n[A-Z]|\\u(?:00|20|[dD]8)[0-9a-fA-F]{2}"
_ESCAPES = regex.compile(r"""(?:\\(?:[nrt"\\/]|u[0-9a-fA-F]{4}))++""")


@dataclass
class Origin:
    """A file or a sheet, and what has been taken from it so far."""

    name: str
    text_column: str = ""  # as the setting has it, until it is found
    encoding: str = ""
    left_out: str = ""  # why; empty if it is read
    columns: list[str] = field(default_factory=list)
    rows: int = 0
    header_rows: int = 0  # among those

    def __str__(self) -> str:
        if self.left_out:
            return f"{self.name}: left out, {self.left_out}"
        return f"{self.name}: {self.rows:,} rows, text in column {self.text_column!r}" + (
            f", read as {self.encoding}" if self.encoding != "utf-8" else ""
        )


@dataclass(frozen=True)
class Block:
    origin: Origin
    cells: pd.DataFrame  # under the file's own names
    texts: pd.Series  # with any escapes decoded
    first: pd.DataFrame  # the table's first cells, which settle what is in doubt for all its blocks


Row = TypeVar("Row")
Table = tuple[Origin, Iterator[pd.DataFrame]]  # read its cells before you ask for the next table


def read(settings: Settings, origins: list[Origin]) -> Iterator[Block]:
    """Fills in `origins`. A folder, an archive or a workbook may hold other tables, but each source needs reviews."""
    located = [(source, sources.locate(source)) for given in settings.data for source in sources.split(given)]
    for path, count in Counter(path.resolve() for _, paths in located for path in paths).items():
        if count > 1:
            raise InputError(f"{path.name} is given twice, perhaps once through its folder. Give it once.")
    for source, paths in located:
        found = []
        tables = _tables([File.at(path, settings.encoding) for path in paths], settings.text_column)
        for origin, frames in itertools.chain(tables, _of_other_formats(sources.passed_over(source, paths))):
            found.append(origin)
            first = next(frames, pd.DataFrame())
            if columns.matching(list(first), origin.text_column):
                yield from _blocks(origin, first, frames, settings, named.MOVIES.get(source))
            else:
                origin.left_out = origin.left_out or "for it has no text column"
                origin.columns[:0] = first
        if all(origin.left_out for origin in found):
            _refuse(max(found, key=lambda origin: len(origin.columns), default=Origin(source)), settings.text_column)
        origins += found


def check_lengths(texts: pd.Series, file: str) -> None:
    if (too_long := texts[texts.fillna("").str.len() > MAX_LENGTH]).size:
        raise InputError(
            f"{file} has a review of more than {MAX_LENGTH:,} characters, which starts "
            f"{too_long.iloc[0][:40]!r}. Shorten it, or look for a quote mark that is not closed."
        )


def as_strings(table: pd.DataFrame, name: str, text_column: str) -> pd.DataFrame:
    """A list or an object as the review would bring its keys, and perhaps a reviewer's name, into the text."""
    columns.check_count(table.shape[1], name)
    for column in columns.matching(list(table), text_column):
        if any(isinstance(cell, dict | list | tuple | set | np.ndarray) for cell in table[column]):
            raise InputError(f"{name} has lists or objects under {column!r}. Give one text for each review.")
    cells = table.to_numpy(object, copy=True)
    filled = pd.notna(cells)  # few, where each record has keys of its own
    cells[filled], cells[~filled] = list(map(_as_text, cells[filled])), None
    return pd.DataFrame(cells, table.index, table.columns, "string")


def _blocks(
    origin: Origin, first: pd.DataFrame, rest: Iterator[pd.DataFrame], settings: Settings, site: str | None
) -> Iterator[Block]:
    """With a `site`, only the film reviews that come from there."""
    origin.text_column = name = columns.choose(list(first), origin.text_column, setting="text_column", file=origin.name)
    is_number = first[name].head(1_000).replace("", None).dropna().str.fullmatch(r"[\d.,]+")
    if not settings.text_column and first.shape[1] > 1 and is_number.any() and is_number.all():
        raise InputError(f"Column {name!r} of {origin.name} holds numbers. Name the right one with text_column=NAME.")
    is_escaped = first[name].str.contains(_ESCAPED).any() and not first[name].str.contains("\n", regex=False).any()
    for cells in itertools.chain([first], rest):
        cells = cells[cells["source"] == site] if site else cells
        check_lengths(texts := columns.cells(cells, name), origin.name)
        origin.rows += len(cells)
        origin.columns = list(dict.fromkeys([*origin.columns, *cells]))
        yield Block(origin, cells, texts.map(_unescaped, "ignore").astype("string") if is_escaped else texts, first)


def _refuse(widest: Origin, text_column: str) -> None:
    """Say why a source has no reviews, by the likeliest of its tables."""
    if not widest.columns:
        raise InputError(f"{widest.name} is empty. {files.FORMATS}.")
    if regex.match(r"\s*<[?!a-zA-Z]", widest.columns[0]):
        raise InputError(f"{widest.name} is XML or HTML. {files.FORMATS}.")
    found = columns.choose(widest.columns, text_column, setting="text_column", file=widest.name)
    raise InputError(f"{widest.name} has its {found!r} too far down to be found. Give the rows with reviews first.")


def _tables(found: Sequence[File], text_column: str) -> Iterator[Table]:
    if texts := sources.with_one_review_each(found):
        origin = Origin(f"{len(texts):,} files with a review in each", text_column, "utf-8")
        yield origin, _of_records(origin, records.of_collection(texts, text_column))
    taken = {file.place for file in texts}
    for file in (file.checked() for file in found if file.place not in taken):
        if texts and sources.is_a_list(file):
            yield _left_out(file.name, "for it lists links or numbers")
        elif file.kind in files.ARCHIVES:
            yield from _of_archive(file, text_column)
        elif rows.is_workbook(file):
            for name, sheet in rows.of_workbook(file, text_column):
                origin = Origin(name, text_column, "utf-8")
                yield (origin, _of_rows(origin, sheet)) if sheet else _left_out(name, "for it is hidden")
        else:
            yield _of_file(file, text_column)


def _of_archive(archive: File, text_column: str) -> Iterator[Table]:
    with archive.members() as inside:
        if not (wanted := sources.chosen(file.name for file in inside if file.kind not in files.ARCHIVES)):
            raise InputError(f"{archive.name} holds no file of reviews. {files.FORMATS}.")
        yield from _tables([file for file in inside if file.name in wanted], text_column)
        yield from _of_other_formats([str(file.place) for file in inside if file.name not in wanted])


def _of_file(file: File, text_column: str) -> Table:
    origin = Origin(file.name, text_column, "utf-8" if file.kind == ".parquet" else file.encoding)
    if file.kind == ".parquet":
        return origin, _of_records(origin, records.of_parquet(file))
    if file.kind in files.JSON:
        return origin, _of_records(origin, records.of_json(file, text_column))
    if rows.is_one_review_a_line(file, text_column):
        return origin, _of_records(origin, records.of_lines(file))
    return origin, _of_rows(origin, rows.of_text(file, text_column))


def _of_other_formats(names: Sequence[str]) -> Iterator[Table]:
    if rest := [name for name in names if not files.is_clutter(name)]:
        more = f" and {len(rest) - 5:,} more" if rest[5:] else ""
        yield _left_out(", ".join(rest[:5]) + more, "for its format")


def _left_out(name: str, why: str) -> Table:
    return Origin(name, left_out=why), iter([])


def _of_records(origin: Origin, found: Iterator[records.Record]) -> Iterator[pd.DataFrame]:
    found, wanted = records.flattened(found, origin.text_column, origin.name)
    origin.text_column = wanted
    for number, batch in enumerate(_batched(found)):
        names = [whole_characters(key) for key in dict.fromkeys(key for record in batch for key in record)]
        columns.check_count(len(names), origin.name)
        if not number and not columns.matching(names, wanted):
            origin.columns = records.dotted_names(batch)
        table = pd.DataFrame(
            records.with_rare_keys_joined(batch, wanted) if len(names) > records.WIDE else batch, dtype=object
        )
        yield as_strings(table.rename(columns=whole_characters), origin.name, wanted)


def _of_rows(origin: Origin, found: Iterator[rows.Cells]) -> Iterator[pd.DataFrame]:
    """The first row is the header, unless the text column is given by its number."""
    names, wanted = next(found, []), origin.text_column
    if columns.is_position(wanted):
        names, found = columns.unique([""] * len(names)), itertools.chain([names], found)
    for number, batch in enumerate(_batched(row for row in found if any(map(str.strip, row)))):
        data = batch[0 if number else rows.more_of_the_header(names, batch, wanted) :]
        data = [row for row in data if row[0].lstrip("\ufeff") != names[0] or row[1:] != names[1:]]  # of joined files
        origin.header_rows += len(batch) - len(data)
        origin.rows += len(batch) - len(data)
        yield _frame(names, data, origin.name)


def _frame(names: rows.Cells, data: list[rows.Cells], file: str) -> pd.DataFrame:
    """A column with no title and no value is left out."""
    columns.check_count(width := max(map(len, [names, *data])), file)
    titles, *cells = (row if len(row) == width else row + [""] * (width - len(row)) for row in [names, *data])
    frame = pd.DataFrame(cells, columns=columns.unique(titles), dtype="string")
    unused = [not title.strip() and (frame.iloc[:, i] == "").all() for i, title in enumerate(titles)]
    return frame.drop(columns=frame.columns[unused])


def _batched(found: Iterator[Row]) -> Iterator[list[Row]]:
    yield list(itertools.islice(found, BLOCK))  # even if empty, for the sake of its columns
    while batch := list(itertools.islice(found, BLOCK)):
        yield batch


def _as_text(value: object) -> str | None:
    if isinstance(value, dict | list | bool):
        value = json.dumps(value, ensure_ascii=False, default=str)
    elif isinstance(value, bytes):
        value = value.decode(errors="replace")
    elif not isinstance(value, str) and pd.isna(value) is True:
        return None
    return whole_characters(str(value))


def _unescaped(text: str) -> str:
    return whole_characters(_ESCAPES.sub(lambda escapes: json.loads(f'"{escapes[0]}"'), text))
