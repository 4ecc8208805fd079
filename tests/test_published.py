"""The committed results: what is copied of a run, and that the docs repeat it faithfully."""

import json
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from scripts.publish_run import page_without_sst2

ROOT = Path(__file__).parents[1]


def row(page, label):
    lines = (ROOT / page).read_text(encoding="utf-8").splitlines()
    return next(line for line in lines if line.startswith(f"| {label} |")).strip("| ").split(" | ")[1:]


def example(model):
    return json.loads((ROOT / "reports/example/metrics.json").read_bytes())["models"][model]


@pytest.mark.parametrize(
    ("label", "model"), [("Our model, `steered`", "steered"), ("The chapter's best model, scaled down", "wide")]
)
def test_the_headline_figures_are_those_of_the_example(label, model):
    expected = "{cluster_accuracy:.0%} {detector_auc:.2f} {fluency_ratio:.2f} {novelty:.0%}"
    assert row("README.md", label) == expected.format(**example(model)).split()


@pytest.mark.parametrize("model", ["steered", "wide", "narrow", "narrow-zero"])
def test_the_results_in_the_manual_are_those_of_the_example(model):
    expected = (
        "{cluster_accuracy:.0%} {test_perplexity:.1f} {detector_auc:.2f} {fluency_ratio:.2f} {novelty:.0%} "
        "{distinct_bigrams:.0%} {usefulness:.2f}"
    )
    found = [cell.split()[0] for cell in row("docs/measures.md", f"`{model}`")]
    assert found == expected.format(**example(model)).split()


def test_a_published_page_quotes_imdb_alone(tmp_path):
    (tmp_path / "report.html").write_text("<table><tr><td>a slow start .</td><td>A brisk end.</td></tr></table>")
    reviews = pd.DataFrame({"text": ["a slow start .", "a brisk end ."], "source": ["imdb", "rotten_tomatoes"]})
    run = SimpleNamespace(path=tmp_path, reviews=reviews, settings={"data": ["movies"]})
    page = page_without_sst2(run)
    assert "slow start" in page and "brisk" not in page

    run.settings["data"] = ["mine.csv"]
    with pytest.raises(SystemExit, match="default corpus"):
        page_without_sst2(run)
