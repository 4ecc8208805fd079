"""A table as HTML, CSV and LaTeX. In each of them, text stays text.

pdfLaTeX prints a character beyond Latin-1 as its code point.
"""

import zlib
from collections.abc import Mapping

import numpy as np
import pandas as pd
import regex
from pandas.io.formats.style import Styler

_DOCUMENT = r"""\documentclass{article}
\usepackage[a4paper,landscape,margin=2cm]{geometry} \usepackage{array,booktabs,iftex,lmodern,longtable}
\ifPDFTeX \usepackage[T1]{fontenc} %s \fi
\begin{document} \pagestyle{empty} \noindent
%s\end{document}
"""
# The Styler's own escapes leave out ligatures, and what would be read as part of a line break.
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: "{" + character + "}" for character in "[]*-,<>'"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "`": r"\textasciigrave{}"}
)
_BEYOND_PDFLATEX = regex.compile(r"[^\n\x20-\x7e\xa1-\xff–—‘’“”…€]")
_NEGATIVE_NUMBER = regex.compile(r"-\d+([.,]\d+)?")
# Where a formula could start. A spreadsheet that splits at semicolons or tabs also overlooks a cell's quote marks.
_FORMULA = regex.compile(r"""(?<=^|[;\t\n])(?=(?:[^\S\t\n]|["\p{Cf}\0])*+(?:[=+@＝＋－＠﹦﹢﹣﹫−]|-(?!(?<=;-)\))))""")
_LONG_WORD = regex.compile(r"\S{25}(?=\S)")


def formatted(table: pd.DataFrame, styles: Mapping[str, str]) -> pd.DataFrame:
    """Every cell as a string. `styles` holds format specifications, such as ".0%", by column."""

    def cell(value: object, style: str | None) -> str:
        if pd.isna(value):
            return "–"
        if isinstance(value, bool | np.bool_):
            return "yes" if value else "no"
        if style is None:
            style = "," if isinstance(value, int | np.integer) else ".2f" if isinstance(value, float) else ""
        return format(value, style)

    return pd.DataFrame({name: [cell(value, styles.get(name)) for value in table[name]] for name in table})


def to_html(table: pd.DataFrame, styles: Mapping[str, str], caption_html: str) -> str:
    cells, rules = formatted(table, styles), []
    for position, (name, numeric) in enumerate(zip(cells, _numeric(table), strict=True)):
        rules.append({"selector": f".col{position}", "props": f"text-align: {'right' if numeric else 'left'}"})
        if all(len(cell) <= 36 for cell in cells[name]):
            rules.append({"selector": f"td.col{position}", "props": "white-space: nowrap"})
    styler = Styler(cells, uuid=str(zlib.crc32(str(rules).encode())), cell_ids=False).set_table_styles(rules).hide()
    html = styler.format(escape="html").format_index(escape="html", axis="columns").to_html()
    return html.replace("<table", f"{caption_html}<table", 1)


def to_csv(table: pd.DataFrame, *, header: bool = True) -> str:
    """What a spreadsheet would run as a formula gets an apostrophe in front, and every line break is a line feed."""

    def inert(cell: object) -> object:
        if not isinstance(cell, str) or _NEGATIVE_NUMBER.fullmatch(cell):
            return cell
        return _FORMULA.sub("'", cell.replace("\r\n", "\n").replace("\r", "\n"))

    safe = table.apply(lambda column: column if pd.api.types.is_numeric_dtype(column) else column.map(inert))
    return safe.rename(columns=inert).to_csv(index=False, header=header, lineterminator="\n")


def to_latex(table: pd.DataFrame, styles: Mapping[str, str], caption: str) -> str:
    """A whole document that holds the table. pdfLaTeX shows a character that it lacks as its code point."""
    cells = formatted(table, styles)
    needs = np.array([_room(name, cells[name]) for name in cells])
    columns = "".join(
        rf">{{\ragged{'left' if numeric else 'right'}\arraybackslash}}p{{\dimexpr{width:.3f}\linewidth-2\tabcolsep}}"
        for numeric, width in zip(_numeric(table), needs / max(needs.sum(), 130), strict=True)
    )
    styler = cells.style.hide().format(_latex).format_index(_latex, axis="columns")
    body = f"{_latex(caption)}\n{styler.to_latex(column_format=columns, environment='longtable', hrules=True)}"
    lacking = [f"{ord(character):04X}" for character in sorted(set(_BEYOND_PDFLATEX.findall(body)))]
    shown = (rf"\DeclareUnicodeCharacter{{{code}}}{{\allowbreak\textsf{{\tiny[U+{code}]}}}}" for code in lacking)
    return _DOCUMENT % ("".join(shown), body)


def _room(title: str, cells: pd.Series) -> float:
    """For a column's longest word, and more the longer its cells are."""
    longest = max(map(len, " ".join([title, *cells]).split()), default=0)
    return min(longest, 25) + min(max(map(len, cells), default=0), 120) / 3 + 3


def _latex(text: str) -> str:
    text = _LONG_WORD.sub(lambda match: match[0] + "\0", regex.sub(r"[\s\p{Cc}]+", " ", text))
    return text.translate(_LATEX).replace("\0", r"\allowbreak{}")


def _numeric(table: pd.DataFrame) -> list[bool]:
    return [pd.api.types.is_numeric_dtype(dtype) for dtype in table.dtypes]
