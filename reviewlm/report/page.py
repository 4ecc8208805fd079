"""report.html: the executed notebooks as one page that loads nothing and runs no script.

Cell tags shape it. The outputs of `finding` cells, then of `headline` cells, are repeated at the top. A `lab-only`
cell is left out. Of a notebook that ran once per model, `per-model` cells stand once for each, the others once.
Each notebook is folded, and in it all code but that of an `algorithm` cell. The page of a job has the outputs alone.

nbconvert leaves equations to a script, and takes over twice as long, which a report would pay after every stage.
"""

import html
import itertools
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any

import jinja2
import latex2mathml.converter
import nbformat
import pygments
import regex
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt
from markupsafe import Markup
from mdit_py_plugins.dollarmath import dollarmath_plugin
from nbformat import NotebookNode
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from reviewlm.errors import InputError
from reviewlm.report import findings
from reviewlm.run import manifest
from reviewlm.run.stages import spec_of


def build(folder: Path, stages: Sequence[str], coming: Sequence[str] = ()) -> str:
    """The page for the finished `stages` of the run in `folder`. It names those that are still `coming`."""
    copies: dict[str, list[NotebookNode]] = {}
    for stage in stages:
        copies.setdefault(stage.partition("-")[0], []).append(executed(folder, stage))
    chapters = [_fold(_cells(notebooks)) for notebooks in copies.values()]

    for cell in itertools.chain(*chapters):
        if cell.cell_type == "markdown":
            title, _, rest = cell.source.partition("\n") if cell.source.startswith("# ") else ("", "", cell.source)
            cell["title"], cell["html"] = _prose(title), _prose(rest)
    repeated = [cell for cell in itertools.chain(*chapters) if _tags(cell) & {"finding", "headline"}]

    options: dict[str, Any] = {"trim_blocks": True, "lstrip_blocks": True, "undefined": jinja2.StrictUndefined}
    environment = jinja2.Environment(loader=jinja2.PackageLoader("reviewlm.report"), autoescape=True, **options)
    environment.filters |= {"python": _highlight, "duration": duration, "labelled": _labelled}
    records, saved = manifest.records(folder), manifest.merged(folder)
    return environment.get_template(f"{spec_of(stages[0]).command}.html").render(
        chapters=chapters,
        coming=[_subject(stage) for stage in coming],
        findings=sorted(repeated, key=lambda cell: "headline" in _tags(cell)),
        summary=saved | {"format_version": manifest.FORMAT_VERSION},
        metrics=saved["metrics"],
        write=lambda part: findings.write("report", part, saved),
        timings={stage: records[stage].seconds for stage in stages},
        code_style=Markup(HtmlFormatter(style="friendly").get_style_defs(".code")),
        today=date.today(),
    )


def executed(folder: Path, stage: str) -> NotebookNode:
    try:
        return nbformat.read(path := folder / manifest.notebook_name(stage), as_version=4)
    except (ValueError, nbformat.ValidationError):
        raise InputError(f"{path} is damaged. Delete it, and `reviewlm report` runs that stage again.") from None


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def _subject(stage: str) -> str:
    """03_training-wide is about "training wide"."""
    return stage[3:].replace("_", " ").replace("-", " ", 1)


def _cells(copies: list[NotebookNode]) -> list[NotebookNode]:
    """The first copy's cells, with each run of `per-model` cells followed by the same run of every other copy."""
    cells: list[NotebookNode] = []
    side_by_side = zip(*(notebook.cells for notebook in copies), strict=True)
    for repeated, run in itertools.groupby(side_by_side, key=lambda same: "per-model" in _tags(same[0])):
        by_copy = list(zip(*run, strict=True))
        cells += itertools.chain(*by_copy) if repeated else by_copy[0]
    return [cell for cell in cells if not _tags(cell) & {"lab-only", "parameters", "injected-parameters"}]


def _fold(cells: list[NotebookNode]) -> list[NotebookNode]:
    """Join code that shows nothing to the code after it, so that each result has one fold above it."""
    folded: list[NotebookNode] = []
    for cell in cells:
        hidden = [one.cell_type == "code" and "algorithm" not in _tags(one) for one in (*folded[-1:], cell)]
        if hidden == [True, True] and not folded[-1].outputs:
            cell.source = f"{folded.pop().source}\n\n{cell.source}"
        folded.append(cell)
    return folded


def _tags(cell: NotebookNode) -> set[str]:
    return set(cell.metadata.get("tags", []))


def _prose(source: str) -> Markup:
    """Markdown as HTML, a level down from the page's title."""
    markdown = MarkdownIt("commonmark", {"html": False}).enable("table").use(dollarmath_plugin, renderer=_mathml)
    tokens = markdown.parse(source)
    for token in tokens:
        if token.type in ("heading_open", "heading_close"):
            token.tag = f"h{int(token.tag[1]) + 1}"
    return Markup(markdown.renderer.render(tokens, markdown.options, {}))


def _mathml(latex: str, options: dict[str, Any]) -> str:
    formula, *tag = regex.split(r"\\tag\{([^}]*)\}", latex)
    mathml = latex2mathml.converter.convert(formula.strip(), display="block" if options["display_mode"] else "inline")
    number = f'<span class="tag">({html.escape(tag[0])})</span>' if tag else ""
    return f'<span class="formula">{mathml}</span>{number}' if options["display_mode"] else mathml


def _labelled(output: str) -> Markup:
    """Each cell gets its column's title, with which a narrow screen shows the rows of a wide table one by one."""
    soup = BeautifulSoup(output, "html.parser")
    for row in soup.select("tbody tr"):  # from the right, since a cell of a row above may span this one's first
        for cell, title in zip(row(["td", "th"])[::-1], soup.select("thead tr:first-child th")[::-1], strict=False):
            cell["data-long" if len(cell.text) > 24 else "data-short"] = title.text
    return Markup(str(soup))


def _highlight(code: str) -> Markup:
    return Markup(pygments.highlight(code, PythonLexer(), HtmlFormatter(cssclass="code")))
