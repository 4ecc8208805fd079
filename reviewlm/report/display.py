"""What a notebook shows: sentences, tables and figures, all escaped and screened for personal details."""

import base64
import itertools
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from html import escape
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from IPython.display import display
from matplotlib.figure import Figure
from matplotlib.text import Text

from reviewlm.jobs.comparisons import ALPHA
from reviewlm.measures.novelty import BIGRAMS, SELF_BLEU_REVIEWS
from reviewlm.measures.reference import LABELS, STYLES
from reviewlm.privacy.concordance import WORD
from reviewlm.privacy.copies import COPIED_RUN
from reviewlm.privacy.nearness import LIMIT
from reviewlm.privacy.screen import Screen
from reviewlm.report import figures, findings, tables
from reviewlm.run import manifest, storage
from reviewlm.run.reader import Run

# The package's constants that sentences state.
_LIMITS = {
    "alpha": ALPHA,
    "copied": COPIED_RUN,
    "nearness_limit": LIMIT,
    "pairs": BIGRAMS,
    "compared_reviews": SELF_BLEU_REVIEWS,
}


class Display(ABC):
    """The half of `Stage` that shows results."""

    GREY = figures.GREY

    name: str
    folder: Path
    run: Run
    settings: Any

    @property
    @abstractmethod
    def screen(self) -> Screen: ...

    @abstractmethod
    def _keep(self, exhibit: storage.Files) -> None: ...

    @property
    def colours(self) -> dict[str, str]:
        """One for each model, by name, and a grey for `real`."""
        return figures.colours(self.run.models)

    def cluster_labels(self, clusters: pd.DataFrame, width: int = 32) -> list[str]:
        """Each cluster's id and name, short enough for an axis."""
        return [f"{row.cluster} {textwrap.shorten(row.name, width, placeholder='…')}" for row in clusters.itertuples()]

    def say(self, text: str, *, lead: str = "", quotes: Iterable[str] = ()) -> None:
        """Show a computed sentence, after a few words in bold if there is a `lead`, and above any `quotes`."""
        lead, text = self.screen.mask_words([lead, text])
        quoted = "".join(f"<blockquote>{escape(one)}</blockquote>" for one in self.screen.mask([*quotes], quoted=True))
        _show(_paragraph("result", lead, text) + quoted, f"{lead} {text}".strip())

    def text(self, part: str, **values: Any) -> str:
        """A `part` of this notebook's template in findings/, filled in from the run's `metrics` and these `values`."""
        saved = manifest.merged(self.folder, getattr(self.settings, "models", ()))  # whatever other models it holds
        return findings.write(self.name, part, saved | _LIMITS | {"show": self.say} | values)

    def findings(self, part: str = "findings", **values: Any) -> None:
        """Show the paragraphs that such a part says."""
        self.text(part, **values)

    def heading(self, title: str) -> None:
        """For a part of a page that only some data has."""
        _show(f"<h3>{escape(title)}</h3>", title)

    def caption(self, text: str) -> None:
        """For the DataFrame with which a cell ends."""
        _show(_paragraph("caption", *_split_caption("", "", text)), text)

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
        file = f"tables/{_file_name(number, name)}"
        self._keep({f"{file}.csv": tables.to_csv(table).encode(), f"{file}.tex": latex.encode()})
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
        file = f"figures/{_file_name(number, name)}"
        self._keep({f"{file}.png": png, f"{file}.pdf": pdf})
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

    def _mask_labels(self, figure: Figure) -> None:
        """The labels of ticks are made anew at each drawing, so theirs are set through the axis."""
        for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
            ticks = [label.get_text() for label in axis.get_ticklabels()]
            if (safe := self.screen.mask_words(ticks)) != ticks:
                axis.set_ticks(axis.get_ticklocs(), safe)
        labels = figure.findobj(Text)
        for label, text in zip(labels, self.screen.mask_words([one.get_text() for one in labels]), strict=True):
            label.set_text(text)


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
