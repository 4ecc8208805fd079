"""Records whose text lies inside other objects and lists, as flat ones."""

import itertools
from collections.abc import Iterator
from typing import Any

import regex

from reviewlm.data import columns
from reviewlm.errors import InputError

SEARCH, DEEPEST = 1_000, 12  # records, and levels, in which the text is looked for
_NO_CUSTOMER = regex.compile(r"repl(?:y|ies)|developer|owner|seller|merchant|\.response\.|answers\.", regex.I)
_WRAPPERS = ("label", "value", "rendered", "_text", "#text")  # as in {"content": {"label": "..."}}

Record = dict[str, Any]
Keys = tuple[str, ...]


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


def dotted_names(records: list[Record]) -> list[str]:
    """Of the nested strings, for a message to offer."""
    return [".".join(path) for path in dict.fromkeys(_paths(records)) if len(path) > 1]
