"""What the stages of a run have saved. Nothing here runs a pickle, or loads torch before a model is asked for."""

from __future__ import annotations

import io
import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import safetensors.numpy

from reviewlm.errors import InputError
from reviewlm.kept import NOWHERE, Kept
from reviewlm.lstm.recipe import BUILT_IN
from reviewlm.run import cache, manifest, names, themes
from reviewlm.run.stages import CLUSTERING, PREPARATION, SEGMENTS, SYNTHETIC, TRAINING, model_of
from reviewlm.settings import Settings, validate
from reviewlm.text.cleaning import clean
from reviewlm.text.original import as_written
from reviewlm.text.words import Words

if TYPE_CHECKING:
    from reviewlm.clusters.assignment import Clustering
    from reviewlm.writer.generator import Generator


def part(read: Callable[[Any], Any]) -> Any:
    """A property that is read on first use, and again once the folder has changed."""

    def get(run: Results) -> Any:
        if (version := run.version) != run._version:
            run._version, run._parts = version, {}
        if read not in run._parts:
            run._parts[read] = read(run)
        return run._parts[read]

    return property(get, doc=read.__doc__)


def model_names(folder: Path) -> list[str]:
    """Those that are trained: first the built-in ones in their order, then those of the user's own recipes."""
    saved = {model_of(path.stem) for path in folder.glob(f"stages/{TRAINING}-*.json")}
    return [name for name in BUILT_IN if name in saved] + sorted(saved - set(BUILT_IN))


