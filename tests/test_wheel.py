"""A wheel in an environment of its requirements alone, far from the clone, on reviews that are full of markup."""

import os
import shutil
import subprocess
import sys
import venv
from importlib.metadata import distribution
from pathlib import Path

import pandas as pd
import pytest
from bs4 import BeautifulSoup
from packaging.requirements import Requirement
from test_report import SETTINGS

from reviewlm import Run

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
NAMES = [
    "=1+1 <script>alert(1)</script>",
    r"$x$ {{ 7 }} 5% & \input{/etc/hostname}",
    "@me **bold** <img src=//a.invalid>",
]


def link_requirements(packages, name="reviewlm", extras=("",), seen=None):
    """What the wheel requires, and nothing else, so that an import of an undeclared package fails."""
    seen = set() if seen is None else seen
    for need in map(Requirement, distribution(name).requires or ()):
        wanted = not need.marker or any(need.marker.evaluate({"extra": extra}) for extra in extras)
        if wanted and (key := (need.name, *sorted(need.extras))) not in seen:
            seen.add(key)
            installed = distribution(need.name)
            for top in {file.parts[0] for file in installed.files} - {"..", "__pycache__"}:
                if not (packages / top).exists():
                    (packages / top).symlink_to(installed.locate_file(top))
            link_requirements(packages, need.name, ("", *need.extras), seen)


@pytest.fixture(scope="module")
def folder(toy_reviews, tmp_path_factory):
    home = tmp_path_factory.mktemp("installed")
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}

    def run(*command):
        result = subprocess.run(command, cwd=home, env=environment, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stderr

    venv.create(home / "env", symlinks=True)
    (packages,) = home.glob("env/lib/*/site-packages")
    link_requirements(packages)
    pip = sys.executable, "-m", "pip"
    run(*pip, "wheel", "--no-deps", ROOT)
    run(*pip, "--python", "env/bin/python", "install", "--no-index", *home.glob("*.whl"))
    run("env/bin/reviewlm", "init", "mine")
    assert {path.name for path in (home / "mine").iterdir()} == {path.name for path in ROOT.glob("notebooks/*.ipynb")}

    kinds = toy_reviews["topic"].map(NAMES.__getitem__)
    table = pd.DataFrame({"Review": kinds + " " + toy_reviews["text"], "kind": kinds, "author": "private-name"})
    table.to_csv(home / "shop's reviews.csv", index=False)
    changes = ["models=narrow,steered", "steered_size=16", "condition=kind", "tokenizer=whitespace"]
    run("env/bin/reviewlm", "report", "--data", "shop's reviews.csv", "--set", *SETTINGS, *changes)
    return home / "reports/standard"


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
