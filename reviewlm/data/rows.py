"""CSV, TSV and the sheets of a workbook as rows of cells, from the header on."""

import csv
import itertools
import zipfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

import python_calamine as calamine
import regex

from reviewlm.data import columns, files
from reviewlm.data.files import File
from reviewlm.errors import InputError

MAX_WORKBOOK = 2**32  # bytes, unpacked; its texts are all held in memory
_SEPARATORS = "\0,;\t|"  # the first is in no line, and so reads a file of one column
_QUOTED = regex.compile(r'"(?:[^"]++|"")*+"')
_ESCAPE = regex.compile(r'\\(["\\])')
_COLUMN_NAME = regex.compile(r"(?=.*[^\d.,-]).{1,60}")  # short, and not a number or a date

Cells = list[str]
Readings = Mapping[str, Sequence[Cells]]  # a file's first lines, as each separator splits them


def is_workbook(file: File) -> bool:
    """Many shops call their CSV or TSV .xls, so that Excel opens it."""
    if file.kind != ".xls":
        return file.kind in files.WORKBOOKS
    with file.open() as stream:
        return stream.read(4) in (b"\xd0\xcf\x11\xe0", b"PK\x03\x04")


def is_one_review_a_line(file: File, text_column: str) -> bool:
    """Whether a text file holds no table: it has no header, and not every line has a tab."""
    if not (top := file.top()) or all(line.startswith("__label__") for line in top.values()):
        return bool(top)
    if file.kind not in (".txt", "") or text_column or all("\t" in line.strip() for line in top.values()):
        return False
    position, separator = _header(readings := _readings(top), "")
    names, *below = readings[separator][position:]
    if len(names) > 1 and names[1].startswith(" ") and {len(row) for row in below} != {len(names)}:
        return True  # it is spaced like prose, and the lines below do not bear a header out
    return not (columns.matching(names, "") and (position == 0 or len(names) > 1))


def of_text(file: File, text_column: str) -> Iterator[Cells]:
    """A table without a text column gives only its header, since what is below may be no table at all."""
    if not (top := file.top()):
        return iter([])
    readings = _readings(top)
    if file.kind not in (".txt", ""):  # where a line of prose may be very long
        columns.check_count(max(len(lines[0]) for lines in readings.values()), file.name)
    position, separator = _header(readings, text_column)
    names = readings[separator][position]
    if not (columns.is_position(text_column) or columns.matching(names, text_column)):
        return iter([names])
    return _split(file, list(top)[position], separator)


def of_workbook(file: File, text_column: str) -> Iterator[tuple[str, Iterator[Cells] | None]]:
    """The name and the rows of each sheet. A hidden one has none to give."""
    with file.open() as stream:
        parts = zipfile.ZipFile(stream).infolist() if zipfile.is_zipfile(stream) else []
        file.check_packing(unpacked := sum(part.file_size for part in parts) or file.size)
        if unpacked > MAX_WORKBOOK:
            raise InputError(f"{file.name} holds more than {MAX_WORKBOOK // 2**30} GB. Save it as CSV.")
        stream.seek(0)
        book = calamine.load_workbook(stream)
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
        for sheet in sheets:
            name = f"{file.name}, sheet {sheet.name}" if len(sheets) > 1 else file.name
            is_shown = sheet.visible == calamine.SheetVisibleEnum.Visible
            yield name, _of_sheet(book.get_sheet_by_name(sheet.name), text_column) if is_shown else None


def more_of_the_header(names: Cells, rows: Sequence[Cells], text_column: str) -> int:
    """How many of the first rows hold a survey's questions and ids, or the name of a column given by its number."""
    if columns.is_position(text_column):
        first = dict(zip(names, rows[0] if rows else (), strict=False))
        return len(columns.matching([first[name] for name in columns.matching(list(first), text_column)], ""))

    def belongs(row: Cells) -> bool:
        pairs = ((name.lower(), cell.lower()) for name, cell in zip(names, row, strict=False))
        spelt_out = sum(name == cell.replace(" ", "") != cell.strip() for name, cell in pairs)  # StartDate, Start Date
        is_marked = any(cell.startswith('{"ImportId"') or cell == "Open-Ended Response" for cell in row)
        return is_marked or spelt_out > 1

    return max((number for number, row in enumerate(rows[:2], 1) if belongs(row)), default=0)


