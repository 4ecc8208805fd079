"""CSV, TSV and one review a line, as a header and then rows of cells."""

import csv
import itertools
from collections import Counter
from collections.abc import Iterator

import regex

from reviewlm.corpus import columns, files, header
from reviewlm.corpus.files import File
from reviewlm.corpus.header import Cells
from reviewlm.errors import InputError

_SEPARATORS = "\0,;\t|"  # the first is in no line, and so reads a file of one column
_QUOTED = regex.compile(r'"(?:[^"]++|"")*+"')


def read_rows(file: File, text_column: str) -> Iterator[Cells]:
    csv.field_size_limit(files.MAX_LINE)
    filled = ((number, line) for number, line in enumerate(file.lines()) if line.strip())
    if not (top := dict(itertools.islice(filled, header.SEARCH))):
        return
    readings = {mark: [next(csv.reader([line], delimiter=mark)) for line in top.values()] for mark in _SEPARATORS}
    if columns.is_position(text_column):
        separator = max("\0\t;|,", key=lambda mark: _steadiness(readings[mark]))
        yield (names := columns.unique([""] * len(readings[separator][0])))
        yield from _rows(file, 0, separator, len(names))
        return
    position, separator = header.find(readings, text_column)
    names = readings[separator][position]
    has_header = columns.matching(names, text_column) and (position == 0 or len(names) > 1)
    if len(names) > 1 and names[1].startswith(" "):  # as in prose, so the lines below must bear it out
        has_header = has_header and {len(row) for row in readings[separator][position + 1 :]} == {len(names)}
    has_tabs = all("\t" in line.strip() for line in top.values())
    if file.kind in (".txt", "") and not (text_column or has_header or has_tabs):
        yield ["text"]
        yield from ([line.rstrip("\r\n")] for line in file.lines())
    elif not columns.matching(names, text_column):
        yield names
    else:
        yield from _rows(file, list(top)[position], separator, 0)


def _rows(file: File, skipped: int, separator: str, width: int) -> Iterator[Cells]:
    """The rows after `skipped` lines. None may be wider than `width`, or by default than the first."""

    def lines() -> Iterator[str]:
        return itertools.islice(file.lines(), skipped, None)

    if separator == "\t" and _is_a_row_a_line(lines()):
        yield from ([_unquoted(cell) for cell in line.rstrip("\r\n").split("\t")] for line in lines())
        return
    reader, line = csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True), skipped + 1
    try:
        for row in reader:
            width = width or len(row)
            if any(cell.strip() for cell in row[width:]):
                raise InputError(
                    f"Line {line} of {file.name} has {len(row)} cells but the first row has {width}. "
                    f"Put quote marks around any cell that holds {separator!r}."
                )
            if separator == "\t" and any("\n" in cell and cell.count("\t") >= width - 1 > 0 for cell in row):
                raise csv.Error  # two stray quote marks have swallowed the rows between them
            yield row[:width]
            line = skipped + 1 + reader.line_num
    except csv.Error:
        raise InputError(
            f"Line {line} of {file.name} has a stray quote mark. "
            "Put quote marks around the whole cell, and double those inside it."
        ) from None


def _steadiness(rows: list[Cells]) -> int:
    """How many more of the rows agree on a width than not; nothing if that width is one cell."""
    width, count = Counter(map(len, rows)).most_common(1)[0]
    return 2 * count - len(rows) if width > 1 else 0


def _is_a_row_a_line(lines: Iterator[str]) -> bool:
    """If every line has as many tabs, no cell runs over a tab or a line, and a stray quote mark is mere text."""
    tabs = (line.count("\t") for line in lines if line.strip())
    first = next(tabs)
    return all(count == first for count in tabs)


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if cell[:1] == '"' and _QUOTED.fullmatch(cell) else cell
