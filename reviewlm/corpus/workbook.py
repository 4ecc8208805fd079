"""The sheets of an xlsx file, each as a header and then rows of cells."""

import itertools
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape

from reviewlm.corpus import columns, header
from reviewlm.corpus.files import File
from reviewlm.corpus.header import Cells
from reviewlm.errors import InputError

MAX_UNPACKED = 2**32  # bytes; its texts are all held in memory


def read_sheets(file: File, text_column: str) -> Iterator[tuple[str, Iterator[Cells]]]:
    with file.open() as stream:
        with _parsing(file):
            unpacked = sum(info.file_size for info in zipfile.ZipFile(stream).infolist())
        file.check_size(unpacked)
        if unpacked > MAX_UNPACKED:
            raise InputError(f"{file.name} holds more than {MAX_UNPACKED // 2**30} GB. Save it as CSV.")
        with _parsing(file), warnings.catch_warnings(action="ignore"):  # about styles, which are not read
            sheets = openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets
        for sheet in sheets:
            yield f"{file.name}, sheet {sheet.title}" if len(sheets) > 1 else file.name, _rows(file, sheet, text_column)


def _rows(file: File, sheet: Any, text_column: str) -> Iterator[Cells]:
    sheet.reset_dimensions()  # some programs record too small a range
    rows = ([_as_text(cell) for cell in row] for row in sheet.iter_rows())
    filled = (row for row in rows if any(row))
    with _parsing(file):
        top = list(itertools.islice(filled, header.SEARCH))
        if top and columns.is_position(text_column):
            top.insert(0, columns.unique([""] * max(map(len, top))))
        elif top:
            del top[: header.find({"": top}, text_column)[0]]
        yield from itertools.chain(top, filled)


def _as_text(cell: Any) -> str:
    is_empty = cell.value is None or cell.data_type == "e"  # an error, such as #NAME?
    return "" if is_empty else unescape(str(cell.value))


@contextmanager
def _parsing(file: File) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, KeyError, ValueError, TypeError, IndexError, SyntaxError):  # the last for bad XML
        raise InputError(f"{file.name} is not a whole xlsx file, or has a password. Save it again.") from None
