"""A saved run, for use from Python."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np
import pandas as pd

from reviewlm.clusters.names import renamed
from reviewlm.errors import InputError, strings
from reviewlm.run import formats, manifest, storage
from reviewlm.run.names import GIVEN
from reviewlm.run.names import save as save_names
from reviewlm.settings import Settings, validate
from reviewlm.text.cleaning import clean
from reviewlm.text.notices import own_words

if TYPE_CHECKING:
    from reviewlm.clusters.assignment import Clustering
    from reviewlm.clusters.placement import Placement
    from reviewlm.privacy.screen import Screen
    from reviewlm.writer.generator import Generator

MOST_READABLE = ("fluent", "steered")


def _part(read: Callable[[Run], Any]) -> Any:
    """A property that is read on first use, and again once the folder has changed."""

    def get(run: Run) -> Any:
        files = (run.path / name for name in ("settings.json", GIVEN))
        if (stamp := [(file.stat().st_ino, file.stat().st_mtime_ns) for file in files if file.exists()]) != run._stamp:
            run._stamp, run._parts = stamp, {}
        if read not in run._parts:
            run._parts[read] = read(run)
        return run._parts[read]

    return property(get, doc=read.__doc__)


class Run:
    """The folder that `reviewlm report` or the notebooks wrote, as it is now."""

    def __init__(self, path: str | Path, *, device: str = "auto") -> None:
        self.path = Path(path).expanduser()
        manifest.check_readable(self.path)
        self._device = validate(Settings, {"device": device}).device
        self._stamp: list[tuple[int, int]] = []
        self._parts: dict[object, Any] = {}

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    @_part
    def settings(self) -> dict[str, Any]:
        return manifest.merged(self.path)["settings"]

    @_part
    def metrics(self) -> dict[str, Any]:
        return manifest.merged(self.path)["metrics"]

    @_part
    def reviews(self) -> pd.DataFrame:
        """A row per review: text (cleaned), original_text, split, cluster, and the other columns of the input."""
        return formats.read_reviews(self.path)

    @_part
    def clusters(self) -> pd.DataFrame:
        """A row per cluster: cluster, name, size, length, spread, keywords."""
        return formats.read_clusters(self.path)

    @property
    def models(self) -> list[str]:
        """The names of the trained models."""
        return formats.model_names(self.path)

    def generator(self, model: str | None = None, *, cleaned: bool = False) -> Generator:
        """A trained model; by default the most readable: `fluent`, `steered`, or else the first of `models`.

        With `cleaned` it writes what the measures read: text in the form of `reviews`, copies and all.
        """
        if not self.models:
            remedy = "Give a folder where 03_training or `reviewlm report` ran."
            if formats.model_names(self.path / manifest.DISCARDED):
                remedy = "Let `reviewlm report` finish, or bring back the discarded ones with `reviewlm restore`."
            raise InputError(f"{self.path} has no saved model. {remedy}")
        if model is not None and model not in self.models:
            raise InputError(f"{self.path} has no model {model!r}. Choose one of: {', '.join(self.models)}.")
        name = model or next(name for name in (*MOST_READABLE, *self.models) if name in self.models)
        built_on = manifest.records(self.path)["02_clustering"].checksums

        def unchanged() -> Run:
            if getattr(manifest.records(self.path).get("02_clustering"), "checksums", None) != built_on:
                raise InputError(f"{self.path} has other clusters than {name} learnt. Call generator() again.")
            return self

        return replace(
            formats.read_generator(self.path, name, self._device),
            spellings=None if cleaned else formats.read_spellings(self.path),
            screen=cache(lambda: unchanged()._screen),
            screened=not cleaned,
            judge=lambda texts: unchanged()._judge(texts),
            unlearnt=() if cleaned else formats.read_unlearnt(self.path),
        )

    def rename(self, names: Mapping[int | str, str]) -> None:
        """Give clusters new names, by their ids or present names. They are saved with the run."""
        with storage.locked(self.path):
            clusters = formats.read_clusters(self.path)
            new = pd.Series(renamed(clusters["name"], names))
            save_names(self.path, clusters, new[new != clusters["name"]].to_dict())
        self._parts = {}

    @overload
    def assign(self, texts: str | Iterable[str], *, details: Literal[False] = False) -> list[int]: ...
    @overload
    def assign(self, texts: str | Iterable[str], *, details: Literal[True]) -> pd.DataFrame: ...
    def assign(self, texts: str | Iterable[str], *, details: bool = False) -> list[int] | pd.DataFrame:
        """The cluster of each text, after cleaning it as the run's reviews were.

        With `details`, a row for each: text, cluster, cluster_name, similarity, and whether it is `unusual`.
        """
        cleaning, given = formats.read_cleaning(self.path), strings(texts, "a text to assign")
        # A shop's placeholder has no cluster, which only the details can show.
        cleaned = [clean(own_words(text) or text * (not details), **cleaning) for text in given]
        if details:
            places = self._placement(pd.Series(cleaned, dtype=str), self.clusters["name"])
            index = texts.index if isinstance(texts, pd.Series) else places.index
            return pd.DataFrame({"text": given}).join(places).set_axis(index)
        if "" in cleaned:
            raise InputError(f"There is no word in the text at position {cleaned.index('')}. Leave it out.")
        return self._judge(cleaned).tolist() if cleaned else []

    def synthesize(self, n: int, *, seed: int = 0) -> pd.DataFrame:
        """`n` more rows like those of the run's synthetic.csv."""
        from reviewlm.run.synthetic import more_rows

        return pd.concat(more_rows(self, n, seed, self._device), ignore_index=True)

    @_part
    def _screen(self) -> Screen:
        from reviewlm.run import screening

        return screening.of_run(self.path, self.settings, self._device)

    @_part
    def _placement(self) -> Placement:
        from reviewlm.clusters.placement import Placement

        return Placement.of(self._clustering, self.reviews)

    def _judge(self, cleaned: list[str]) -> np.ndarray:
        """New vectors are not kept, so that memory stays flat however many texts are judged."""
        return self._clustering.decide(self._clustering.embedder.once(cleaned))

    @_part
    def _clustering(self) -> Clustering:
        return formats.read_clustering(self.path, self._device)


def runs_with_models(folder: Path) -> list[Path]:
    """`folder` if it is such a run, and those directly in it; the newest first."""
    runs = [path for path in (folder, *folder.glob("*/")) if formats.model_names(path)]
    runs = [path for path in runs if path == folder or path.name not in manifest.copies(folder)]
    if not runs:
        raise InputError(f"{folder} has no run with a saved model. Run `make report` first, or give another folder.")
    return sorted(runs, key=lambda path: -path.stat().st_mtime)
