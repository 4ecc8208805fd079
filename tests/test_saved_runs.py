"""Runs that earlier versions saved, and damaged ones.

`runs/format-N` is a report on the reviews of `toy_reviews`, less its page, notebooks, figures, tables and cache.
`runs/format-N.json` holds what it gave when it was saved. Never make either again: a new format gets a new pair.
`format-2-jobs` is such a pair for a run with `attributes=rating`, segments and a synthetic table, as is `format-3`.
"""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import pytest
from test_report import reviewlm

from reviewlm import InputError, Run, pretrained
from reviewlm.hardware.device import TUNINGS
from reviewlm.run import manifest

SAVED = Path(__file__).parent / "runs/format-1"
FILES = sorted(str(path.relative_to(SAVED)) for path in SAVED.rglob("*.*") if path.name != "metrics.json")


def open_whole(folder):
    run = Run(folder, device="cpu")
    parts = [run.reviews, run.clusters, run.corpus, run.judge.centroids]
    for name in run.models:
        parts += [run.generator(name).generate(0, 1), run.history(name), run.samples(name)]
    return run, parts


@pytest.fixture(scope="module")
def in_float32():
    """In which a backbone gives the same on any processor."""
    pretrained.unload()
    with patch.dict(TUNINGS, cpu=replace(TUNINGS["cpu"], narrow_products=None, integer_levels=0)):
        yield
    pretrained.unload()


@pytest.mark.parametrize("version", [*range(1, manifest.FORMAT_VERSION + 1), "2-jobs"])
def test_a_run_of_each_format_opens_whole(version, in_float32):
    saved = SAVED.with_name(f"format-{version}")
    (run, parts), expected = open_whole(saved), json.loads(saved.with_suffix(".json").read_bytes())
    assert all(map(len, parts)) and len(run.reviews) == 300 and run.models == list(expected["models"])
    assert run.clusters["name"].tolist() == expected["names"]
    assert run.metrics == json.loads((saved / "metrics.json").read_bytes())
    assert run.settings == json.loads((saved / "settings.json").read_bytes())["settings"]
    assert run.assign(expected["texts"]) == expected["assigned"]
    for name, then in expected["models"].items():
        model = run.generator(name)
        assert model.generate("all", decoder="greedy")["text"].tolist() == then["greedy"]
        assert model.score(expected["texts"], 0)["log_likelihood"].tolist() == pytest.approx(then["scores"], abs=1e-3)


@pytest.mark.parametrize("version", ["2-jobs", 3])
def test_a_saved_run_still_assigns_writes_to_order_and_synthesizes(version, in_float32):
    saved = SAVED.with_name(f"format-{version}")
    run, expected = Run(saved, device="cpu"), json.loads(saved.with_suffix(".json").read_bytes())
    assert run.assign(expected["texts"], details=True)["unusual"].tolist() == expected["unusual"]
    for rating, then in expected["by_rating"].items():
        assert run.generator("fluent").generate(0, decoder="greedy", where={"rating": rating})["text"].tolist() == then
    measured = replace(run.writer(), cleaned=True)
    assert measured.generate("all", decoder="greedy")["text"].tolist() == expected["writer"]
    rows = run.synthesize(2)
    assert len(rows) == 2 and list(rows) == ["text", "rating", "date", "cluster", "cluster_name", "synthetic"]


@pytest.mark.parametrize("name", FILES)
def test_a_file_that_is_cut_short_is_named(tmp_path, name):
    copy = shutil.copytree(SAVED, tmp_path / "run")
    (copy / name).write_bytes((content := (copy / name).read_bytes())[: len(content) // 2])
    with pytest.raises(InputError, match=f"(?=.*damaged).*{name}"):
        open_whole(copy)


def test_a_changed_weight_is_noticed_by_the_command_and_by_the_next_report(tmp_path):
    copy = shutil.copytree(SAVED, tmp_path / "run")
    record = manifest.records(copy)["03_training-steered"]
    record = manifest.Record({}, files=list(record.checksums), checksums=record.checksums)
    assert manifest.is_whole(copy, record)
    weights = copy / "models/steered/weights.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + b"1234")
    status, _, err = reviewlm("generate", copy)
    assert (status, err.count("\n")) == (2, 1) and "is damaged" in err and not manifest.is_whole(copy, record)
