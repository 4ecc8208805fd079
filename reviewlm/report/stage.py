"""A notebook's handle on the run: it checks the settings, shows results, and saves them at the end."""

import base64
import itertools
import sys
from collections.abc import Iterable, Mapping
from html import escape
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from IPython import get_ipython
from IPython.display import display
from matplotlib.figure import Figure
from matplotlib.text import Text

from reviewlm import models
from reviewlm.errors import InputError
from reviewlm.evaluation.measures import LABELS, STYLES
from reviewlm.privacy.concordance import WORD
from reviewlm.privacy.screen import Screen
from reviewlm.report import figures, findings, tables
from reviewlm.report.cell_order import cell_order
from reviewlm.report.plan import LECTURE, SECTIONS, check_folder, in_effect, notebook_defaults, stage_name
from reviewlm.run import cache, formats, manifest, names, screening, storage
from reviewlm.run.reader import Run
from reviewlm.run.uploads import as_sources
from reviewlm.settings import LATER_SETTINGS, validate


class Stage:
    """One notebook's part of a run. Earlier results stay in place until `finish`.

    All that it shows passes the `screen`, so no page holds a customer's personal details.
    """

    on_defaults = False  # copies of released notebooks assert their bounds under this; ours are tests

    def __init__(self, notebook: str, parameters: Mapping[str, Any], *, after: str = "") -> None:
        """`parameters` holds the variables of the parameters cell; `globals()` will do.

        `after` names a notebook whose metrics this one needs.
        """
        section, is_training = SECTIONS[notebook], notebook == "03_training"
        self._variables, shell = parameters, get_ipython()
        # A copy of an earlier notebook lacks the settings that came later, and takes their defaults.
        keys = [key for key in section.model_fields if key in parameters or key not in LATER_SETTINGS]
        self._given = {key: parameters[key] for key in [*keys, "out", *["model"] * is_training]}
        self._model = self._given.get("model", "")
        if is_training:
            models.check_name(self._model)
        if self._model == "fluent" and "backbone" not in parameters:
            raise InputError(f"This notebook is older than {self._model}. Let `reviewlm init` copy a new one.")
        self.name = stage_name(notebook, self._model)
        self.folder = Path(parameters["out"]).expanduser()
        check_folder(self.folder, lecture=notebook == LECTURE)

        values = {key: self._given.get(key, getattr(notebook_defaults(notebook), key)) for key in section.model_fields}
        if notebook == "01_data_prep":
            values["data"] = as_sources(values["data"], self.folder, values["text_column"])
        self.settings: Any = validate(section, values, formats.model_names(self.folder))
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
        settings = self.run.settings | self.settings.model_dump()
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

    def say(self, text: str, *, lead: str = "", quotes: Iterable[str] = ()) -> None:
        """Show a computed sentence, after a few words in bold if there is a `lead`, and above any `quotes`."""
        lead, text = self.screen.mask_words([lead, text])
        quoted = "".join(f"<blockquote>{escape(one)}</blockquote>" for one in self.screen.mask([*quotes], quoted=True))
        _show(_paragraph("result", lead, text) + quoted, f"{lead} {text}".strip())

    def text(self, part: str, **values: Any) -> str:
        """A `part` of this notebook's template in findings/, filled in from the run's `metrics` and these `values`."""
        return findings.write(self.name, part, manifest.merged(self.folder) | {"show": self.say} | values)

    def findings(self, part: str = "findings", **values: Any) -> None:
        """Show the paragraphs that such a part says."""
        self.text(part, **values)

    def heading(self, title: str) -> None:
        """For a part of a page that only some data has."""
        _show(f"<h3>{escape(title)}</h3>", title)

    def table(
        self,
        table: pd.DataFrame,
        name: str,
        caption: str,
        *,
        number: str = "",
        styles: Mapping[str, str] = {},
        rows: int | None = None,
    ) -> None:
        """Show a table, and keep it as CSV and LaTeX. `number` is the chapter's, `styles` are formats by column.

        An index that has a name is a column too. With `rows`, only the first so many are shown.
        """
        table = table.reset_index(drop=not any(table.index.names))
        cells = list({cell for cell in table.to_numpy(object).flat if isinstance(cell, str)})
        changed = {cell: safe for cell, safe in zip(cells, self.screen.mask(cells), strict=True) if safe != cell}
        table = table.replace(changed).set_axis(self.screen.mask_words(list(table)), axis="columns")
        lead, rest = _split_caption("Table", number, *self.screen.mask_words([caption]))
        latex = tables.to_latex(table, styles, f"{lead} {rest}")
        self._keep(formats.table_files(_file_name(number, name), tables.to_csv(table), latex))
        if rows != 0:
            _show(tables.to_html(table[:rows], styles, _paragraph("caption", lead, rest)), f"[table: {name}]")

    def scores(self, table: pd.DataFrame, name: str, caption: str, *, styles: Mapping[str, str] = {}) -> None:
        """A table in which the columns that are measures get their labels and formats."""
        self.table(table.rename(columns=LABELS), name, caption, styles={**STYLES, **styles})

    def figure(self, figure: Figure, name: str, caption: str, *, number: str = "") -> None:
        """Show a figure, and keep it as PNG and PDF."""
        self._mask_labels(figure)
        png, pdf = figures.render(figure)
        plt.close(figure)
        self._keep(formats.figure_files(_file_name(number, name), png, pdf))
        lead, rest = _split_caption("Figure", number, *self.screen.mask_words([caption]))
        image = {"image/png": base64.b64encode(png).decode(), "text/plain": lead}
        display(image, raw=True, metadata={"image/png": {"width": figures.shown_width(png)}})
        _show(_paragraph("caption", lead, rest), f"[figure: {name}]")

    def shade(self, texts: Mapping[str, Iterable[tuple[str, float]]], caption: str, *, darkest: float) -> None:
        """Show texts by their labels, with each word as dark as its number."""

        def span(word: str, value: float) -> str:
            colour = f"rgba(222,143,5,{0.85 * min(value / darkest, 1):.2f})"
            return f'<span title="{value:.1f}" style="background-color:{colour};padding:1px 2px">{escape(word)}</span>'

        def safe(words: Iterable[tuple[str, float]]) -> Iterable[tuple[str, float]]:
            pairs = list(words)
            text = " ".join(word for word, _ in pairs)
            hidden = set(WORD.findall(text)) - set(WORD.findall(self.screen.mask([text])[0]))
            return [("[…]" if hidden & set(WORD.findall(word)) else word, value) for word, value in pairs]

        labels = self.screen.mask_words(list(texts))
        lines = zip(labels, (" ".join(itertools.starmap(span, safe(words))) for words in texts.values()), strict=True)
        shaded = "".join(f"<p><em>{escape(label)}:</em> {words}</p>" for label, words in lines)
        _show(shaded + _paragraph("caption", *_split_caption("", "", caption)), "[shaded text]")

    def finish(
        self, files: storage.Files | None = None, *, metrics: Mapping[str, Any] = {}, inputs: Mapping[str, str] = {}
    ) -> None:
        """Save the stage. If `files` or `metrics` differ from last time, the later stages' results are discarded."""
        record = manifest.Record(in_effect(self.settings.model_dump(), self._model), dict(metrics), dict(inputs))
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

    def _mask_labels(self, figure: Figure) -> None:
        """The labels of ticks are made anew at each drawing, so theirs are set through the axis."""
        for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
            ticks = [label.get_text() for label in axis.get_ticklabels()]
            if (safe := self.screen.mask_words(ticks)) != ticks:
                axis.set_ticks(axis.get_ticklocs(), safe)
        labels = figure.findobj(Text)
        for label, text in zip(labels, self.screen.mask_words([one.get_text() for one in labels]), strict=True):
            label.set_text(text)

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


def _split_caption(kind: str, number: str, caption: str) -> tuple[str, str]:
    """A caption's first sentence is its title."""
    title, _, rest = caption.partition(". ")
    return (f"{kind} {number}: " if number else "") + title.removesuffix(".") + ".", rest


def _file_name(number: str, name: str) -> str:
    return f"{number.replace('.', '-')}-{name}" if number else name


def _paragraph(role: str, lead: str, text: str) -> str:
    return f'<p class="{role}">{f"<strong>{escape(lead)}</strong> " if lead else ""}{escape(text)}</p>'


def _show(html: str, plain: str) -> None:
    # The classes stop JupyterLab from typesetting the text between two dollar signs.
    wrapped = f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'
    display({"text/html": wrapped, "text/plain": plain}, raw=True)
