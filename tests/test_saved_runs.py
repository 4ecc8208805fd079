"""Runs that earlier versions saved, and damaged ones.

`runs/format-1` is a report on the reviews of `toy_reviews`, less its page, notebooks, figures, tables and cache.
`runs/format-1.json` holds what it gave when it was saved. Never make either again: a new format gets a new pair.
"""

import json
import shutil
from pathlib import Path

import pytest
from test_report import reviewlm

from reviewlm import InputError, Run
from reviewlm.run import formats, ledger

SAVED = Path(__file__).parent / "runs/format-1"
EXPECTED = json.loads(SAVED.with_suffix(".json").read_bytes())
FILES = sorted(str(path.relative_to(SAVED)) for path in SAVED.rglob("*.*") if path.name != "metrics.json")


def open_whole(folder):
    run = Run(folder, device="cpu")
    parts = [run.reviews, run.clusters, formats.read_corpus(folder), formats.read_clustering(folder).centroids]
    for name in run.models:
        parts += [
            run.generator(name).generate(0, 1),
            formats.read_history(folder, name),
            formats.read_samples(folder, name),
        ]
    return run, parts


def test_a_run_of_format_1_opens_whole():
    run, parts = open_whole(SAVED)
    assert all(map(len, parts)) and len(run.reviews) == 300 and run.models == list(EXPECTED["models"])
    assert run.clusters["name"].tolist() == EXPECTED["names"]
    assert run.metrics == json.loads((SAVED / "metrics.json").read_bytes())
    assert run.settings == json.loads((SAVED / "settings.json").read_bytes())["settings"]
    assert run.assign(EXPECTED["texts"]) == EXPECTED["assigned"]
    for name, expected in EXPECTED["models"].items():
        model = run.generator(name)
        assert model.generate("all", decoder="greedy")["text"].tolist() == expected["greedy"]
        assert model.score(EXPECTED["texts"], 0)["log_likelihood"].tolist() == pytest.approx(
            expected["scores"], abs=1e-3
        )


@pytest.mark.parametrize("name", FILES)
def test_a_file_that_is_cut_short_is_named(tmp_path, name):
    copy = shutil.copytree(SAVED, tmp_path / "run")
    (copy / name).write_bytes((content := (copy / name).read_bytes())[: len(content) // 2])
    with pytest.raises(InputError, match=f"(?=.*damaged).*{name}"):
        open_whole(copy)


def test_a_changed_weight_is_noticed_by_the_command_and_by_the_next_report(tmp_path):
    copy = shutil.copytree(SAVED, tmp_path / "run")
    record = ledger.records(copy)["03_training-steered"]
    record = ledger.Record({}, files=list(record.checksums), checksums=record.checksums)
    assert ledger.is_whole(copy, record)
    weights = copy / "models/steered/weights.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + b"1234")
    status, _, err = reviewlm("generate", copy)
    assert (status, err.count("\n")) == (2, 1) and "is damaged" in err and not ledger.is_whole(copy, record)
