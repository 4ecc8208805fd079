import contextlib
import errno
import itertools
import json
import os
import random
from pathlib import Path

import pandas as pd
import pytest

from reviewlm import InputError, Run
from reviewlm.run import formats, manifest, storage

STAGES = ["02_clustering", "03_training-a", "03_training-b", "04_evaluation"]


def commit(folder, stage, content=b"same", exhibit="figure"):
    record = manifest.Record({stage: 1}, {"models": {stage: {"score": float("nan")}}})
    manifest.commit(folder, stage, record, {f"{stage}/data": content}, {f"{stage}/{exhibit}": b""})


@contextlib.contextmanager
def dying(monkeypatch, survived):
    def mortal(operation):
        def counted(*arguments, **options):
            if next(steps) >= survived:
                raise SystemExit
            return operation(*arguments, **options)

        return counted

    steps = itertools.count()
    with monkeypatch.context() as patch:
        for name in ("unlink", "replace", "rename"):
            patch.setattr(os, name, mortal(getattr(os, name)))
        yield


@pytest.fixture
def folder(tmp_path):
    for stage in STAGES:
        commit(tmp_path, stage)
    return tmp_path


def test_the_same_result_keeps_later_stages_and_replaces_its_own_files(folder):
    commit(folder, "02_clustering", exhibit="renamed")
    assert list(manifest.records(folder)) == STAGES
    assert sorted(path.name for path in (folder / "02_clustering").iterdir()) == ["data", "renamed"]


def test_a_new_result_discards_later_stages_but_not_its_siblings(folder):
    (folder / "report.html").touch()
    (folder / "04_evaluation/notes.txt").touch()
    commit(folder, "03_training-a", b"other")
    run = Run(folder)
    assert list(run.settings) == STAGES[:3]
    assert run.metrics == {"models": {stage: {"score": None} for stage in STAGES[:3]}}
    assert [path.name for path in (folder / "04_evaluation").iterdir()] == ["notes.txt"]
    assert not (folder / "report.html").exists()


def train(folder, model, weights):
    files = {f"models/{model}/weights.safetensors": weights}
    manifest.commit(folder, f"03_training-{model}", manifest.Record({}), files, {})


def weights(folder):
    return {path.parent.name: path.read_bytes() for path in folder.glob("models/*/weights.safetensors")}


@pytest.fixture
def trained(tmp_path):
    commit(tmp_path, "02_clustering")
    for model in "ab":
        train(tmp_path, model, b"old")
    commit(tmp_path, "04_evaluation")
    return tmp_path


def test_models_that_are_replaced_one_by_one_come_back_together(trained, capsys):
    train(trained, "a", b"old")
    assert not capsys.readouterr().err
    for model in "ab":
        train(trained, model, b"new")
        assert f"Discarding the trained {model}. `reviewlm restore {trained}`" in capsys.readouterr().err
    manifest.restore(trained)
    assert weights(trained) == {"a": b"old", "b": b"old"} and manifest.has(trained, "04_evaluation")
    manifest.restore(trained)
    assert weights(trained) == {"a": b"new", "b": b"new"} and not manifest.has(trained, "04_evaluation")


def test_a_second_report_keeps_all_that_the_first_one_left(trained):
    train(trained, "b", b"second")
    commit(trained, "04_evaluation")
    for model in "ab":
        train(trained, model, b"third")
    manifest.restore(trained)
    assert weights(trained) == {"a": b"old", "b": b"second"} and manifest.has(trained, "04_evaluation")


def test_a_change_of_mind_halfway_does_not_cost_the_finished_run(trained, capsys):
    commit(trained, "02_clustering", b"8")
    train(trained, "a", b"of 8")
    commit(trained, "02_clustering")
    assert f"`reviewlm restore {trained} discarded-1` brings back" in capsys.readouterr().err
    manifest.restore(trained)
    assert weights(trained) == {"a": b"of 8"}
    manifest.restore(trained, "discarded-1")
    assert weights(trained) == {"a": b"old", "b": b"old"} and manifest.has(trained, "04_evaluation")


def synthesize(folder, content):
    files = {"synthetic/writer.safetensors": content, manifest.SYNTHETIC_TABLE: content}
    manifest.commit(folder, manifest.SYNTHETIC, manifest.Record({}), files, {})


