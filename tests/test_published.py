"""The committed results: what is copied of a run, and that the docs repeat it faithfully."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from reviewlm.measures import curves
from reviewlm.measures.estimates import Estimate
from reviewlm.settings import from_preset
from scripts.publish_run import page_without_sst2, without_folders
from scripts.write_results import RESULTS, blocks, read

ROOT = Path(__file__).parents[1]
REPLICATION = ROOT / "reports/replication"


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
    for name in ["drafts", "example", "fluent-amazon", "jobs-amazon", "replication"]:
        shutil.copytree(ROOT / "reports" / name, tmp_path / name)
    metrics = json.loads((path := tmp_path / "drafts/metrics.json").read_bytes())
    metrics["models"]["fluent"]["strong_detector_auc"] -= 0.1
    path.write_text(json.dumps(metrics))
    assert stale(tmp_path) == [("README.md", "headline"), (RESULTS, "drafts")]


def test_the_figures_in_the_prose_are_those_of_the_committed_runs():
    films, amazon, rerun, jobs, rewarded, lecture = (
        read(ROOT / "reports" / name)
        for name in ["example", "fluent-amazon", "example-rerun", "jobs-amazon", "cluster-reward", "word-vectors"]
    )
    alone = [[f"{reader['fluent']['readable']:.0%}" for reader in run["readings"]] for run in (films, amazon)]
    again = {name: f"{model['cluster_accuracy']:.0%} for `{name}`" for name, model in rerun["models"].items()}
    nearer = {way: found["synthetic"]["value"] for way, found in jobs["synthetic"]["nearer_to_training"].items()}
    precision, bias = jobs["synthetic"]["average_precision"]["100"], films["exposure_bias"]
    useful = jobs["synthetic"]["train_on_synthetic"]
    remedies, perplexity = rewarded["exposure_bias"]["remedies"], lecture["word_vectors"]["test_perplexity"]
    before, after = remedies["untouched"], remedies["MRT, trained on the cluster reward"]
    phrases = [
        *(f"accept {share} of `fluent`'s film reviews, and {' and '.join(alone[1])} of" for share in alone[0]),
        f"{again['fluent']}, {again['steered']} and {again['wide']}",
        f"{nearer['by words']:.1%} by words and {nearer['by meaning']:.1%} by meaning",
        f"reaches {Estimate(**useful['ratio'])} of the average precision",
        "holds {alike} of the {of} words".format(**jobs["synthetic"]["marking_words"]),
        f"guessing reaches {useful['guessing'] / useful['real']:.0%}",
        f"from {precision['real alone']:.2f} to {precision['with synthetic']:.2f}",
        f"The gap is {100 * bias['gap']:.1f} ± {100 * bias['gap_margin']:.1f} points",
        f"a planted one of {100 * bias['planted']['gaps']['planted']['gap']:.1f}",
        f"Cluster Accuracy from {before['cluster_accuracy']:.0%} to {after['cluster_accuracy']:.0%}",
        f"fluency ratio from {before['fluency_ratio']:.2f} to {after['fluency_ratio']:.2f}",
        f"from {perplexity['random vectors']:.1f} to {perplexity['word vectors']:.1f}",
    ]
    page = " ".join((ROOT / RESULTS).read_text(encoding="utf-8").split())
    assert [phrase for phrase in phrases if phrase not in page] == []


@pytest.mark.parametrize(
    ("name", "changed"),
    [
        ("example", {}),
        ("cluster-reward", {"reward": "cluster"}),
        ("fluent-amazon", {"data": "amazon-reviews.jsonl.gz", "models": "steered,fluent"}),
    ],
)
def test_a_published_run_has_the_default_settings_but_for_those_of_its_command(name, changed):
    saved = read(ROOT / "reports" / name)["settings"]["settings"]
    assert {"data", "models", *changed} <= saved.keys()
    of_the_release = {"models": "wide,narrow,narrow-zero,steered,fluent", "test_samples": 100}
    assert saved.items() <= from_preset("standard", of_the_release | changed).model_dump(mode="json").items()


@pytest.mark.parametrize("model", ["wide", "narrow", "narrow-zero"])
def test_each_model_of_the_replication_is_past_its_best_epoch(model):
    history = pd.read_csv(REPLICATION / f"training-{model}.csv").rename(columns=lambda name: name.replace(" ", "_"))
    best = read(REPLICATION)["models"][model]["best_epoch"]
    curve = curves.Curve(history)
    assert curve.converged and best == curve.overfitting_epoch <= len(history) - curves.SETTLED


def test_each_verdict_of_the_replication_follows_from_its_metrics():
    epochs = len(pd.read_csv(REPLICATION / "training-wide.csv"))
    ranges = {
        "size_loss": {"most": 0},
        "size_accuracy": {"least": 0},
        "overfitting": {"most": epochs},
        "levelling": {"most": 0.05},
        "initial_state": {"most": 0.05},
        "short_praise": {"least": 0.8},
        "spread": {"most": 0},
        "length": {"most": 0},
    }
    claims = read(REPLICATION)["chapter"]["claims"]
    for key, shown in zip(ranges, pd.read_csv(REPLICATION / "claims.csv")["verdict"], strict=True):
        estimate = Estimate(*np.array([claims[key][part] for part in ("value", "low", "high")], float))
        verdict = "cannot tell" if claims[key]["reason"] else estimate.verdict(**ranges[key])
        assert shown == claims[key]["verdict"] == verdict, key


def test_published_settings_name_no_folder(tmp_path):
    saved = {"settings": {"data": ["/home/a/r.csv"], "embedder": "a/b"}, "inputs": {"/home/a/r.csv": "0"}}
    (tmp_path / "settings.json").write_text(json.dumps(saved))
    found = json.loads(without_folders(SimpleNamespace(path=tmp_path, settings=saved["settings"])))
    assert found == {"settings": {"data": ["r.csv"], "embedder": "a/b"}, "inputs": {"r.csv": "0"}}


def test_a_published_page_quotes_imdb_alone(tmp_path):
    (tmp_path / "report.html").write_text("<table><tr><td>a slow start .</td><td>A brisk end.</td></tr></table>")
    reviews = pd.DataFrame({"text": ["a slow start .", "a brisk end ."], "source": ["imdb", "rotten_tomatoes"]})
    run = SimpleNamespace(path=tmp_path, reviews=reviews, settings={"data": ["movies"]})
    page = page_without_sst2(run)
    assert "slow start" in page and "brisk" not in page

    run.settings["data"] = ["mine.csv"]
    with pytest.raises(SystemExit, match="default corpus"):
        page_without_sst2(run)
