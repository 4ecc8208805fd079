"""A wheel in a clean environment, far from the clone, on reviews that are full of markup."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from bs4 import BeautifulSoup
from test_report import SETTINGS

from reviewlm import Run

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
NAMES = [
    "=1+1 <script>alert(1)</script>",
    r"$x$ {{ 7 }} 5% & \input{/etc/hostname}",
    "@me **bold** <img src=//a.invalid>",
]


@pytest.fixture(scope="module")
def folder(toy_reviews, tmp_path_factory):
    home = tmp_path_factory.mktemp("installed")
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}

    def run(*command):
        result = subprocess.run(command, cwd=home, env=environment, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stderr

    run(sys.executable, "-m", "venv", "env")
    run("env/bin/pip", "wheel", "--no-deps", ROOT)
    run("env/bin/pip", "install", "--no-compile", "--constraint", ROOT / "constraints.txt", *home.glob("*.whl"))
    run("env/bin/reviewlm", "init", "mine")
    assert {path.name for path in (home / "mine").iterdir()} == {path.name for path in ROOT.glob("notebooks/*.ipynb")}

    kinds = toy_reviews["topic"].map(NAMES.__getitem__)
    table = pd.DataFrame({"Review": kinds + " " + toy_reviews["text"], "kind": kinds, "author": "private-name"})
    table.to_csv(home / "shop's reviews.csv", index=False)
    changes = ["models=narrow,steered", "steered_size=16", "condition=kind", "tokenizer=whitespace"]
    run("env/bin/reviewlm", "report", "--data", "shop's reviews.csv", "--set", *SETTINGS, *changes)
    yield home / "reports/standard"
    shutil.rmtree(home / "env")


def test_names_and_reviews_stay_text_on_the_page(folder):
    html = (folder / "report.html").read_text(encoding="utf-8")
    page = BeautifulSoup(html, "html.parser")
    assert set(Run(folder).clusters["name"]) == set(NAMES) and all(name in page.text for name in NAMES)
    assert not page("script") and all(tag["src"].startswith("data:") for tag in page.select("[src]"))
    assert "private-name" not in html


def test_no_table_holds_a_formula(folder):
    cells = [cell for path in folder.glob("tables/*.csv") for cell in pd.read_csv(path).to_numpy().ravel()]
    assert "'" + NAMES[0] in cells and not [cell for cell in cells if str(cell).startswith(("=", "@"))]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_every_table_compiles_and_reads_no_file(folder, tmp_path):
    tables = sorted(folder.glob("tables/*.tex"))
    assert any("hostname" in path.read_text(encoding="utf-8") for path in tables)
    for path in tables:
        command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-recorder", "-jobname=table", path]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace", check=False)
        assert result.returncode == 0 and "hostname" not in (tmp_path / "table.fls").read_text(), result.stdout
