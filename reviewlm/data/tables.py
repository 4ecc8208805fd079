"""Files of any format as tables of strings, a block of rows at a time."""

import itertools
import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
import pandas as pd

from reviewlm.data import columns, delimited, files, folders, header, nesting, records, workbook
from reviewlm.data.files import File
from reviewlm.data.header import Cells
from reviewlm.errors import InputError, whole_characters

BLOCK = 50_000  # rows

Row = TypeVar("Row")


@dataclass
class Table:
    """A file, or a sheet of one. Read its blocks before you ask for the next table."""

    name: str
    text_column: str = ""  # as the setting has it, or where a nested text was found
    encoding: str = "utf-8"
    left_out: str = ""  # why it is not read
    blocks: Iterator[pd.DataFrame] = field(default_factory=lambda: iter([pd.DataFrame()]))  # one or more
    header_rows: int = 0  # below the header, among the blocks so far
    nested: list[str] = field(default_factory=list)  # the dotted names of texts inside its cells


def read_tables(found: Sequence[File], text_column: str = "") -> Iterator[Table]:
    """`text_column` helps to find the header."""
    if texts := folders.with_one_review_each(found):
        name, taken = f"{len(texts):,} files with a review in each", {file.place for file in texts}
        yield _of_records(Table(name, text_column), folders.as_records(texts, text_column))
        found = [file for file in found if file.place not in taken]
    for file in found:
        if texts and folders.is_a_list(file):
            yield Table(file.name, left_out="for it lists links or numbers")
        elif file.kind in files.ARCHIVES:
            yield from _of_archive(file.checked(), text_column)
        else:
            yield from _of_file(file.checked(), text_column)


def of_other_formats(names: Sequence[str]) -> Iterator[Table]:
    if rest := [name for name in names if not files.is_clutter(name)]:
        more = f" and {len(rest) - 5:,} more" if rest[5:] else ""
        yield Table(", ".join(rest[:5]) + more, left_out="for its format")


def _of_archive(archive: File, text_column: str) -> Iterator[Table]:
    with ExitStack() as opened:
        inside = folders.members(archive, opened)
        wanted = files.chosen(file.name for file in inside if file.kind not in files.ARCHIVES)
        yield from read_tables([file for file in inside if file.name in wanted], text_column)
        yield from of_other_formats([str(file.place) for file in inside if file.name not in wanted])


def _of_file(file: File, text_column: str) -> Iterator[Table]:
    if workbook.is_workbook(file):
        for name, rows in workbook.read_sheets(file, text_column):
            yield _of_rows(Table(name, text_column), rows) if rows else Table(name, left_out="for it is hidden")
    elif file.kind == ".parquet":
        yield _of_records(Table(file.name, text_column), records.read_parquet(file))
    elif file.kind in files.JSON:
        yield _of_records(Table(file.name, text_column, file.encoding), records.read_json(file, text_column))
    elif lines := delimited.read_lines(file, text_column):
        yield _of_records(Table(file.name, text_column, file.encoding), lines)
    else:
        yield _of_rows(Table(file.name, text_column, file.encoding), delimited.read_rows(file, text_column))


def _as_text(value: object) -> str | None:
    if isinstance(value, dict | list | bool):
        value = json.dumps(value, ensure_ascii=False, default=str)
    elif isinstance(value, bytes):
        value = value.decode(errors="replace")
    elif not isinstance(value, str) and pd.isna(value) is True:
        return None
    return whole_characters(str(value))


def as_strings(table: pd.DataFrame, name: str, text_column: str) -> pd.DataFrame:
    """A list or an object as the review would bring its keys, and perhaps a reviewer's name, into the text."""
    columns.check_count(table.shape[1], name)
    for column in columns.matching(list(table), text_column):
        if any(isinstance(cell, dict | list | tuple | set | np.ndarray) for cell in table[column]):
            raise InputError(f"{name} has lists or objects under {column!r}. Give one text for each review.")
    return table.map(_as_text).astype("string")


def _of_records(table: Table, rows: Iterator[nesting.Record]) -> Table:
    def frame(block: list[nesting.Record]) -> pd.DataFrame:
        names = dict.fromkeys(key for row in block for key in row)
        columns.check_count(len(names), table.name)
        if not columns.matching(list(names), table.text_column):
            table.nested = nesting.dotted_names(block)
        cells = pd.DataFrame(block, dtype=object)
        return as_strings(cells.set_axis(pd.Index(map(whole_characters, names)), axis=1), table.name, table.text_column)

    rows, table.text_column = nesting.flattened(rows, table.text_column, table.name)
    table.blocks = map(frame, _blocks(rows))
    return table


def _of_rows(table: Table, rows: Iterator[Cells]) -> Table:
    """The first row is the header. A column with no title and no value is left out."""

    def frame(number: int, block: list[Cells]) -> pd.DataFrame:
        data = block[0 if number else header.further_rows(names, block, table.text_column) :]
        data = [row for row in data if row[1:] != names[1:] or row[0].lstrip("\ufeff") != names[0]]  # of joined files
        table.header_rows += len(block) - len(data)
        columns.check_count(width := max(map(len, [names, *data])), table.name)
        titles, *cells = (row + [""] * (width - len(row)) for row in [names, *data])
        frame = pd.DataFrame(cells, columns=columns.unique(titles), dtype="string")
        unused = [not title.strip() and (frame.iloc[:, i] == "").all() for i, title in enumerate(titles)]
        return frame.drop(columns=frame.columns[unused])

    names = next(rows, [])
    table.blocks = itertools.starmap(frame, enumerate(_blocks(row for row in rows if any(map(str.strip, row)))))
    return table


def _blocks(rows: Iterator[Row]) -> Iterator[list[Row]]:
    yield list(itertools.islice(rows, BLOCK))  # even if empty, for the sake of its columns
    while block := list(itertools.islice(rows, BLOCK)):
        yield block
