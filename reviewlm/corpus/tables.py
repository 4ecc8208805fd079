"""A file of any format as tables of strings, a block of rows at a time."""

import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import pandas as pd

from reviewlm.corpus import columns, delimited, files, records
from reviewlm.corpus.header import Cells
from reviewlm.errors import InputError

BLOCK = 50_000  # rows

Row = TypeVar("Row")


@dataclass(frozen=True)
class Table:
    """A file, or a sheet of one. Read its blocks before you ask for the next table."""

    name: str
    blocks: Iterator[pd.DataFrame]  # one or more, with every row that is not blank
    encoding: str = "utf-8"


def read_tables(path: Path, text_column: str = "") -> Iterator[Table]:
    """`text_column` helps to find the header."""
    for file in files.within(path):
        if file.kind == ".xlsx":
            from reviewlm.corpus.workbook import read_sheets  # its library is slow to import

            yield from (Table(name, _of_rows(rows)) for name, rows in read_sheets(file, text_column))
        elif file.kind == ".parquet":
            yield Table(file.name, _of_records(records.read_parquet(file), file.name, text_column))
        elif file.kind in (".json", ".jsonl", ".ndjson"):
            blocks = _of_records(records.read_json(file, text_column), file.name, text_column)
            yield Table(file.name, blocks, file.encoding)
        else:
            yield Table(file.name, _of_rows(delimited.read_rows(file, text_column)), file.encoding)


def _as_text(value: object) -> str | None:
    if isinstance(value, dict | list | bool):
        value = json.dumps(value, ensure_ascii=False, default=str)
    elif isinstance(value, bytes):
        value = value.decode(errors="replace")
    elif not isinstance(value, str) and pd.isna(value) is True:
        return None
    return str(value).encode(errors="ignore").decode()  # JSON can spell half of an emoji, which is not text


def as_strings(table: pd.DataFrame, name: str, text_column: str) -> pd.DataFrame:
    """A list or an object as the review would bring its keys, and perhaps a reviewer's name, into the text."""
    for column in columns.matching(list(table), text_column):
        if any(isinstance(cell, dict | list | tuple) for cell in table[column]):
            raise InputError(f"{name} has lists or objects under {column!r}. Give one flat record for each review.")
    return table.map(_as_text).astype("string")


def _of_records(rows: Iterator[records.Record], name: str, text_column: str) -> Iterator[pd.DataFrame]:
    for block in _blocks(rows):
        yield as_strings(pd.DataFrame(block, dtype=object), name, text_column)


def _of_rows(rows: Iterator[Cells]) -> Iterator[pd.DataFrame]:
    """The first row is the header. A column with no title and no value is left out."""
    header = next(rows, [])
    for block in _blocks(row for row in rows if any(cell.strip() for cell in row)):
        width = max(map(len, [header, *block]))
        titles, *cells = (row + [""] * (width - len(row)) for row in [header, *block])
        table = pd.DataFrame(cells, columns=columns.unique(titles), dtype="string")
        unused = [not title.strip() and (table.iloc[:, i] == "").all() for i, title in enumerate(titles)]
        yield table.drop(columns=table.columns[unused])


def _blocks(rows: Iterator[Row]) -> Iterator[list[Row]]:
    yield list(itertools.islice(rows, BLOCK))  # even if empty, for the sake of its columns
    while block := list(itertools.islice(rows, BLOCK)):
        yield block
