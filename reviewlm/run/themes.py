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
from pydantic import TypeAdapter

from reviewlm.clusters.names import MAX_NAME
from reviewlm.errors import InputError, whole_characters
from reviewlm.run import storage

if TYPE_CHECKING:
    from reviewlm.themes.model import Embed, Themes

OWN, MODEL, CENTRES = "themes/own.json", "themes/model.json", "themes/centres.safetensors"
COMPLAINTS, AS_CSV = "themes/complaints.parquet", "themes/complaints.csv"
SEPARATOR = "; "  # between a review's themes in one cell
MAX_EXAMPLES = 1_000  # of all the user's themes together

Read = Callable[[str], bytes]


def files(themes: Themes, complaints: pd.DataFrame, to_csv: Callable[[pd.DataFrame], str]) -> storage.Files:
    """The `complaints` have what was `written`, a rating, date and product, and a list of `themes`."""
    table = complaints[["written", "rating", "date", "product", "themes"]].rename(columns={"written": "text"})
    described = {key: getattr(themes, key) for key in ("names", "typical", "products", "weights", "own")}
    return {
        MODEL: storage.to_json(described),
        CENTRES: safetensors.numpy.save({"centres": np.ascontiguousarray(themes.centres, np.float32)}),
        COMPLAINTS: table.to_parquet(index=False),
        AS_CSV: to_csv(table.assign(themes=table["themes"].map(SEPARATOR.join))).encode(),
    }


def own(folder: Path) -> dict[str, list[str]]:
    """By name, the examples of each of the user's themes."""
    try:
        return TypeAdapter(dict[str, list[str]]).validate_json((folder / OWN).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except ValueError:
        raise InputError(f"{folder / OWN} is damaged. Delete it, and give your themes again.") from None


def model(folder: Path, read: Read, embed: Embed) -> Themes:
    from reviewlm.themes.model import Themes

    saved, names = json.loads(read(MODEL)), _renamed(folder, read)
    saved["names"] = [names[name] for name in saved["names"]]
    return Themes(embed, centres=safetensors.numpy.load(read(CENTRES))["centres"], **saved)


def complaints(folder: Path, read: Read) -> pd.DataFrame:
    table, names = pd.read_parquet(io.BytesIO(read(COMPLAINTS))), _renamed(folder, read)
    return table.assign(themes=table["themes"].map(lambda some: list(dict.fromkeys(map(names.get, some)))))


def counted(table: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """A row for each of these themes of the `complaints`, the commonest first."""
    members = table.explode("themes").groupby("themes")["text"].agg(list).to_dict()
    rows = [(name, len(some := members.get(name, [])), len(some) / len(table), some) for name in dict.fromkeys(names)]
    found = pd.DataFrame(rows, columns=["name", "reviews", "share", "members"])
    return found.sort_values("reviews", ascending=False, kind="stable", ignore_index=True)


def names(folder: Path, read: Read) -> list[str]:
    return list(_renamed(folder, read).values())


def define(folder: Path, read: Read | None, name: str, examples: Sequence[str]) -> None:
    """An example that is the name of a theme stands for that theme. With no examples, the user's theme is dropped."""
    name, given = " ".join(whole_characters(name).split()) if isinstance(name, str) else "", own(folder)
    if not 0 < len(name) <= MAX_NAME or SEPARATOR.strip() in name:
        raise InputError(f"Cannot name a theme {name!r:.40}. Give up to {MAX_NAME} characters, and no semicolon.")
    if not examples and name.casefold() not in map(str.casefold, given):
        raise InputError(f"You have no theme {name!r} to drop. To add it, give a sentence as its example.")
    known = {key.casefold(): some.copy() for key, some in given.items()}
    if read:
        saved, present = json.loads(read(MODEL)), _renamed(folder, read)
        for old, typical in zip(saved["names"], saved["typical"], strict=True):
            known.setdefault(present[old].casefold(), []).append(typical)
    examples = [" ".join(one.split()) for one in examples]
    if not all(any(map(str.isalnum, one)) for one in examples):
        raise InputError("An example has no word. Give a sentence, or the name of a theme.")
    taken = {one.casefold() for one in (name, *examples)}
    given = {key: some for key, some in given.items() if key.casefold() not in taken}
    if examples:
        found = [one for key in examples for one in known.get(key.casefold(), [key])] + known.get(name.casefold(), [])
        given[name] = list(dict.fromkeys(found))
    if sum(map(len, given.values())) > MAX_EXAMPLES:
        raise InputError(f"Your themes would have more than {MAX_EXAMPLES:,} examples. A few for each are enough.")
    storage.write(folder, {OWN: storage.to_json(given)})


def _renamed(folder: Path, read: Read) -> Mapping[str, str]:
    """For each saved name, the present one. So a new name or a merger holds at once."""
    saved, given = json.loads(read(MODEL)), {one: name for name, some in own(folder).items() for one in some}
    firsts = {name: saved["typical"][saved["names"].index(name)] for name in saved["names"]}
    return {name: given.get(typical, name) for name, typical in firsts.items()}
