"""A notebook's handle on the run: it checks the settings, shows results, and saves them at the end."""

import itertools
import sys
from collections.abc import Callable, Iterable, Mapping
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import pandas as pd
from IPython import get_ipython

from reviewlm.clusters.embedding import Embedder
from reviewlm.data import prepare, sst2
from reviewlm.data.prepare import Corpus
from reviewlm.errors import InputError
from reviewlm.lstm.recipe import check_name
from reviewlm.privacy.screen import Screen
from reviewlm.report import figures, findings, tables
from reviewlm.report.cell_order import cell_order
from reviewlm.report.display import Display
from reviewlm.report.notebooks import check_parameters
from reviewlm.run import cache, formats, manifest, names, screening, storage, themes
from reviewlm.run.reader import Run
from reviewlm.run.results import model_names
from reviewlm.run.stages import (
    CLUSTERING,
    LECTURE,
    PREPARATION,
    SEGMENTS,
    STAGES,
    SYNTHETIC,
    TRAINING,
    builds_on,
    model_of,
    spec_of,
)
from reviewlm.run.uploads import as_sources
from reviewlm.settings import validate

_FILES: dict[str, Callable[..., storage.Files]] = {
    PREPARATION: formats.corpus_files,
    CLUSTERING: formats.cluster_files,
    TRAINING: formats.model_files,
    SEGMENTS: lambda found, complaints: themes.files(found, complaints, tables.to_csv),
    SYNTHETIC: lambda writer, table: formats.synthetic_files(writer, tables.to_csv(table)),
}