def _of_sheet(sheet: calamine.CalamineSheet, text_column: str) -> Iterator[Cells]:
    if not sheet.start:
        return
    margin = [""] * sheet.start[1]  # so that a column keeps its number
    filled = (margin + list(map(_as_text, row)) for row in sheet.iter_rows() if row.count("") < len(row))
    if top := list(itertools.islice(filled, files.TOP)):
        # Without its empty cells at the end, a title is narrower than the header.
        unpadded = [row[: max(n for n, cell in enumerate(row, 1) if cell)] for row in top]
        yield from itertools.chain(top[_header({"": unpadded}, text_column)[0] :], filled)


def _as_text(value: object) -> str:
    """A workbook keeps every number as a float."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _split(file: File, skipped: int, separator: str, width: int = 0, *, escaped: bool = False) -> Iterator[Cells]:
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
    yield from _split(file, line - 1, separator, width, escaped=True)


def _is_a_row_a_line(lines: Iterator[str]) -> bool:
    """If every line has as many tabs, no cell runs over a tab or a line, and a stray quote mark is mere text."""
    tabs = (line.count("\t") for line in lines if line.strip())
    first = next(tabs)
    return all(count == first for count in tabs)


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if cell[:1] == '"' and _QUOTED.fullmatch(cell) else cell


def _readings(top: dict[int, str]) -> Readings:
    csv.field_size_limit(files.MAX_LINE)
    return {mark: [next(csv.reader([line], delimiter=mark)) for line in top.values()] for mark in _SEPARATORS}


def _header(readings: Readings, text_column: str) -> tuple[int, str]:
    """The header's line and the separator.

    It is the widest reading of a line that names a text column. If no line does, it is the widest reading of the
    first that is no title, so that the error can list its columns. A table without a header starts at its first line.
    """
    if columns.is_position(text_column):  # a comma comes last, since reviews hold many
        return 0, max(sorted(readings, key="\0\t;|,".find), key=lambda mark: _steadiness(readings[mark]))
    under_title = None if text_column else _under_title(readings)

    def fit(reading: tuple[int, str]) -> tuple[bool, int]:
        number, separator = reading
        filled = _filled(cells := readings[separator][number])
        width = len(cells) if len(filled) > 1 else len(filled)  # a spreadsheet pads a title with empty cells
        named = bool(columns.matching(filled, text_column))
        if under_title and number < under_title[0]:
            return False, 0
        if number == 0 or reading == under_title:
            return named, width
        # Further down, a row of data may hold a word such as "Review" too.
        if not (named and _are_names(filled)):
            return False, 0
        if not text_column and any(_could_head(above, cells) for above in readings[separator][:number]):
            return False, 0
        return True, width

    lines = min(map(len, readings.values()))
    return max(((number, separator) for number in range(lines) for separator in readings), key=fit)


def _steadiness(rows: Sequence[Cells]) -> int:
    """How many more of the rows agree on a width than not; nothing if that width is one cell."""
    width, count = Counter(map(len, rows)).most_common(1)[0]
    return 2 * count - len(rows) if width > 1 else 0


def _under_title(readings: Readings) -> tuple[int, str] | None:
    """The first line of names with a row under it, if all above are single cells or labels, such as "Shop:"."""
    for separator, lines in readings.items():
        for number, (line, below) in enumerate(itertools.pairwise(lines)):
            cells = _filled(line)
            if len(cells) < 2 or (cells[0].endswith(":") and not cells[1].endswith(":")):
                continue
            if number and _are_names(cells) and not cells[1].startswith(" ") and len(below) == len(line):
                return number, separator
            break
    return None


def _could_head(upper: Cells, lower: Cells) -> bool:
    """Whether a line has a name for each cell of a lower one. A title in prose differs by its spaces after commas."""
    names, cells = _filled(upper), _filled(lower)
    return len(names) >= len(cells) > 1 and _are_names(names) and names[1].startswith(" ") == cells[1].startswith(" ")


def _are_names(cells: Cells) -> bool:
    return all(_COLUMN_NAME.fullmatch(cell.strip()) for cell in cells)


def _filled(cells: Cells) -> Cells:
    return [cell for cell in cells if cell.strip()]
