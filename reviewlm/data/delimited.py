"""CSV, TSV and one review a line, as a header and then rows of cells, or as records."""

import csv
import itertools
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

import regex

from reviewlm.data import columns, files, header
from reviewlm.data.files import File
from reviewlm.data.header import Cells
from reviewlm.errors import InputError

_SEPARATORS = "\0,;\t|"  # the first is in no line, and so reads a file of one column
_QUOTED = regex.compile(r'"(?:[^"]++|"")*+"')
_ESCAPE = regex.compile(r'\\(["\\])')
_FASTTEXT = regex.compile(r"(?:__label__(\S+)\s*)*+")


def read_lines(file: File, text_column: str) -> Iterator[dict[str, str]] | None:
    """The reviews of a text file with one a line, perhaps after fastText's labels. None if it holds a table."""
    if not (top := _top(file)):
        return None
    if all(line.startswith("__label__") for line in top.values()):
        matches = map(_FASTTEXT.match, filter(str.strip, file.lines()))
        return ({"label": " ".join(m.captures(1)), "text": m.string[m.end() :].rstrip("\r\n")} for m in matches)
    if file.kind not in (".txt", "") or text_column or all("\t" in line.strip() for line in top.values()):
        return None
    readings = _readings(top)
    position, separator = header.find(readings, "")
    names, *below = readings[separator][position:]
    has_header = columns.matching(names, "") and (position == 0 or len(names) > 1)
    if len(names) > 1 and names[1].startswith(" "):  # as in prose, so the lines below must bear it out
        has_header = has_header and {len(row) for row in below} == {len(names)}
    return None if has_header else ({"text": line.rstrip("\r\n")} for line in file.lines() if line.strip())


def read_rows(file: File, text_column: str) -> Iterator[Cells]:
    if not (top := _top(file)):
        return
    readings = _readings(top)
    if file.kind not in (".txt", ""):  # where a line of prose may be very long
        columns.check_count(max(len(lines[0]) for lines in readings.values()), file.name)
    if columns.is_position(text_column):
        separator = max("\0\t;|,", key=lambda mark: _steadiness(readings[mark]))
        yield (names := columns.unique([""] * len(readings[separator][0])))
        yield from _rows(file, 0, separator, len(names))
        return
    position, separator = header.find(readings, text_column)
    if not columns.matching(names := readings[separator][position], text_column):
        yield names
    else:
        yield from _rows(file, list(top)[position], separator, 0)


def _top(file: File) -> dict[int, str]:
    """The first lines that are not blank, by their numbers."""
    return dict(itertools.islice(((n, line) for n, line in enumerate(file.lines()) if line.strip()), header.SEARCH))


def _readings(top: dict[int, str]) -> dict[str, list[Cells]]:
    csv.field_size_limit(files.MAX_LINE)
    return {mark: [next(csv.reader([line], delimiter=mark)) for line in top.values()] for mark in _SEPARATORS}


def _rows(file: File, skipped: int, separator: str, width: int, *, escaped: bool = False) -> Iterator[Cells]:
    """The rows after `skipped` lines. None may be wider than `width`, or by default than the first.

    From the first row that is no valid CSV, a backslash escapes a quote mark, as Spark and MySQL write it.
    """

    def lines() -> Iterator[str]:
        rest = itertools.islice(file.lines(), skipped, None)
        return (_ESCAPE.sub(lambda m: '""' if m[1] == '"' else m[0], line) for line in rest) if escaped else rest

    if separator == "\t" and not escaped and _is_a_row_a_line(lines()):
        yield from ([_unquoted(cell) for cell in line.rstrip("\r\n").split("\t")] for line in lines())
        return
    reader, line = csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True), skipped + 1
    problem = "has a stray quote mark. Put quote marks around the whole cell, and double those inside it."
    with suppress(csv.Error):
        for row in reader:
            width = width or len(row)
            if any(cell.strip() for cell in row[width:]):
                remedy = f"Put quote marks around any cell that holds {separator!r}."
                problem = f"has {len(row)} cells but the first row has {width}. {remedy}"
                break
            if separator == "\t" and any("\n" in cell and cell.count("\t") >= width - 1 > 0 for cell in row):
                break  # two stray quote marks have swallowed the rows between them
            yield row[:width]
            line = skipped + 1 + reader.line_num
        else:
            return
    if escaped:
        raise InputError(f"Line {line} of {file.name} {problem}")
    yield from _rows(file, line - 1, separator, width, escaped=True)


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