def test_an_edited_table_stands_and_comes_back_if_it_is_replaced(trained, capsys):
    synthesize(trained, b"first")
    (trained / manifest.SYNTHETIC_TABLE).write_bytes(b"edited")
    assert manifest.is_whole(trained, manifest.records(trained)[manifest.SYNTHETIC])
    synthesize(trained, b"first")
    assert "Discarding synthetic.csv." in capsys.readouterr().err
    manifest.restore(trained)
    assert (trained / manifest.SYNTHETIC_TABLE).read_bytes() == b"edited"


@pytest.mark.parametrize("seed", range(8))
def test_no_order_of_changes_loses_anything_trained_or_typed(tmp_path, seed):
    def held():
        return {path.read_bytes() for path in [*tmp_path.glob("[ms]*/**/*.safetensors"), *tmp_path.glob("*.csv")]}

    changes = [
        lambda content: commit(tmp_path, "02_clustering", content),
        lambda content: commit(tmp_path, "04_evaluation", content),
        lambda content: train(tmp_path, "a", content),
        lambda content: train(tmp_path, "b", content),
        lambda content: synthesize(tmp_path, content),
        lambda content: [path.write_bytes(path.read_bytes() + content) for path in tmp_path.glob("*.csv")],
        lambda _: manifest.copies(tmp_path) and manifest.restore(tmp_path),
    ]
    commit(tmp_path, "02_clustering")
    made = set()
    for step, change in enumerate(random.Random(seed).choices(changes, k=25)):
        before = held()
        change(b"%d," % step)
        made |= before - held() if change is not changes[5] else set()
    found = held()
    for copy in manifest.copies(tmp_path):
        manifest.restore(tmp_path, copy)
        found |= held()
    assert made and made <= found


def test_restore_names_the_copies_that_there_are(trained):
    train(trained, "a", b"new")
    with pytest.raises(InputError, match=r"in \.\.\. Choose one of: discarded\."):
        manifest.restore(trained, "..")


def test_a_second_change_without_a_model_keeps_the_discarded_ones(trained):
    for clusters in (b"8", b"9"):
        commit(trained, "02_clustering", clusters)
    with pytest.raises(InputError, match="reviewlm restore"):
        Run(trained).generator()
    manifest.restore(trained)
    assert weights(trained) == {"a": b"old", "b": b"old"}


@pytest.mark.parametrize("survived", range(0, 40, 3))
def test_a_restore_that_stops_anywhere_loses_neither_side(trained, monkeypatch, survived):
    train(trained, "a", b"new")
    with dying(monkeypatch, survived), contextlib.suppress(SystemExit):
        manifest.restore(trained)
    manifest.restore(trained)
    assert {weights(trained)["a"], weights(trained / manifest.DISCARDED)["a"]} == {b"old", b"new"}


def test_a_new_figure_about_the_same_clusters_costs_no_model(trained):
    manifest.commit(trained, "02_clustering", manifest.Record({}, {"new": 1}), {"02_clustering/data": b"same"}, {})
    assert len(weights(trained)) == 2 and not manifest.has(trained, "04_evaluation")


def test_an_equal_table_from_another_writer_is_no_new_result(tmp_path):
    table = pd.DataFrame({"text": ["good", "bad"]})
    (tmp_path / "r.parquet").write_bytes(saved := table.to_parquet(compression="gzip"))
    assert formats.as_saved_if_equal(tmp_path, {"r.parquet": table.to_parquet()}) == {"r.parquet": saved}
    assert formats.as_saved_if_equal(tmp_path, other := {"r.parquet": table[:1].to_parquet()}) == other


def test_a_figure_that_two_stages_saved_stays_until_both_are_gone(tmp_path):
    for stage in ("03_training-a", "03_training-b"):
        manifest.commit(tmp_path, stage, manifest.Record({}), {}, {"figures/diagram.png": b""})
    assert list(tmp_path.glob("figures/*")) == [tmp_path / "figures/diagram.png"]
    manifest.discard(tmp_path, "03_training-a")
    assert manifest.is_whole(tmp_path, manifest.records(tmp_path)["03_training-b"])
    manifest.discard(tmp_path, "03_training-b")
    assert not (tmp_path / "figures/diagram.png").exists()


