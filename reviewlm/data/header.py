"""Which of a table's first lines is its header."""

import itertools
from collections.abc import Mapping, Sequence

import regex

from reviewlm.data import columns

SEARCH = 30  # lines, at the top of a file, among which the header must be
_COLUMN_NAME = regex.compile(r"(?=.*[^\d.,-]).{1,60}")  # short, and not a number or a date

Cells = list[str]


def find(readings: Mapping[str, Sequence[Cells]], text_column: str) -> tuple[int, str]:
    """The header's line and the separator, given the first lines as each separator splits them.

    It is the widest reading of a line that names a text column. If no line does, it is the widest reading of the
    first that is no title, so that the error can list its columns.
    """
    under_title = None if text_column else _under_title(readings)

    def fit(reading: tuple[int, str]) -> tuple[bool, int]:
        number, separator = reading
        cells = readings[separator][number]
        filled = [cell for cell in cells if cell.strip()]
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


def further_rows(names: Cells, rows: Sequence[Cells], text_column: str) -> int:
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


def _under_title(readings: Mapping[str, Sequence[Cells]]) -> tuple[int, str] | None:
    """The first line of names with a row under it, if all above are single cells or labels, such as "Shop:"."""
    for separator, lines in readings.items():
        for number, (line, below) in enumerate(itertools.pairwise(lines)):
            cells = [cell for cell in line if cell.strip()]
            if len(cells) > 1 and not _is_label(cells):
                if number and _are_names(cells) and not cells[1].startswith(" ") and len(below) == len(line):
                    return number, separator
                break
    return None


def _is_label(cells: Cells) -> bool:
    return cells[0].endswith(":") and not cells[1].endswith(":")


def _are_names(cells: Cells) -> bool:
    return all(_COLUMN_NAME.fullmatch(cell.strip()) for cell in cells)


def _could_head(upper: Cells, lower: Cells) -> bool:
    """Whether a line has a name for each cell of a lower one. A title in prose differs by its spaces after commas."""
    names, cells = ([cell for cell in line if cell.strip()] for line in (upper, lower))
    if not (len(names) >= len(cells) > 1 and _are_names(names)):
        return False
    return names[1].startswith(" ") == cells[1].startswith(" ")
