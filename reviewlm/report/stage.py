"""A notebook's handle on the run: it checks the settings, shows results, and saves them at the end."""

import itertools
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from IPython import get_ipython

from reviewlm import recipes
from reviewlm.errors import InputError
from reviewlm.privacy.screen import Screen
from reviewlm.report import figures, findings
from reviewlm.report.cell_order import cell_order
from reviewlm.report.display import Display
from reviewlm.report.plan import LECTURE, SECTIONS, check_folder, in_effect, stage_name
from reviewlm.run import cache, formats, manifest, names, screening, storage
from reviewlm.run.reader import Run
from reviewlm.run.uploads import as_sources
from reviewlm.settings import LectureSettings, Settings, validate


class Stage(Display):
    """One notebook's part of a run. Earlier results stay in place until `finish`.

    All that it shows passes the `screen`, so no page holds a customer's personal details.
    """

    def __init__(self, notebook: str, parameters: Mapping[str, Any], *, after: str = "") -> None:
        """`parameters` holds the variables of the parameters cell; `globals()` will do.

        `after` names a notebook whose metrics this one needs.
        """
        section, is_training = SECTIONS[notebook], notebook == "03_training"
        self._variables, shell = parameters, get_ipython()
        self._given = {key: parameters[key] for key in [*section, "out", *["model"] * is_training]}
        self._model = self._given.get("model", "")
        if is_training:
            recipes.check_name(self._model)
        self.name = stage_name(notebook, self._model)
        self.folder = Path(parameters["out"]).expanduser()
        check_folder(self.folder, lecture=notebook == LECTURE)

        values = {key: self._given[key] for key in section}
        if notebook == "01_data_prep":
            values["data"] = as_sources(values["data"], self.folder, values["text_column"])
        self.settings: Any = validate(
            LectureSettings if notebook == LECTURE else Settings, values, formats.model_names(self.folder)
        )
        manifest.create(self.folder)
        if after and not manifest.has(self.folder, after):
            raise InputError(f"{self.folder} has no results of {after} yet. Run that notebook first.")
        self._built_on = manifest.earlier_results(self.folder, self.name)
        self.run = Run(self.folder, device=getattr(self.settings, "device", "auto"))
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
            if self.name not in ("01_data_prep", LECTURE) and manifest.has(self.folder, "01_data_prep"):
                self.protect(formats.read_corpus(self.folder), formats.read_originals(self.folder))
            else:
                self.protect(pd.DataFrame({"text": []}), [])
        return self._screen  # type: ignore[return-value]

    def protect(self, reviews: pd.DataFrame, written: Iterable[str]) -> None:
        """Tell the screen of reviews that the run has not saved, and how they were `written`."""
        settings = self.run.settings | self.settings.model_dump(exclude_unset=True)
        device, our_words = getattr(self.settings, "device", "auto"), findings.our_words(self.name.partition("-")[0])
        self._screen = screening.of_reviews(reviews, written, settings, device, our_words)

    def named(self, clusters: pd.DataFrame, reviews: pd.DataFrame) -> pd.DataFrame:
        """New clusters under the names that the user gave to them, or to the clusters that they succeed."""
        before = self.folder if manifest.has(self.folder, self.name) else self.folder / manifest.DISCARDED
        if left := names.carry_over(self.folder, before, clusters, reviews):
            notice = f"No new cluster is like the one that you named {' or '.join(map(repr, left))}."
            print(notice, "`reviewlm restore` brings back the old clusters, with their names.", file=sys.stderr)
        return names.with_given_names(self.folder, clusters)

    def models(self, kind: str = "") -> list[str]:
        """Those of the setting `models` that have been trained, perhaps of one `kind`. All must be trained alike."""
        trained = [name for name in self.run.models if name in self.settings.models]
        if not (trained := [name for name in trained if not kind or kind == formats.model_kind(self.folder, name)]):
            which = f"{', '.join(self.settings.models)} is trained{' and word-level' * (kind == 'words')}"
            raise InputError(f"None of {which} yet. Run 03_training first.")
        records = manifest.records(self.folder)
        used = {name: records[stage_name("03_training", name)].settings for name in self.run.models}
        for first, second in itertools.combinations(used, 2):
            for key in sorted(used[first].keys() & used[second].keys() - {"device"}):
                if used[first][key] != used[second][key]:
                    raise InputError(
                        f"{first} was trained with {key}={used[first][key]}, but {second} with {used[second][key]}. "
                        "Run 03_training again for one of them, or give each a folder of its own."
                    )
        return trained

    def finish(
        self, files: storage.Files | None = None, *, metrics: Mapping[str, Any] = {}, inputs: Mapping[str, str] = {}
    ) -> None:
        """Save the stage. If `files` or `metrics` differ from last time, the later stages' results are discarded."""
        record = manifest.Record(
            in_effect(self.settings.model_dump(exclude_unset=True), self._model), dict(metrics), dict(inputs)
        )
        if self._order:
            self._order.require(self._exhibits)
        with storage.locked(self.folder):
            skipped = "" if self._exhibits else "the cells above have not run since the stage began"
            if problem := self._changed() or skipped:
                raise InputError(f"Nothing is saved, because {problem}. Run this notebook from top to bottom.")
            handed_on = formats.as_saved_if_equal(self.folder, files or {})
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
        if manifest.earlier_results(self.folder, self.name) != self._built_on:
            return "an earlier notebook has saved new results meanwhile"
        return ""
