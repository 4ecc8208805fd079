"""The sheets of a workbook, each as a header and then rows of cells."""

import io
import itertools
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager

import python_calamine as calamine

from reviewlm.data import columns, header
from reviewlm.data.files import WORKBOOKS, File
from reviewlm.data.header import Cells
from reviewlm.errors import InputError

MAX_UNPACKED = 2**32  # bytes; its texts are all held in memory


def is_workbook(file: File) -> bool:
    """Many shops call their CSV or TSV .xls, so that Excel opens it."""
    if file.kind != ".xls":
        return file.kind in WORKBOOKS
    with file.open() as stream:
        return stream.read(4) in (b"\xd0\xcf\x11\xe0", b"PK\x03\x04")


def read_sheets(file: File, text_column: str) -> Iterator[tuple[str, Iterator[Cells] | None]]:
    """A hidden sheet has no rows to give."""
    with file.open() as stream:
        content = io.BytesIO(stream.read(MAX_UNPACKED + 1))
    with _parsing(file):
        parts = zipfile.ZipFile(content).infolist() if zipfile.is_zipfile(content) else []
        file.check_size(unpacked := sum(info.file_size for info in parts) or content.getbuffer().nbytes)
        if unpacked > MAX_UNPACKED:
            raise InputError(f"{file.name} holds more than {MAX_UNPACKED // 2**30} GB. Save it as CSV.")
        content.seek(0)
        book = calamine.load_workbook(content)
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
    for sheet in sheets:
        name = f"{file.name}, sheet {sheet.name}" if len(sheets) > 1 else file.name
        shown = sheet.visible == calamine.SheetVisibleEnum.Visible
        yield name, _rows(file, book, sheet.name, text_column) if shown else None


def _rows(file: File, book: calamine.CalamineWorkbook, name: str, text_column: str) -> Iterator[Cells]:
    with _parsing(file):
        if not (sheet := book.get_sheet_by_name(name)).start:
            return
        margin = [""] * sheet.start[1]  # so that a column keeps its number
        filled = (margin + list(map(_as_text, row)) for row in sheet.iter_rows() if row.count("") < len(row))
        top = list(itertools.islice(filled, header.SEARCH))
        if top and columns.is_position(text_column):
            top.insert(0, columns.unique([""] * max(map(len, top))))
        elif top:
            del top[: header.find({"": list(map(_unpadded, top))}, text_column)[0]]
        yield from itertools.chain(top, filled)


def _unpadded(row: Cells) -> Cells:
    """So that a title is narrower than the header."""
    return row[: max(position for position, cell in enumerate(row, 1) if cell)]


def _as_text(value: object) -> str:
    """A workbook keeps every number as a float."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


@contextmanager
def _parsing(file: File) -> Iterator[None]:
    try:
        yield
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        if "Cell limit" in str(error):
            raise InputError(
                f"A sheet of {file.name} spans more than 100 million cells. Delete any stray cell far from the table, "
                "or save it as CSV."
            ) from None
        raise InputError(
            f"{file.name} is not a whole {file.kind[1:]} file, or has a password. Save it again."
        ) from None