class Results:
    """The reading half of `Run`. It follows its folder as that changes."""

    saves = False  # what it has computed, in the folder's cache. A stage's does.

    def __init__(self, path: str | Path, *, device: str = "auto") -> None:
        self.path = Path(path).expanduser()
        manifest.check_readable(self.path)
        self.device = validate(Settings, {"device": device}).device
        self._version: object = None
        self._parts: dict[object, Any] = {}

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    @property
    def version(self) -> object:
        """It changes when a stage is saved, the run is restored, or a cluster or a theme is named."""
        files = [self.path / name for name in ("settings.json", names.GIVEN, themes.OWN)]
        return tuple((file.stat().st_ino, file.stat().st_ctime_ns) for file in files if file.exists())

    @property
    def kept(self) -> Kept:
        return Kept(self.path / "cache/kept", self.saves)

    @part
    def settings(self) -> dict[str, Any]:
        return manifest.merged(self.path)["settings"]

    @part
    def metrics(self) -> dict[str, Any]:
        return manifest.merged(self.path)["metrics"]

    @part
    def corpus(self) -> pd.DataFrame:
        """The `reviews` before clustering."""
        return self._table("corpus/reviews.parquet")

    @property
    def originals(self) -> pd.Series:
        """Each review as it was written. A run of format 1 did not keep that, and gives the cleaned form."""
        return self.corpus[self._text.get("originals", "text")]

    @part
    def vocabulary(self) -> Words:
        return Words(tuple(self._text["vocabulary"]), self.cleaning["tokenizer"], self._text["spellings"])

    @property
    def cleaning(self) -> dict[str, Any]:
        """The settings tokenizer, sentences and max_words that the reviews went through."""
        return self._text["cleaning"]

    def clean(self, text: str, **changes: Any) -> str:
        """As the reviews were cleaned. With `sentences=0, max_words=None` it is not cut."""
        return clean(text, **self.cleaning | changes)

    def as_written(self, reviews: pd.DataFrame) -> list[str]:
        """These rows of `reviews` with their capitals and signs, as far as their cleaned text goes."""
        pairs = zip(self.originals[reviews.index], reviews["text"], strict=True)
        return [as_written(original, cleaned, self.vocabulary.spellings) for original, cleaned in pairs]

    @part
    def reviews(self) -> pd.DataFrame:
        """A row per review: text (cleaned), original_text, split, cluster, and the other columns of the input."""
        return self._table("reviews.parquet")

    @part
    def clusters(self) -> pd.DataFrame:
        """A row per cluster: cluster, name, size, length, spread, keywords."""
        return names.with_given_names(self.path, self._table(names.CLUSTERS))

    @part
    def complaints(self) -> pd.DataFrame:
        """A row per low rating that `segments` read: text (as written), rating, date, product, and its `themes`."""
        if themes.MODEL not in self._owners:
            cause = "Themes need ratings, 20 of them low. " * (SEGMENTS in manifest.records(self.path))
            raise InputError(f"{self.path} has no themes. {cause}Run `reviewlm segments --out {self.path}`.")
        return themes.complaints(self.path, self._file)

    @part
    def themes(self) -> pd.DataFrame:
        """A row per theme of complaint, the commonest first: name, reviews, share (of low ratings), members."""
        if SEGMENTS in (records := manifest.records(self.path)) and not records[SEGMENTS].metrics["segments"]["themes"]:
            return pd.DataFrame(columns=["name", "reviews", "share", "members"])
        return themes.counted(self.complaints, themes.names(self.path, self._file).values())

    @part
    def judge(self) -> Clustering:
        """It says which cluster a cleaned text is in."""
        from reviewlm.clusters.assignment import Clustering

        embedder = cache.embedder(self.path, device=self.device, save=self.saves, **cache.saved_embedder(self.path))
        return Clustering(embedder, **self._judge_weights)

    @property
    def models(self) -> list[str]:
        """The names of the trained models."""
        return model_names(self.path)

    def history(self, model: str) -> pd.DataFrame:
        """A row per epoch: its losses, and the measures of what the model wrote after it."""
        return self._table(f"models/{self._known(model)}/history.parquet")

    def samples(self, model: str) -> pd.DataFrame:
        """The reviews behind the model's Cluster Accuracy, each with the cluster that it was `assigned` to."""
        table = self._table(f"models/{self._known(model)}/samples.parquet")
        return table.assign(cluster_name=table["cluster"].map(self.clusters["name"]))

    def is_word_level(self, model: str) -> bool:
        return "backbone" not in json.loads(self._file(f"models/{self._known(model)}/model.json"))

    def writer(self) -> Generator:
        """The model of whole reviews behind the synthetic table."""
        if not (record := manifest.records(self.path).get(SYNTHETIC)):
            raise InputError(f"{self.path} has no synthetic table yet. Run `reviewlm synthetic --out {self.path}`.")
        return self._generator("fluent", "synthetic", sentences=0, max_words=record.settings["synthetic_words"])

    def _generator(self, name: str, folder: str, *, cleaned: bool = False, **cleaning: Any) -> Generator:
        from reviewlm.run.models import generator_from

        files = {Path(file).name: self._file(file) for file in self._owners if file.startswith(f"{folder}/")}
        parts = self.clusters["name"].tolist(), self.vocabulary, self.cleaning | cleaning, self.device, self.kept
        samples = self.kept if self.saves else NOWHERE  # only a stage asks for the same ones again
        return replace(generator_from(files, name, *parts), cleaned=cleaned, kept=samples)

    def _known(self, model: str) -> str:
        if model not in self.models:
            or_else = f" Or add it with `reviewlm studies --out {self.path}`." * (model == "steered")
            raise InputError(f"{self.path} has no model {model!r}. Choose one of: {', '.join(self.models)}.{or_else}")
        return model

    @part
    def _text(self) -> dict[str, Any]:
        return json.loads(self._file("corpus/text.json"))

    @property
    def _judge_weights(self) -> dict[str, Any]:
        return safetensors.numpy.load(self._file("clusters/centroids.safetensors"))

    @property
    def _owners(self) -> dict[str, str]:
        """The stage that saved each file."""
        return {file: stage for stage, record in manifest.records(self.path).items() for file in record.checksums}

    def _file(self, name: str) -> bytes:
        first = PREPARATION if name.startswith("corpus/") else CLUSTERING  # to run, if nothing has saved it
        return manifest.read(self.path, self._owners.get(name, first), name)

    def _table(self, name: str) -> pd.DataFrame:
        return pd.read_parquet(io.BytesIO(self._file(name)))
