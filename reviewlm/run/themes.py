"""A run's themes of complaint: its files, and the themes that the user has named, which belong to no stage."""

from __future__ import annotations

import io
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import safetensors.numpy

from reviewlm.clusters.names import MAX_NAME
from reviewlm.errors import InputError, whole_characters
from reviewlm.run import storage
from reviewlm.run.names import read_given
from reviewlm.themes.naming import title

if TYPE_CHECKING:
    from reviewlm.themes.model import Embed, Themes

OWN, MODEL, CENTRES = "themes/own.json", "themes/model.json", "themes/centres.safetensors"
COMPLAINTS, AS_CSV = "themes/complaints.parquet", "themes/complaints.csv"
HIDDEN = ""  # the name under which the user keeps found themes that are dropped
SEPARATOR = "; "  # between a review's themes in one cell
MAX_EXAMPLES = 1_000  # of all the user's themes together

Read = Callable[[str], bytes]


def files(themes: Themes, complaints: pd.DataFrame, to_csv: Callable[[pd.DataFrame], str]) -> storage.Files:
    """The `complaints` have what was `written`, a rating, date and product, and a list of `themes`."""
    table = complaints[["written", "rating", "date", "product", "themes"]].rename(columns={"written": "text"})
    described = {key: getattr(themes, key) for key in ("names", "problems", "own")}
    described |= {"products": themes.reader.products, "weights": themes.reader.weights}
    return {
        MODEL: storage.to_json(described),
        CENTRES: safetensors.numpy.save({"centres": np.ascontiguousarray(themes.centres, np.float32)}),
        COMPLAINTS: table.to_parquet(index=False),
        AS_CSV: to_csv(table.assign(themes=table["themes"].map(SEPARATOR.join))).encode(),
    }


def own(folder: Path) -> dict[str, list[str]]:
    """By name, the examples of each of the user's themes."""
    return read_given(folder / OWN, dict[str, list[str]], "give your themes")


def model(folder: Path, read: Read, embed: Embed) -> Themes:
    from reviewlm.themes.model import Reader, Themes

    saved, centres = json.loads(read(MODEL)), safetensors.numpy.load(read(CENTRES))["centres"]
    reader = Reader(embed, saved["weights"], saved["products"])
    return Themes(reader, centres, saved["problems"], _present(folder, saved["names"]), saved["own"])


def complaints(folder: Path, read: Read) -> pd.DataFrame:
    table, saved = pd.read_parquet(io.BytesIO(read(COMPLAINTS))), json.loads(read(MODEL))["names"]
    names = {saved[problem]: name for problem, name in _present(folder, saved).items()}
    return table.assign(
        themes=table["themes"].map(lambda some: list(dict.fromkeys(filter(None, map(names.get, some)))))
    )


def counted(table: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """A row for each of these themes of the `complaints`, the commonest first."""
    members = table.explode("themes").groupby("themes")["text"].agg(list).to_dict()
    rows = [(name, len(some := members.get(name, [])), len(some) / len(table), some) for name in dict.fromkeys(names)]
    found = pd.DataFrame(rows, columns=["name", "reviews", "share", "members"])
    return found.sort_values("reviews", ascending=False, kind="stable", ignore_index=True)


def names(folder: Path, read: Read) -> dict[str, str]:
    """By problem, the name of its theme."""
    return _present(folder, json.loads(read(MODEL))["names"])


def define(folder: Path, read: Read | None, name: str, examples: Sequence[str]) -> list[str]:
    """An example that is a theme's name stands for that theme, and is returned. With none, the theme is dropped."""
    name, given = " ".join(whole_characters(name).split()) if isinstance(name, str) else "", own(folder)
    if not 0 < len(name) <= MAX_NAME or SEPARATOR.strip() in name:
        raise InputError(f"Cannot name a theme {name!r:.40}. Give up to {MAX_NAME} characters, and no semicolon.")
    known = {key.casefold(): some.copy() for key, some in given.items()}
    for problem, present in (names(folder, read) if read else {}).items():
        known.setdefault(present.casefold(), []).append(problem)
    if not examples and name.casefold() not in map(str.casefold, given):
        if name.casefold() not in known:
            raise InputError(f"There is no theme {name!r} to drop. To add it, give a sentence as its example.")
        name, examples = HIDDEN, [name]
    examples = [" ".join(one.split()) for one in examples]
    if not all(any(map(str.isalnum, one)) for one in examples):
        raise InputError("An example has no word. Give a sentence, or the name of a theme.")
    taken = {one.casefold() for one in (name, *examples)}
    given = {key: some for key, some in given.items() if key.casefold() not in taken}
    if examples:
        found = [one for key in examples for one in known.get(key.casefold(), [key])] + known.get(name.casefold(), [])
        given = {key: [one for one in some if one not in found] for key, some in given.items()}
        given = {key: some for key, some in given.items() if some} | {name: list(dict.fromkeys(found))}
    if sum(map(len, given.values())) > MAX_EXAMPLES:
        raise InputError(f"Your themes would have more than {MAX_EXAMPLES:,} examples. A few for each are enough.")
    storage.write(folder, {OWN: storage.to_json(given)})
    return [one for one in examples if one.casefold() in known]


def _present(folder: Path, saved: Mapping[str, str]) -> dict[str, str]:
    """The `saved` names of problems, as the user has since changed them. So a new name or a merger holds at once."""
    users = own(folder)
    given = {one: name for name, some in users.items() for one in some}
    standing = {problem: name for problem, name in saved.items() if name == title(problem) or name in users}
    return {problem: name for problem in saved if (name := given.get(problem, standing.get(problem)))}