def test_a_record_cannot_delete_outside_its_run(tmp_path):
    (tmp_path / "mine.txt").touch()
    commit(tmp_path / "run", "02_clustering")
    (tmp_path / "run/stages/02_clustering.json").write_text(json.dumps({"settings": {}, "files": ["../mine.txt"]}))
    manifest.discard(tmp_path / "run", "02_clustering")
    assert (tmp_path / "mine.txt").exists()


def test_a_folder_that_is_not_a_run_is_left_alone(tmp_path):
    (tmp_path / "settings.json").write_text('{"theme": "dark"}')
    with pytest.raises(InputError, match="not a reviewlm run"):
        manifest.create(tmp_path)
    with pytest.raises(InputError, match="is a file"):
        manifest.create(tmp_path / "settings.json/run")
    assert [path.read_text() for path in tmp_path.iterdir()] == ['{"theme": "dark"}']


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "settings.json").write_text('{"format_version": 99}')
    with pytest.raises(InputError, match="newer format"):
        Run(tmp_path)


def test_a_full_disk_leaves_the_run_as_it_was(folder, monkeypatch):
    def contents():
        return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    def room_for_one(descriptor):
        if next(writes):
            raise OSError(errno.ENOSPC, "No space left on device")

    before, writes = contents(), iter(range(9))
    monkeypatch.setattr(os, "fsync", room_for_one)
    with pytest.raises(OSError, match="No space"):
        commit(folder, "02_clustering", b"other")
    assert contents() == before


@pytest.mark.parametrize("survived", range(16))
def test_a_commit_that_stops_anywhere_mixes_nothing(folder, monkeypatch, survived):
    with dying(monkeypatch, survived), pytest.raises(SystemExit):
        commit(folder, "02_clustering", b"other")
    found = {stage: manifest.read(folder, stage, f"{stage}/data") for stage in Run(folder).settings}
    assert found in [{"02_clustering": b"other"}, *(dict.fromkeys(STAGES[:n], b"same") for n in range(5))]


def test_a_folder_in_use_is_refused_but_can_be_read(folder):
    with storage.locked(folder):
        with pytest.raises(InputError, match="Another run is at work"):
            manifest.create(folder)
        assert list(Run(folder).settings) == STAGES
    manifest.create(folder)


def test_a_missing_stage_is_named(tmp_path):
    manifest.create(tmp_path)
    with pytest.raises(InputError, match="02_clustering"):
        _ = Run(tmp_path).reviews
    with pytest.raises(InputError, match="no saved model"):
        Run(tmp_path).generator()


def test_a_stage_discards_only_those_that_build_on_it(trained):
    for stage in ("05_thesis_tables", "06_decoding", "10_segments", "12_of_another_table"):
        commit(trained, stage)
    commit(trained, "04_evaluation", b"other")
    assert list(manifest.records(trained)) == [*STAGES, "06_decoding", "10_segments"]
    train(trained, "c", b"new")
    assert list(manifest.records(trained)) == [*STAGES[:3], "03_training-c", "10_segments"]


def test_a_model_can_be_discarded_and_brought_back(trained):
    with pytest.raises(InputError, match=r"no model 'c'\. Choose one of: a, b\."):
        Run(trained).remove("c")
    with storage.locked(trained), pytest.raises(InputError, match="Another run"):
        Run(trained).remove("a")
    Run(trained).remove("a")
    assert not (trained / "models/a").exists()
    assert Run(trained).models == list(weights(trained)) == ["b"] and not manifest.has(trained, "04_evaluation")
    manifest.restore(trained)
    assert weights(trained) == {"a": b"old", "b": b"old"} and manifest.has(trained, "04_evaluation")


def test_advice_gives_a_path_that_works_from_anywhere(trained, monkeypatch, capsys):
    monkeypatch.chdir(trained / "models")
    train(relative := Path(".."), "a", b"new")
    assert f"`reviewlm restore {trained}`" in capsys.readouterr().err
    with pytest.raises(InputError, match=f"`reviewlm report --out {trained}`"):
        manifest.read(relative, "03_training-a", "missing")
