"""JSON and Parquet, as a dictionary for each row."""

import json
from collections.abc import Iterator
from typing import Any

from reviewlm.corpus import columns
from reviewlm.corpus.files import File
from reviewlm.errors import InputError

MAX_DOCUMENT = 2**30  # characters of a JSON file that is not a record a line, and so is read whole

Record = dict[str, Any]


def read_json(file: File, text_column: str) -> Iterator[Record]:
    """JSON lines; or an array of objects or of texts, alone or under a key."""
    filled = (piece for piece in file.pieces() if piece.strip())
    first, second = next(filled, ""), next(filled, "")
    if isinstance(record := _parsed(first), dict):
        by_line = bool(second) or not _arrays(record, text_column)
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
        value = [item for array in _arrays(value, text_column) for item in array] or [value]
    for item in value if isinstance(value, list) else [value]:
        if not isinstance(item, dict | str | None):
            raise InputError(f"{file.name} holds {item!r:.40}. Give an array of objects, or of texts.")
        yield item if isinstance(item, dict) else {text_column or "text": item}


def _arrays(document: Record, text_column: str) -> list[list]:
    """Its values that are lists of reviews."""

    def holds_reviews(key: str, first: object) -> bool:
        return bool(columns.matching(list(first) if isinstance(first, dict) else [key], text_column))

    return [
        value for key, value in document.items() if value and isinstance(value, list) and holds_reviews(key, value[0])
    ]


def _parsed(line: str) -> object:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None
