"""JSON and Parquet, as a dictionary for each row."""

import json
from collections.abc import Iterator

import pandas as pd

from reviewlm.data import columns
from reviewlm.data.files import File
from reviewlm.data.nesting import Record
from reviewlm.errors import InputError

MAX_DOCUMENT = 2**30  # characters of a JSON file that is not a record a line, and so is read whole


def read_json(file: File, text_column: str) -> Iterator[Record]:
    """JSON lines; an array of objects or of texts, alone or under a key; or an object of columns."""
    filled = (piece for piece in file.pieces() if piece.strip())
    first, second = next(filled, ""), next(filled, "")
    if isinstance(record := _parsed(first), dict):
        by_line = bool(second) or not _rows_in(record, text_column)
    else:
        by_line = not first or (file.kind != ".json" and not first.lstrip().startswith("["))
    yield from _lines(file) if by_line else _document(file, text_column)


def read_parquet(file: File) -> Iterator[Record]:
    import pyarrow.parquet

    with file.open() as stream:
        try:
            table = pyarrow.parquet.ParquetFile(stream)
            file.check_size(sum(table.metadata.row_group(i).total_byte_size for i in range(table.num_row_groups)))
            for batch in table.iter_batches(256):
                yield from batch.to_pylist()
        except pyarrow.ArrowException:
            raise InputError(f"{file.name} is not a whole Parquet file. Check it, or fetch it again.") from None


def _lines(file: File) -> Iterator[Record]:
    for number, line in enumerate(file.lines(), 1):
        if isinstance(record := _parsed(line), dict):
            yield record
        elif line.strip():
            raise InputError(f"Line {number} of {file.name} is not a JSON object. Each line must hold one, whole.")


def _document(file: File, text_column: str) -> Iterator[Record]:
    pieces, size = [], 0
    for piece in file.pieces():
        pieces.append(piece)
        if max(size := size + len(piece), file.size) > MAX_DOCUMENT:
            raise InputError(f"{file.name} is one JSON value of over {MAX_DOCUMENT // 2**30} GB. Give JSON lines.")
    try:
        value = json.loads("".join(pieces))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file.name} is not valid JSON ({error}). Check it, or fetch it again.") from None
    if isinstance(value, dict):
        value = _rows_in(value, text_column) or [value]
    for item in value if isinstance(value, list) else [value]:
        if not isinstance(item, dict | str | None):
            raise InputError(f"{file.name} holds {item!r:.40}. Give an array of objects, or of texts.")
        yield item if isinstance(item, dict) else {text_column or "text": item}


def _rows_in(document: Record, text_column: str) -> list:
    """Of its lists of reviews; or of all its values, if those are columns, as pandas writes them."""

    def holds_reviews(key: str, items: list) -> bool:
        names = {name for item in items for name in (item if isinstance(item, dict) else [key])}
        return bool(columns.matching(list(names), text_column))

    titles, rows = document.get("columns"), document.get("data", document.get("rows"))
    if isinstance(titles, list) and isinstance(rows, list) and all(isinstance(row, list) for row in rows):
        return [dict(zip(columns.unique(map(str, titles)), row, strict=False)) for row in rows]
    shapes = {(type(value), len(value)) if isinstance(value, dict | list) else None for value in document.values()}
    if len(shapes) == 1 and None not in shapes and (names := columns.matching(list(document), text_column)):
        table = pd.DataFrame(document, dtype=object)
        if not any(isinstance(cell, dict) for cell in table[names[0]]):
            return table.to_dict("records")
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    return [item for key, items in lists.items() if holds_reviews(key, items) for item in items]


def _parsed(line: str) -> object:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None
