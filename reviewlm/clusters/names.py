"""Clusters by id or by name."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import regex

from reviewlm.errors import InputError, whole_characters
from reviewlm.text.plurals import forms

MAX_NAME = 200  # characters in a name that the user gives

Cluster = int | str


def find(cluster: Cluster | Sequence[Cluster], names: Sequence[str], unlearnt: Sequence[int] = ()) -> list[int]:
    """The ids of an id, a name, a word that one name alone has, a list of them, or "all" but the `unlearnt`."""
    holders: dict[str, list[int]] = {}
    for i, name in enumerate(names):
        for word in set[str]().union(*map(forms, regex.findall(r"\p{L}[\w-]+", name.casefold()))):
            holders.setdefault(word, []).append(i)
    known = {word: ids for word, ids in holders.items() if len(ids) == 1}
    known |= {name.casefold(): [i] for i, name in enumerate(names)}
    known |= {str(i): [i] for i in range(len(names))} | {"all": [i for i in range(len(names)) if i not in unlearnt]}
    ids = []
    for one in np.atleast_1d(np.array(cluster, dtype=object)):
        if (key := " ".join(str(one).split()).casefold()) not in known:
            if key in holders:
                which = "; ".join(f"{i}: {names[i]}" for i in holders[key][:5])
                raise InputError(f"Several clusters have {one!r} in their names ({which}). Give an id or a whole name.")
            near = next((name for name in names if key in name.casefold()), names[0])
            raise InputError(
                f"There is no cluster {one!r}. Give an id from 0 to {len(names) - 1}, a name such as {near!r}, or all."
            )
        ids += known[key]
    if asked := [names[i] for i in ids if i in unlearnt]:
        raise InputError(f"No training review is in the cluster {asked[0]!r}, so no model knows it. Ask for another.")
    if not ids:
        raise InputError("The list of clusters is empty. Give an id, a name, a list of them, or all.")
    return ids


def renamed(present: Iterable[str], changes: Mapping[Cluster, str]) -> list[str]:
    """All the names after `changes`. Each must still pick out one cluster."""
    if not isinstance(changes, Mapping):
        raise InputError("Give the new names as a dict, such as {3: 'battery life'}.")
    before = list(present)
    names = before.copy()
    for cluster, given in changes.items():
        name = " ".join(whole_characters(given).split()) if isinstance(given, str) else ""
        if not 0 < len(name) <= MAX_NAME or name.isdigit() or name.casefold() == "all":
            raise InputError(
                f"Cannot name a cluster {given!r:.40}. Give up to {MAX_NAME} characters, and not a number or all."
            )
        for i in find(cluster, before):
            names[i] = name
    folded = [name.casefold() for name in names]
    if twice := [name for name in names if folded.count(name.casefold()) > 1]:
        raise InputError(f"Two clusters would be named {twice[0]!r}. Give each a name of its own.")
    return names
