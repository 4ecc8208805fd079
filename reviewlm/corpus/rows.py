"""The lines of a CSV or JSON-lines file to tables of strings, a block of rows at a time."""

import csv
import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import pandas as pd
import regex

from reviewlm.corpus import columns, files
from reviewlm.errors import InputError

BLOCK = 50_000  # rows
HEADER_SEARCH = 30  # lines, at the top of a file, among which the header must be
_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\0"
_COLUMN_NAME = regex.compile(r"(?=.*[^\d.,-]).{1,60}")  # short, and not a number or a date

Row = TypeVar("Row")


def read_blocks(path: Path, text_column: str = "") -> Iterator[pd.DataFrame]:
    """Every row that is not blank, in one block or more. `text_column` helps to find the header of a CSV file."""
    lines = enumerate(files.read_lines(path), 1)
    first = next((pair for pair in lines if pair[1].strip()), None)
    if first is None:
        raise InputError(f"{path.name} is empty. {files.FORMATS}.")
    numbered = itertools.chain([first], lines)
    if {".json", ".jsonl", ".ndjson"} & {suffix.lower() for suffix in path.suffixes[-2:]}:
        for records in _blocks(_json_records(numbered, path.name)):
            yield pd.DataFrame(records, dtype="string")
        return
    rows = _csv_rows(numbered, path.name, text_column)
    header = next(rows)
    for block in _blocks(rows):
        table = pd.DataFrame(block, columns=columns.unique(header), dtype="string")
        unused = [not title.strip() and (table.iloc[:, i] == "").all() for i, title in enumerate(header)]
        yield table.drop(columns=table.columns[unused])


def _blocks(rows: Iterator[Row]) -> Iterator[list[Row]]:
    yield list(itertools.islice(rows, BLOCK))  # even if empty, for the sake of its columns
    while block := list(itertools.islice(rows, BLOCK)):
        yield block


def _json_records(lines: Iterator[tuple[int, str]], name: str) -> Iterator[dict[str, str | None]]:
    for number, line in lines:
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise InputError(f"Line {number} of {name} is not a JSON object. Each line must hold one, whole.")
        yield {key: _as_text(value) for key, value in record.items()}


def _as_text(value: object) -> str | None:
    if value is None:
        return None
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text.encode(errors="ignore").decode()  # JSON can spell half of an emoji, which is not text


def _csv_rows(lines: Iterator[tuple[int, str]], name: str, text_column: str) -> Iterator[list[str]]:
    """The header, then the rows at its width."""
    csv.field_size_limit(files.MAX_LINE)
    top = list(itertools.islice(lines, HEADER_SEARCH))
    skipped, separator = _find_header([line for _, line in top], text_column)
    body = (line for _, line in itertools.chain(top[skipped:], lines))
    reader = csv.reader(body, delimiter=separator, strict=True)
    start = line = top[skipped][0]
    try:
        header = next(reader)
        yield header
        line = start + reader.line_num
        for row in reader:
            if any(cell.strip() for cell in row[len(header) :]):
                columns.choose(columns.unique(header), text_column, setting="text_column", file=name)
                raise InputError(
                    f"Line {line} of {name} has {len(row)} cells but the header has {len(header)}. "
                    f"Put quote marks around any cell that holds {separator!r}."
                )
            if any(cell.strip() for cell in row):
                yield row[: len(header)] + [""] * (len(header) - len(row))
            line = start + reader.line_num
    except csv.Error:
        raise InputError(
            f"Line {line} of {name} has a stray quote mark. "
            "Put quote marks around the whole cell, and double those inside it."
        ) from None


def _find_header(lines: list[str], text_column: str) -> tuple[int, str]:
    """The header's line and the separator: the widest reading of a line that names a text column.

    If no line does, the widest reading of the first, so that the error can list its columns.
    """

    def cells_of(number: int, separator: str) -> list[str]:
        return next(csv.reader([lines[number]], delimiter=separator))

    def fit(reading: tuple[int, str]) -> tuple[bool, int]:
        number, separator = reading
        cells = cells_of(number, separator)
        filled = [cell for cell in cells if cell.strip()]
        width = len(cells) if len(filled) > 1 else len(filled)  # a spreadsheet pads a title with empty cells
        named = bool(columns.matching(filled, text_column))
        if number == 0:
            return named, width
        # Further down, a row of data may hold a word such as "Review" too.
        if not (named and _are_names(filled)):
            return False, 0
        if not text_column and any(_could_head(cells_of(above, separator), cells) for above in range(number)):
            return False, 0
        return True, width

    return max(itertools.product(range(len(lines)), _NO_SEPARATOR + _SEPARATORS), key=fit)


def _are_names(cells: list[str]) -> bool:
    return all(_COLUMN_NAME.fullmatch(cell.strip()) for cell in cells)


def _could_head(upper: list[str], lower: list[str]) -> bool:
    """Whether a line has a name for each cell of a lower one. A title in prose differs by its spaces after commas."""
    names, cells = ([cell for cell in line if cell.strip()] for line in (upper, lower))
    if not (len(names) >= len(cells) > 1 and _are_names(names)):
        return False
    return names[1].startswith(" ") == cells[1].startswith(" ")
