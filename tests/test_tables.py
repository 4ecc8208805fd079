import csv
import io
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from matplotlib.figure import Figure
from matplotlib.image import imread

from reviewlm.report import figures, tables

AWKWARD = [
    "<script>alert(1)</script> &amp; *bold*",
    r"\input{/etc/hostname} 100% $x^2$ #1 a_b ~ {{ }}",
    '[first] -- `quoted\' "twice"\n\nlater',
    "=1+1",
    " @cmd",
    "größe отлично 很好 😍 " + "x" * 300,
]
TABLE = pd.DataFrame({"review_text": AWKWARD, "share": [0.5, -0.25, np.nan, 1, 0, 0.126], "n": 12_000})


def test_html_shows_text_as_text():
    soup = BeautifulSoup(tables.to_html(TABLE, {"share": ".0%"}, ""), "html.parser")
    texts, shares, counts = zip(*([cell.text for cell in row("td")] for row in soup.tbody("tr")), strict=True)
    assert list(texts) == AWKWARD and not soup("script")
    assert shares == ("50%", "-25%", "–", "100%", "0%", "13%") and counts[0] == "12,000"


def test_csv_keeps_numbers_whole_and_holds_no_formula():
    rows = list(csv.reader(io.StringIO(tables.to_csv(TABLE))))[1:]
    assert [row[0] for row in rows] == [*AWKWARD[:3], "'=1+1", "' @cmd", AWKWARD[5]]
    assert (rows[1][1], rows[5][1], rows[0][2]) == ("-0.25", "0.126", "12000")


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    "text",
    ["a\r=1+1", "a\r\n+1", "a;=1+1", 'a; "@x', "a\t-2+3", "＝1+1", "＋1", "－1+1", "＠x", "\ufeff=1", "\r=1", ";-1+1"],
)
def test_a_cell_is_one_row_and_no_formula_wherever_a_spreadsheet_splits_it(text, separator):
    written = tables.to_csv(pd.DataFrame({"id": [1], "text": [text]}))
    _, (_, cell) = csv.reader(io.StringIO(written, newline=""))
    assert cell.replace("'", "").split() == text.split()
    pieces = [piece for line in written.splitlines() for piece in line.split(separator)]
    assert not any(piece.lstrip(' "\ufeff').startswith(tuple("=+-@＝＋－＠")) for piece in pieces)


def test_csv_leaves_ordinary_text_alone():
    assert tables.to_csv(pd.DataFrame({"text": ["Fine; 1+1=2 - yes ;-)"]})) == "text\nFine; 1+1=2 - yes ;-)\n"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_latex_compiles_and_runs_none_of_the_text(tmp_path):
    (tmp_path / "table.tex").write_text(tables.to_latex(TABLE, {"share": ".0%"}, AWKWARD[1]), encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-recorder", "table.tex"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0 and "Overfull" not in result.stdout, result.stdout
    assert "hostname" not in (tmp_path / "table.fls").read_text()


def test_nothing_is_cut_off_at_a_figures_edge():
    figure = Figure(figsize=(2, 2))
    figure.text(0.9, 0.5, "a label that is far too long")
    edge = imread(io.BytesIO(figures.render(figure)[0]))[:, -5:]
    assert (edge == 1).all()


def test_no_two_models_share_a_colour():
    colours = figures.colours(["narrow", *(f"own-{number}" for number in range(12))])
    assert len(set(colours.values())) == len(colours) == 5 + 12 + 1
    assert colours.items() > figures.colours([]).items() >= {"wide": "#0173b2", "real": figures.GREY}.items()
