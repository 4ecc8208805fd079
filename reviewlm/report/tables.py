"""A table as HTML, CSV and LaTeX. In each of them, text stays text."""

from collections.abc import Mapping
from html import escape

import numpy as np
import pandas as pd
import regex

_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    # Braces stop ligatures such as "--", and keep "[" and "*" from being read as part of a line break.
    | {character: "{" + character + "}" for character in "[]*-,<>'"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "`": r"\textasciigrave{}"}
)
_BEYOND_PDFLATEX = regex.compile(r"[^\x20-\x7e\xa1-\xff–—‘’“”…€]")
_NEGATIVE_NUMBER = regex.compile(r"-\d+([.,]\d+)?")
_LONG_WORD = regex.compile(r"\S{25}(?=\S)")


def formatted(table: pd.DataFrame, styles: Mapping[str, str]) -> pd.DataFrame:
    """Every cell as a string. `styles` holds format specifications, such as ".0%", by column."""

    def cell(value: object, style: str | None) -> str:
        if pd.isna(value):
            return "–"
        if style is None:
            style = "," if isinstance(value, int | np.integer) else ".2f" if isinstance(value, float) else ""
        return format(value, style)

    return pd.DataFrame({name: [cell(value, styles.get(name)) for value in table[name]] for name in table})


def to_html(table: pd.DataFrame, styles: Mapping[str, str], caption_html: str) -> str:
    cells = formatted(table, styles)
    sides = ["text-align:right" if numeric else "text-align:left" for numeric in _numeric(table)]
    unbroken = [";white-space:nowrap" * all(len(cell) <= 36 for cell in cells[name]) for name in cells]

    def row(texts: list[str], tag: str, css: list[str]) -> str:
        return "".join(f'<{tag} style="{c}">{escape(text)}</{tag}>' for text, c in zip(texts, css, strict=True))

    css = [side + wrap for side, wrap in zip(sides, unbroken, strict=True)]
    body = "\n".join(f"<tr>{row(texts, 'td', css)}</tr>" for texts in cells.to_numpy().tolist())
    head = row(list(cells), "th", sides)
    return f"{caption_html}\n<table>\n<thead><tr>{head}</tr></thead>\n<tbody>\n{body}\n</tbody>\n</table>"


def to_csv(table: pd.DataFrame, *, header: bool = True) -> str:
    """A cell that a spreadsheet would run as a formula gets an apostrophe in front."""

    def inert(cell: object) -> object:
        is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if is_formula and not _NEGATIVE_NUMBER.fullmatch(cell) else cell

    safe = table.apply(lambda column: column if pd.api.types.is_numeric_dtype(column) else column.map(inert))
    return safe.rename(columns=inert).to_csv(index=False, header=header, lineterminator="\n")


def to_latex(table: pd.DataFrame, styles: Mapping[str, str], caption: str) -> str:
    """A whole document that holds the table. pdfLaTeX shows a character that it lacks as its code point."""
    cells = formatted(table, styles)
    # Room for a column's longest word, and more the longer its cells are.
    needs = np.array(
        [
            max(min(len(word), 25) for text in [name, *cells[name]] for word in text.split() or [""])
            + min(max(map(len, cells[name]), default=0), 120) / 3
            + 3
            for name in cells
        ]
    )
    widths = needs / max(needs.sum(), 130)
    columns = "".join(
        rf">{{\ragged{'left' if numeric else 'right'}\arraybackslash}}p{{\dimexpr{width:.3f}\linewidth-2\tabcolsep}}"
        for numeric, width in zip(_numeric(table), widths, strict=True)
    )
    head, *rows = [" & ".join(map(_latex, row)) + r" \\" for row in [list(cells), *cells.to_numpy().tolist()]]
    body = [rf"\caption*{{{_latex(caption)}}} \\", r"\toprule", head, r"\midrule", r"\endhead", *rows, r"\bottomrule"]
    lacking = [f"{ord(character):04X}" for character in sorted(set(_BEYOND_PDFLATEX.findall(" ".join(body))))]
    return "\n".join(
        [
            r"\documentclass{article}",
            r"\usepackage[a4paper,landscape,margin=2cm]{geometry}",
            r"\usepackage{array,booktabs,iftex,lmodern,longtable}",
            r"\ifPDFTeX",
            r"\usepackage[T1]{fontenc}",
            *(rf"\DeclareUnicodeCharacter{{{code}}}{{\allowbreak\textsf{{\tiny[U+{code}]}}}}" for code in lacking),
            r"\fi",
            r"\pagestyle{empty}",
            r"\setlength{\LTcapwidth}{0.8\linewidth}",
            r"\begin{document}",
            rf"\begin{{longtable}}{{{columns}}}",
            *body,
            r"\end{longtable}",
            r"\end{document}",
            "",
        ]
    )


def _latex(text: str) -> str:
    text = _LONG_WORD.sub(lambda match: match[0] + "\0", regex.sub(r"[\s\p{Cc}]+", " ", text))
    return text.translate(_LATEX).replace("\0", r"\allowbreak{}")


def _numeric(table: pd.DataFrame) -> list[bool]:
    return [pd.api.types.is_numeric_dtype(dtype) for dtype in table.dtypes]
