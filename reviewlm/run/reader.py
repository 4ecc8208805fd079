"""A saved run, for use from Python."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np
import pandas as pd

from reviewlm.clusters.names import renamed
from reviewlm.errors import InputError, strings
from reviewlm.run import formats, manifest, storage
from reviewlm.settings import TorchSettings, validate
from reviewlm.text.cleaning import clean

if TYPE_CHECKING:
    from reviewlm.clusters.assignment import Clustering
    from reviewlm.clusters.placement import Placement
    from reviewlm.generation.generator import Generator


class Run:
    """The folder that `reviewlm report` or the notebooks wrote. Each part is read once, on first use."""

    def __init__(self, path: str | Path, *, device: str = "auto") -> None:
        self.path = Path(path).expanduser()
        manifest.check_readable(self.path)
        saved = manifest.merged(self.path)
        self.settings: dict[str, Any] = saved["settings"]
        self.metrics: dict[str, Any] = saved["metrics"]
        self._device = validate(TorchSettings, {"device": device}).device

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    @cached_property
    def reviews(self) -> pd.DataFrame:
        """A row per review: text (cleaned), original_text, split, cluster, and the other columns of the input."""
        return formats.read_reviews(self.path)

    @cached_property
    def clusters(self) -> pd.DataFrame:
        """A row per cluster: cluster, name, size, length, spread, keywords."""
        return formats.read_clusters(self.path)

    @property
    def models(self) -> list[str]:
        """The names of the trained models."""
        return formats.model_names(self.path)

    def generator(self, model: str | None = None, *, cleaned: bool = False) -> Generator:
        """A trained model; by default `steered`, or else the first of `models`.

        With `cleaned` it writes text in the form of `reviews`, which is what the measures read.
        """
        if not self.models:
            remedy = "Give a folder where 03_training or `reviewlm report` ran."
            if formats.model_names(self.path / manifest.DISCARDED):
                remedy = "Let `reviewlm report` finish, or bring back the discarded ones with `reviewlm restore`."
            raise InputError(f"{self.path} has no saved model. {remedy}")
        if model is not None and model not in self.models:
            raise InputError(f"{self.path} has no model {model!r}. Choose one of: {', '.join(self.models)}.")
        name = model or ("steered" if "steered" in self.models else self.models[0])
        return replace(
            formats.read_generator(self.path, name, self._device),
            spellings=None if cleaned else formats.read_spellings(self.path),
            real_texts=lambda: self.reviews["text"],
            judge=self._judge,
            unlearnt=() if cleaned else formats.read_unlearnt(self.path),
        )

    def rename(self, names: Mapping[int | str, str]) -> None:
        """Give clusters new names, by their ids or present names. They are saved with the run."""
        with storage.locked(self.path):
            new = renamed(formats.read_clusters(self.path)["name"], names)
            storage.write(self.path, formats.name_files(self.path, new))
        self.__dict__.pop("clusters", None)

    @overload
    def assign(self, texts: str | Iterable[str], *, details: Literal[False] = False) -> list[int]: ...
    @overload
    def assign(self, texts: str | Iterable[str], *, details: Literal[True]) -> pd.DataFrame: ...
    def assign(self, texts: str | Iterable[str], *, details: bool = False) -> list[int] | pd.DataFrame:
        """The cluster of each text, after cleaning it as the run's reviews were.

        With `details`, a row for each: text, cluster, cluster_name, similarity, and whether it is `unusual`.
        """
        cleaning, given = formats.read_cleaning(self.path), strings(texts, "a text to assign")
        cleaned = [clean(text, **cleaning) for text in given]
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

    @cached_property
    def _placement(self) -> Placement:
        from reviewlm.clusters.placement import Placement

        return Placement.of(self._clustering, self.reviews)

    def _judge(self, cleaned: list[str]) -> np.ndarray:
        """New vectors are not kept, so that memory stays flat however many texts are judged."""
        return self._clustering.decide(self._clustering.embedder.once(cleaned))

    @cached_property
    def _clustering(self) -> Clustering:
        return formats.read_clustering(self.path, self._device)


def runs_with_models(folder: Path) -> list[Path]:
    """`folder` if it is such a run, and those directly in it; the newest first."""
    runs = [path for path in (folder, *folder.glob("*/")) if formats.model_names(path)]
    runs = [path for path in runs if path == folder or path.name != manifest.DISCARDED]
    if not runs:
        raise InputError(f"{folder} has no run with a saved model. Run `make report` first, or give another folder.")
    return sorted(runs, key=lambda path: -path.stat().st_mtime)
