"""JSON, Parquet and plain texts as a dictionary for each row, and how one with a nested text is made flat."""

import itertools
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
import pyarrow.parquet
import regex

from reviewlm.data import columns
from reviewlm.data.files import File
from reviewlm.errors import InputError

MAX_DOCUMENT = 2**30  # characters of a JSON file that is not a record a line, and so is read whole
SEARCH, DEEPEST = 1_000, 12  # records, and levels, in which the text is looked for
WIDE, RARE = 200, 0.01  # keys, among more of which those in a smaller share of the records get no column
_NO_CUSTOMER = regex.compile(r"repl(?:y|ies)|developer|owner|seller|merchant|\.response\.|answers\.", regex.I)
_WRAPPERS = ("label", "value", "rendered", "_text", "#text")  # as in {"content": {"label": "..."}}
_FASTTEXT = regex.compile(r"(?:__label__(\S+)\s*)*+")

Record = dict[str, Any]
Keys = tuple[str, ...]


def of_lines(file: File) -> Iterator[Record]:
    """A review a line, perhaps after fastText's labels."""
    has_labels = all(line.startswith("__label__") for line in file.top().values())
    for line in filter(str.strip, file.lines()):
        labels = _FASTTEXT.match(line) if has_labels else None
        text = line[labels.end() if labels else 0 :].rstrip("\r\n")
        yield {"label": " ".join(labels.captures(1)), "text": text} if labels else {"text": text}


def of_collection(texts: Sequence[File], text_column: str) -> Iterator[Record]:
    """A review a file. Where they lie in several folders, those and the files' names are columns."""
    parents = {file.place.parent.parts for file in texts}
    shared = len(list(itertools.takewhile(lambda names: len(set(names)) == 1, zip(*parents, strict=True))))
    for file in texts:
        place = {"folder": "/".join(file.place.parts[shared:-1]), "file": file.place.name} if len(parents) > 1 else {}
        yield place | {text_column or "text": "".join(file.checked().lines()).rstrip("\r\n")}


def of_parquet(file: File) -> Iterator[Record]:
    with file.open() as stream:
        table = pyarrow.parquet.ParquetFile(stream)
        file.check_packing(sum(table.metadata.row_group(i).total_byte_size for i in range(table.num_row_groups)))
        for batch in table.iter_batches(256):
            yield from batch.to_pylist()


def of_json(file: File, text_column: str) -> Iterator[Record]:
    """JSON lines; an array of objects or of texts, alone or under a key; or an object of columns."""
    filled = (piece for piece in file.pieces() if piece.strip())
    first, second = next(filled, ""), next(filled, "")
    if isinstance(record := _parsed(first), dict):
        by_line = bool(second) or not _rows_in(record, text_column)
    else:
        by_line = not first or (file.kind != ".json" and not first.lstrip().startswith("["))
    return _json_lines(file) if by_line else _document(file, text_column)


def flattened(records: Iterator[Record], text_column: str, name: str) -> tuple[Iterator[Record], str]:
    """The records, and their text column's name. Those that have their text at the top are left as they are."""
    top = list(itertools.islice(records, SEARCH))
    records = itertools.chain(top, records)
    flat = columns.matching(list(dict.fromkeys(key for record in top for key in record)), text_column)
    if flat and not any(isinstance(record.get(key), dict | list) for record in top for key in flat):
        return records, text_column
    if not (path := _text_path(list(dict.fromkeys(_paths(top))), text_column, name)):
        return records, text_column
    column, depth = ".".join(path), len(path) - (len(path) > 1 and path[-1] in _WRAPPERS)
    return (row for record in records for row in _rows(record, path, depth, column)), column


def with_rare_keys_joined(records: list[Record], text_column: str) -> list[Record]:
    """They go into one object under "other_keys". With a column each, a table would grow as its file's square."""
    counts = Counter(key for record in records for key in record)
    rare = {key for key, n in counts.items() if n < RARE * len(records)}
    rare -= {
        *columns.matching(list(counts), text_column),
        *(one for role in columns.ROLES for one in columns.usual(rare, role)),
    }
    name = columns.unique(["other_keys"], counts)[0]

    def joined(record: Record) -> Record:
        others = {key: value for key, value in record.items() if key in rare}
        return {key: value for key, value in record.items() if key not in rare} | ({name: others} if others else {})

    return list(map(joined, records))


def dotted_names(records: list[Record]) -> list[str]:
    """Of the nested strings, for a message to offer."""
    return [".".join(path) for path in dict.fromkeys(_paths(records)) if len(path) > 1]


def _json_lines(file: File) -> Iterator[Record]:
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


def _items(value: Any) -> list[Any] | None:
    """Those of a list, or of an object that keeps its records under their ids."""
    keyed = isinstance(value, dict) and all(isinstance(item, dict) for item in value.values())
    if keyed and any(regex.search(r"\d", key) for key in value):
        return list(value.values())
    return value if isinstance(value, list) else None


def _paths(value: Any, above: Keys = (), level: int = 0) -> Iterator[Keys]:
    """To each string that stands under a key. A list adds nothing to a path."""
    if level > DEEPEST:
        return
    if (items := _items(value)) is not None:
        for item in items[:SEARCH]:
            yield from _paths(item, above, level + 1)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from [(*above, key)] if isinstance(item, str) else _paths(item, (*above, key), level + 1)


def _text_path(paths: list[Keys], text_column: str, name: str) -> Keys:
    """The shortest that ends in `text_column`, or else in a usual name."""
    if text_column:
        ends = {path: [".".join(path[start:]) for start in range(len(path))] for path in paths}
        found = doubtful = [path for path in paths if columns.matching(ends[path], text_column)]
    else:
        theirs = [path for path in paths if not _NO_CUSTOMER.search(".".join(path))]
        keys = {path: path[-2 if len(path) > 1 and path[-1] in _WRAPPERS else -1] for path in theirs}
        usual = columns.matching(list(keys.values()), "")
        found = [path for path, key in keys.items() if key in usual]
        # A name that is less usual but lies nearer the top may be the review, and the other a remark on it.
        doubtful = [path for path, key in keys.items() if columns.matching([key], "")]
    depth = min(map(len, found), default=0)
    shortest = [path for path in doubtful if len(path) < depth] + [path for path in found if len(path) == depth]
    if len(shortest) > 1:
        raise InputError(
            f"{name} has several texts that could be the reviews: {columns.listed(list(map('.'.join, shortest)))}. "
            "Name the right one with the setting text_column=NAME."
        )
    return shortest[0] if shortest else ()


def _rows(value: Any, path: Keys, depth: int, column: str) -> Iterator[Record]:
    """A row for each text at the end of `path`, which lies `depth` objects down. A list with none gives one without."""
    if path and (items := _items(value)) is not None:
        for item in items or [None]:
            yield from _rows(item, path, depth, column)
    elif not path or not isinstance(value, dict):
        yield {column: value}
    else:
        beside = _plain({key: item for key, item in value.items() if key != path[0]}) if depth else {}
        for row in _rows(value.get(path[0]), path[1:], depth - 1, column):
            yield row | {f"outer.{key}" if key in row else key: item for key, item in beside.items()}


def _plain(record: Record, level: int = 0) -> Record:
    """Its values, those of its objects under dotted names, and none of its lists."""
    plain: Record = {}
    for key, item in record.items():
        if not isinstance(item, dict | list):
            plain[key] = item
        elif _items(item) is None and level < DEEPEST:
            plain |= {f"{key}.{inner}": value for inner, value in _plain(item, level + 1).items()}  # type: ignore[arg-type]
    return plain
