"""A saved run, for use from Python."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from reviewlm.clusters.names import renamed
from reviewlm.errors import InputError, strings
from reviewlm.lstm.recipe import BUILT_IN, Recipe
from reviewlm.run import manifest, storage, themes
from reviewlm.run.names import save as save_names
from reviewlm.run.results import Results, model_names, part
from reviewlm.run.stages import CLUSTERING, PREPARATION, STAGES, TRAINING
from reviewlm.settings import Settings, from_preset, validate
from reviewlm.text.notices import own_words

if TYPE_CHECKING:
    from reviewlm.clusters.placement import Placement
    from reviewlm.data.roles import Roles
    from reviewlm.jobs.synthesis import Synthesizer
    from reviewlm.privacy.screen import Screen
    from reviewlm.run.counting import Rows
    from reviewlm.run.fitting import Fitting
    from reviewlm.themes.model import Themes
    from reviewlm.writer.generator import Generator

BRIEF = 3  # words
MOST_READABLE = ("fluent", "steered")


class Run(Results):
    """The folder that `reviewlm report` or the notebooks wrote, as it is now."""

    @staticmethod
    def find(folder: str | Path) -> list[Path]:
        """The runs with a trained model: `folder` if it is one, and those directly in it; the newest first."""
        folder = Path(folder).expanduser()
        runs = [path for path in (folder, *folder.glob("*/")) if model_names(path)]
        if not (runs := [path for path in runs if path == folder or path.name not in manifest.copies(folder)]):
            raise InputError(f"{folder} has no run with a saved model. Run `make report` first, or give another.")
        return sorted(runs, key=lambda path: -path.stat().st_mtime)

    def generator(self, model: str | None = None, *, cleaned: bool = False, preset: str | None = None) -> Generator:
        """A trained model; by default the most readable: `fluent`, `steered`, or else the first of `models`.

        With `cleaned` it writes what the measures read: text in the form of `reviews`, copies and all.
        With a `preset`, such as "best", `fluent` takes that one's backbone and drafts.
        """
        if not self.models:
            remedy = "Give a folder where 03_training or `reviewlm report` ran."
            if model_names(self.path / manifest.DISCARDED):
                remedy = "Let `reviewlm report` finish, or bring back the discarded ones with `reviewlm restore`."
            raise InputError(f"{self.path} has no saved model. {remedy}")
        name = self._known(model or next(name for name in (*MOST_READABLE, *self.models) if name in self.models))
        built_on = manifest.records(self.path)[CLUSTERING].checksums

        def unchanged() -> Run:
            if getattr(manifest.records(self.path).get(CLUSTERING), "checksums", None) != built_on:
                raise InputError(f"{self.path} has other clusters than {name} learnt. Call generator() again.")
            return self

        # A run of format 1 may hold a value of a `condition` that no training review has.
        biases = self._judge_weights.get("classifier", np.zeros((0, 1)))[:, -1]
        generator = self._generator(name, f"models/{name}", cleaned=cleaned)
        return replace(
            generator if preset is None else generator.as_in(from_preset(preset, {})),
            screen=cache(lambda: unchanged()._screen),
            judge=lambda texts: unchanged()._assign(texts),
            unlearnt=() if cleaned else tuple(np.flatnonzero(np.isinf(biases)).tolist()),
        )

    def assign(self, texts: str | Iterable[str | None], *, details: bool = False) -> Any:
        """A list of each text's cluster, after cleaning it as the run's reviews were. One without a word has None.

        With `details`, a row for each: text, cluster, cluster_name, similarity, and whether it is `unusual`. If the run
        has themes: whether it sounds like a `complaint`, its `themes`, and whether it `fits_no_theme`.
        """
        given = strings(texts, "a text to assign", blank=pd.isna)
        if details:
            table = self.placed(pd.Series(given, dtype=str))
            return table.set_axis(texts.index) if isinstance(texts, pd.Series) else table
        cleaned = [self.clean(own_words(text)) for text in given]
        clusters = iter(self._assign(worded).tolist() if (worded := list(filter(None, cleaned))) else ())
        return [next(clusters) if text else None for text in cleaned]

    def placed(self, texts: pd.Series, low: pd.Series | None = None) -> pd.DataFrame:
        """The `details` of `assign`. Where `low` is known, 0 or 1, it says what is a complaint."""
        words = texts.map(own_words).astype(str)
        places = self._placement(words.map(self.clean).astype(str), self.clusters["name"])
        table = texts.to_frame("text").join(places)
        if not (model := self._theme_model):
            return table
        leaning, has_text = pd.Series(low, texts.index, float) - 0.5, table["cluster"].notna()
        leaning = leaning.fillna(model.sounds(words[leaning.isna()]))
        is_complaint, is_praise = (leaning > 0) & has_text, (leaning < 0) & has_text
        found = model.of(words.where(is_complaint, ""))
        return table.assign(
            unusual=table["unusual"] & ~(is_praise & (words.str.count(r"\w+") <= BRIEF)),  # far from any cluster
            complaint=is_complaint,
            themes=found.map(themes.SEPARATOR.join).astype(str),
            fits_no_theme=is_complaint & (found.map(len) == 0),
        )

    def find_themes(self, low: pd.Series, others: pd.Series, most: int, screen: Screen) -> Themes:
        """Up to the `most` themes of these `low` ratings, and the user's own. The `others` are no complaints."""
        from reviewlm.themes.search import find

        mask = partial(screen.mask, quoted=True)
        return find(low, others, self.judge.embedder, most, own=themes.own(self.path), mask=mask)

    def set_theme(self, name: str, examples: str | Iterable[str]) -> list[str]:
        """Add a theme by examples of it. An example that is a theme's name renames that, and several merge.

        With no example, the theme is dropped. New ones are counted by the next `segments`.
        Gives the examples that were names.
        """
        with storage.locked(self.path):
            saved = self._file if themes.MODEL in self._owners else None
            return themes.define(self.path, saved, name, strings(examples, "an example"))

    def synthesize(self, n: int, *, seed: int = 0, where: Mapping[str, object] = {}) -> pd.DataFrame:
        """`n` more rows like those of the run's synthetic.csv; with `where`, of these values, as in {"rating": 1}."""
        from reviewlm.run.synthetic import more_rows

        return pd.concat(more_rows(self, n, seed, where), ignore_index=True)

    def roles(self, settings: Any) -> Roles:
        """The columns of the rating, the date and the product: those that the settings name, or else the usual ones."""
        from reviewlm.data.roles import Roles

        return Roles.of(self.reviews, settings, self.settings["data"])

    def every_row(self, roles: Roles) -> Rows:
        """Those columns for every row of the run's files, of which its reviews may be a sample."""
        from reviewlm.run.counting import every_row

        return every_row(self, roles)

    def settings_of(self, models: list[str]) -> Settings:
        """The run's, as these models were trained with them."""
        saved = manifest.merged(self.path, models)["settings"]
        return validate(Settings, {key: saved[key] for key in saved.keys() & Settings.model_fields.keys() - {"models"}})

    def recipe(self, model: str, settings: Any = None, **own: Any) -> Recipe:
        """That of a built-in model, under the run's settings or these.

        Any other name is a model of your own: `narrow`, with the fields in `own` changed. A `cell` is a function.
        """
        from reviewlm.lstm.custom_cell import trace

        if model in BUILT_IN:
            return Recipe.of(model, settings or self.settings_of([model]))
        if "cell" in own:
            own["cell"] = trace(own["cell"])
        return replace(self.recipe("narrow", settings), **own)

    def fit(self, model: str, recipe: Recipe | None = None, settings: Any = None, *, stage: str = "python") -> Fitting:
        """A model that is ready to be trained, and is not saved. Its epochs are kept until `stage` finishes."""
        from reviewlm.run.fitting import fit

        return fit(self, model, recipe or self.recipe(model, settings), settings or self.settings_of([model]), stage)

    def fit_writer(self, settings: Any, columns: list[str]) -> Generator:
        """A trained `fluent` that writes whole reviews like the run's, for values of these `columns`."""
        from reviewlm.run.fitting import fit_writer

        return fit_writer(self, settings, columns)

    def synthesizer(self, writer: Generator, screen: Screen, roles: Roles) -> Synthesizer:
        """What makes a table of a writer's reviews, and holds it to the privacy test."""
        from reviewlm.run.synthetic import synthesizer

        return synthesizer(self, writer, screen, roles)

    def rename(self, names: Mapping[int | str, str]) -> None:
        """Give clusters new names, by their ids or present names. They are saved with the run."""
        with storage.locked(self.path):
            new = pd.Series(renamed(self.clusters["name"], names))
            save_names(self.path, self.clusters, new[new != self.clusters["name"]].to_dict())
        self._parts = {}

    def remove(self, model: str) -> None:
        """Discard a model, and the measures that rest on it. `restore` brings them back."""
        with storage.locked(self.path):
            manifest.discard(self.path, STAGES[TRAINING].stage(self._known(model)))

    def restore(self, copy: str = manifest.DISCARDED) -> None:
        """Swap the run's results with those that it has discarded; by default, the latest."""
        manifest.restore(self.path, copy)

    def index_copies(self) -> None:
        """In a stage: keep what the screen needs to find a copy, so that `generate` starts sooner."""
        self._screen.copies(["."])

    @part
    def _screen(self) -> Screen:
        from reviewlm.run import screening

        corpus, code = manifest.records(self.path)[PREPARATION].checksums, "privacy/* text/* run/screening"
        kept = partial(self.kept, corpus, code, name="copies")
        return screening.of_reviews(self.corpus, self.originals, self.settings, self.device, kept=kept)

    @part
    def _placement(self) -> Placement:
        from reviewlm.clusters.placement import Placement

        return Placement.of(self.judge, self.reviews)

    @part
    def _theme_model(self) -> Themes | None:
        return themes.model(self.path, self._file, self.judge.embedder.once) if themes.MODEL in self._owners else None

    def _assign(self, cleaned: list[str]) -> np.ndarray:
        """New vectors are not kept, so that memory stays flat however many texts are judged."""
        return self.judge.decide(self.judge.embedder.once(cleaned))
