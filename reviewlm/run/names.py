"""The names that a user gave to clusters. They belong to no stage: each is kept under its cluster's fingerprint."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import TypeAdapter

from reviewlm.errors import InputError
from reviewlm.run import storage

GIVEN, CARRIED = "clusters/names.json", "clusters/carried.json"  # by the user; and from a cluster to its successor
CLUSTERS = "clusters/clusters.parquet"


def read(folder: Path, file: str = GIVEN) -> dict[str, str]:
    return read_given(folder / file, dict[str, str], "name the clusters")


def read_given(path: Path, form: type[dict[str, Any]], remedy: str) -> dict[str, Any]:
    try:
        return TypeAdapter(form).validate_json(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except ValueError:
        raise InputError(f"{path} is damaged. Delete it, and {remedy} again.") from None


def save(folder: Path, clusters: pd.DataFrame, names: Mapping[int, str], file: str = GIVEN) -> None:
    """The newest name of a cluster holds, whether it was given or carried."""
    fingerprints = _fingerprints(clusters)
    new = {fingerprints[cluster]: name for cluster, name in names.items()}
    carried = {key: name for key, name in read(folder, CARRIED).items() if key not in new}
    files = {CARRIED: carried} if (folder / CARRIED).exists() else {}
    storage.write(
        folder, {name: storage.to_json(one) for name, one in (files | {file: read(folder, file) | new}).items()}
    )


def with_given_names(folder: Path, clusters: pd.DataFrame) -> pd.DataFrame:
    given = read(folder) | read(folder, CARRIED)
    return clusters.assign(name=list(map(given.get, _fingerprints(clusters), clusters["name"])))


def own(folder: Path, run: Path) -> pd.Series:
    """By cluster, those of the folder's names that hold in `run`, which is the folder or a copy in it."""
    try:
        clusters = pd.read_parquet(run / CLUSTERS)
    except (OSError, ValueError):  # it has none, or they are about to be mended
        return pd.Series(dtype=str)
    return (names := with_given_names(folder, clusters)["name"])[names != clusters["name"]]


def carry_over(folder: Path, before: Path, clusters: pd.DataFrame, reviews: pd.DataFrame) -> list[str]:
    """Name new `clusters` as their forerunners in the run `before` were named. Gives the names that find none.

    Of the reviews that both runs have, a cluster and its forerunner each hold most of the other's.
    """
    given, named = own(folder, before), with_given_names(folder, clusters)["name"]
    if (given := given[~given.isin(named)]).empty:
        return []
    earlier = pd.read_parquet(before / "reviews.parquet", columns=["text", "cluster"]).drop_duplicates("text")
    both = earlier.merge(reviews[["text", "cluster"]].drop_duplicates("text"), on="text")
    shared = pd.crosstab(both["cluster_x"], both["cluster_y"])
    mutual = shared.gt(shared.sum(axis=1) / 2, axis=0) & shared.gt(shared.sum() / 2, axis=1)
    heirs = {new: given[old] for (old, new), is_heir in mutual.stack().items() if is_heir and old in given}
    save(folder, clusters, heirs, CARRIED)
    return [name for name in given if name not in heirs.values()]


def _fingerprints(clusters: pd.DataFrame) -> list[str]:
    return [f"{row.cluster} of {len(clusters)}, {row.size} reviews: {row.keywords}" for row in clusters.itertuples()]