class Stage(Display):
    """One notebook's part of a run. Earlier results stay in place until `finish`.

    All that it shows passes the `screen`, so no page holds a customer's personal details.
    """

    def __init__(self, notebook: str, parameters: Mapping[str, Any]) -> None:
        """`parameters` holds the variables of the parameters cell; `globals()` will do."""
        if not (row := STAGES.get(notebook)):
            raise InputError(f"There is no stage {notebook!r}. Give it a row in the table of reviewlm/run/stages.py.")
        check_parameters(row, parameters)
        self._variables, shell = parameters, get_ipython()
        self._given = {key: parameters[key] for key in [*row.settings(), "out", *["model"] * row.per_model]}
        if row.per_model:
            check_name(parameters["model"])
        self.name = row.stage(self._given.get("model", ""))
        self.folder = Path(parameters["out"]).expanduser()
        manifest.check_suits(self.folder, notebook)

        values = {key: self._given[key] for key in row.settings()}
        if notebook == PREPARATION:
            values["data"] = as_sources(values["data"], self.folder, values["text_column"])
        self.settings: Any = validate(row.schema, values, model_names(self.folder))
        # Reading a setting that the row does not name must fail, for the stage would not run again when that changes.
        for key in row.schema.model_fields.keys() - values.keys():
            del vars(self.settings)[key]
        manifest.create(self.folder)
        for earlier in row.after:
            if not STAGES[earlier].per_model and not manifest.has(self.folder, earlier):
                raise InputError(f"{self.folder} has no results of {earlier} yet. Run that notebook first.")
        self._built_on = manifest.built_on(self.folder, self.name)
        self.run = Run(self.folder, device=getattr(self.settings, "device", "auto"))
        self.run.saves = True
        self._exhibits: storage.Files = {}
        self._screen: Screen | None = None
        by_hand = shell and shell.user_ns is parameters and not storage.is_lent(self.folder)
        self._order = cell_order(shell) if by_hand else None
        if self._order:
            self._order.begin(notebook, self._changed)
        figures.use_theme()

    @property
    def screen(self) -> Screen:
        """It knows the run's reviews, or those that `protect` was given."""
        if self._screen is None:
            if builds_on(self.name, PREPARATION):
                self.protect(self.run.corpus, self.run.originals)
            else:
                self.protect(pd.DataFrame({"text": []}), [])
        return self._screen  # type: ignore[return-value]

    def protect(self, reviews: pd.DataFrame, written: Iterable[str]) -> None:
        """Tell the screen of reviews that the run has not saved, and how they were `written`."""
        settings, our_words = self.run.settings | vars(self.settings), findings.our_words(spec_of(self.name).notebook)
        self._screen = screening.of_reviews(reviews, written, settings, self.run.device, our_words)

    def read(self) -> Corpus:
        """The reviews that the settings name. The screen learns of them."""
        corpus = (sst2.lecture_corpus if self.name == LECTURE else prepare.load)(self.settings)
        self.protect(corpus.reviews, corpus.raw)
        return corpus

    def embedder(self) -> Embedder:
        """That of the settings, or else of the run's clusters. Its new vectors are kept in the run's cache."""
        if hasattr(self.settings, "embedder"):
            chosen = {"name": self.settings.embedder, "prefix": self.settings.embedder_prefix}
        else:
            chosen = cache.saved_embedder(self.folder)
        return cache.embedder(self.folder, device=self.run.device, save=True, **chosen)

    def named(self, clusters: pd.DataFrame, reviews: pd.DataFrame) -> pd.DataFrame:
        """New clusters under the names that the user gave to them, or to the clusters that they succeed."""
        before = self.folder if manifest.has(self.folder, self.name) else self.folder / manifest.DISCARDED
        if left := names.carry_over(self.folder, before, clusters, reviews):
            notice = f"No new cluster is like the one that you named {' or '.join(map(repr, left))}."
            print(notice, "`reviewlm restore` brings back the old clusters, with their names.", file=sys.stderr)
        return names.with_given_names(self.folder, clusters)

    def models(self, *, word_level: bool = False) -> list[str]:
        """Those of the setting `models` that have been trained. All must be trained alike."""
        asked = [name for name in self.settings.models if name not in spec_of(self.name).apart_from]
        compared = [name for name in self.run.models if name in asked]
        if not (trained := [name for name in compared if not word_level or self.run.is_word_level(name)]):
            which = f"{', '.join(asked or self.settings.models)} is trained{' and word-level' * word_level}"
            raise InputError(f"None of {which} yet. Run {TRAINING} first.")
        records = manifest.records(self.folder)
        used = {name: records[STAGES[TRAINING].stage(name)].settings for name in compared}
        for first, second in itertools.combinations(used, 2):
            for key in sorted(used[first].keys() & used[second].keys() - {"device"}):
                if used[first][key] != used[second][key]:
                    raise InputError(
                        f"{first} was trained with {key}={used[first][key]}, but {second} with {used[second][key]}. "
                        f"Run {TRAINING} again for one of them, or take one out of `models`."
                    )
        return trained

    def finish(self, *results: Any, metrics: Mapping[str, Any] = {}, inputs: Mapping[str, str] = {}) -> None:
        """Save the stage. If `results` or `metrics` differ from last time, the later stages' are discarded.

        `results` are a dict of the files to hand on, if any; or else the arguments of the stage's function in `_FILES`.
        """
        row = spec_of(self.name)
        files = _FILES[row.notebook](*results) if results[1:] else dict(*results)
        used = self.settings.model_dump(include=set(row.settings(model_of(self.name))))
        record = manifest.Record(used, dict(metrics), dict(inputs))
        for name, other in itertools.product(files, STAGES.values()):
            if other is not row and any(fnmatch(name, pattern) for pattern in other.writes.split()):
                raise InputError(f"Nothing is saved, because {name} belongs to {other.notebook}. Give another name.")
        if self._order:
            self._order.require(self._exhibits)
        if row.per_model and results:
            self.run.index_copies()
        with storage.locked(self.folder):
            skipped = "" if self._exhibits else "the cells above have not run since the stage began"
            if problem := self._changed() or skipped:
                raise InputError(f"Nothing is saved, because {problem}. Run this notebook from top to bottom.")
            handed_on = formats.as_saved_if_equal(self.folder, files)
            manifest.commit(self.folder, self.name, record, handed_on, self._exhibits)
            if not storage.is_lent(self.folder):  # a report needs them until it has the executed notebook
                cache.discard_epochs(self.folder, self.name)

    def _keep(self, exhibit: storage.Files) -> None:
        self._exhibits |= exhibit
        if self._order:
            self._order.note(exhibit)

    def _changed(self) -> str:
        """In JupyterLab, cells and notebooks can be run in any order."""
        for key, before in self._given.items():
            if (now := self._variables.get(key)) is not before and repr(now) != repr(before):
                return f"{key} has changed since the stage began"
        if manifest.built_on(self.folder, self.name) != self._built_on:
            return "an earlier notebook has saved new results meanwhile"
        return ""
