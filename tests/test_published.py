"""The committed results: what is copied of a run, and that the docs repeat it faithfully."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from scripts.publish_run import page_without_sst2
from scripts.write_results import JOBS, RUNS, blocks

ROOT = Path(__file__).parents[1]


def stale(reports):
    """The blocks of the docs that differ from what `reports` holds."""
    return [
        (page, name)
        for (page, name), content in blocks(reports).items()
        if f"<!-- {name} -->\n{content}\n<!-- end -->" not in (ROOT / page).read_text(encoding="utf-8")
    ]


def test_the_figures_in_the_docs_are_those_of_the_committed_runs():
    assert not stale(ROOT / "reports"), "run python -m scripts.write_results"


def test_a_new_figure_calls_for_new_docs(tmp_path):
    for name in [*RUNS, JOBS]:
        shutil.copytree(ROOT / "reports" / name, tmp_path / name)
    metrics = json.loads((path := tmp_path / "example/metrics.json").read_bytes())
    metrics["models"]["steered"]["detector_auc"] -= 0.1
    path.write_text(json.dumps(metrics))
    assert stale(tmp_path) == [("README.md", "headline"), ("docs/measures.md", "models")]


def test_a_published_page_quotes_imdb_alone(tmp_path):
    (tmp_path / "report.html").write_text("<table><tr><td>a slow start .</td><td>A brisk end.</td></tr></table>")
    reviews = pd.DataFrame({"text": ["a slow start .", "a brisk end ."], "source": ["imdb", "rotten_tomatoes"]})
    run = SimpleNamespace(path=tmp_path, reviews=reviews, settings={"data": ["movies"]})
    page = page_without_sst2(run)
    assert "slow start" in page and "brisk" not in page

    run.settings["data"] = ["mine.csv"]
    with pytest.raises(SystemExit, match="default corpus"):
        page_without_sst2(run)
