"""Work that is done once: kept arrays, a finished stage's best epochs, and the shortlist and batches of sampling."""

import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from reviewlm import InputError, Run, kept, pretrained
from reviewlm.decoding import guidance, processors
from reviewlm.decoding.hypotheses import Policy, forced_tokens
from reviewlm.decoding.sampling import sample
from reviewlm.fluent.backbone import Backbone
from reviewlm.kept import Kept
from reviewlm.lstm.vocabulary import EOR, PAD
from reviewlm.run import cache, checkpoints
from reviewlm.run.stages import SYNTHETIC
from reviewlm.training.loop import Trainer
from reviewlm.writer import generator as generating

SAVED = Path(__file__).parent / "runs/format-3"


def test_an_array_is_made_once_for_each_key_and_again_if_its_file_is_damaged(tmp_path):
    made = []

    def get(key, kept=Kept(tmp_path), **options):  # noqa: B008
        return kept(key, "kept", lambda: made.append(key) or {"a": np.arange(len(made))}, **options)["a"].tolist()

    assert [get([np.zeros(2)]), get([np.ones(2)]), get([np.zeros(2)])] == [[0], [0, 1], [0]]
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes()[:-3])
    assert len(get([np.zeros(2)])) == 3
    assert [len(get(key, name="latest")) for key in "aab"] == [4, 4, 5] and len(list(tmp_path.iterdir())) == 3
    (tmp_path / "file").touch()
    for nowhere in (Kept(tmp_path / "unused", saves=False), Kept(tmp_path / "file")):
        assert get("c", nowhere) != get("c", nowhere) and not (tmp_path / "unused").exists()


def test_a_stage_finds_what_fluent_wrote_and_a_reader_writes_anew(tmp_path, monkeypatch):
    run = Run(shutil.copytree(SAVED, tmp_path / "run"), device="cpu")
    run.saves = True
    write = partial((fluent := run.generator("fluent", cleaned=True)).generate, 0, 2, max_words=3)
    first = write()
    monkeypatch.setattr(Backbone, "continuations", lambda *_: 1 / 0)
    assert write().equals(first)
    others = [{"seed": 1}, {"guidance": 1}, {"temperature": 1}, {"prefix": "My"}, {"no_repeat": 2}]
    own = replace(fluent, guidance=(*fluent.guidance, partial(lambda step, scores: scores)))
    for anew in [*(partial(write, **options) for options in others), partial(own.generate, 0, 2, max_words=3)]:
        with pytest.raises(ZeroDivisionError):
            anew()
    with pytest.raises(ZeroDivisionError):
        Run(run.path, device="cpu").generator("fluent", cleaned=True).generate(0, 2, max_words=3)


@pytest.mark.parametrize("wrong", [{"cluster": 9}, {"n": 0}, {"top_p": 2}, {"decoder": "x"}, {"where": {"rating": 9}}])
def test_a_wrong_option_is_refused_before_the_backbone_loads(wrong):
    pretrained.unload()
    fluent = Run(SAVED, device="cpu").generator("fluent")
    with pytest.raises(InputError):
        fluent.generate(**wrong)
    assert "network" not in vars(fluent.model.backbone)


@pytest.mark.parametrize("patience", [0, 1])
def test_a_finished_study_keeps_the_best_epoch_alone_and_trains_no_more(tmp_path, monkeypatch, patience):
    run = Run(shutil.copytree(SAVED, tmp_path / "run"), device="cpu")
    recipe = run.recipe("mine", hidden_size=4, epochs=3, patience=patience)
    history = list((first := run.fit("mine", recipe, run.settings_of([]), stage="07_steering")).epochs())
    cache.discard_epochs(run.path, "07_steering")
    assert sum(path.stat().st_size > 1_000 for path in run.path.glob("cache/epochs/*/*/weights-*")) == 1
    monkeypatch.delattr(Trainer, "step")
    again = run.fit("mine", recipe, run.settings_of([]), stage="07_steering")
    assert list(again.epochs()) == history
    assert_close(again.generator.model.state_dict(), first.generator.model.state_dict())


def test_epochs_are_found_only_for_the_code_that_trained_them(tmp_path, monkeypatch):
    def found():
        return run.fit("fluent", stage=SYNTHETIC).checkpoints.done

    run = Run(shutil.copytree(SAVED, tmp_path / "run"), device="cpu")
    monkeypatch.setattr(kept, "PACKAGE", package := shutil.copytree(kept.PACKAGE, tmp_path / "package"))
    monkeypatch.setattr(checkpoints, "source_hash", kept.source_hash.__wrapped__)  # as in a new process each time
    list(run.fit("fluent", stage=SYNTHETIC).epochs())
    assert found() == 2
    (package / "fluent/model.py").write_text("")
    assert found() == 0


def test_saved_samples_follow_a_new_name(tmp_path):
    (run := Run(shutil.copytree(SAVED, tmp_path / "run"))).rename({0: "mine"})
    assert set(run.samples("fluent").query("cluster == 0")["cluster_name"]) == {"mine"}


def test_fluent_writes_the_same_from_a_shortlist(monkeypatch):
    fluent = Run(SAVED, device="cpu").generator("fluent", cleaned=True)
    write = partial(fluent.generate, "all", 4, max_words=12, no_repeat=3)
    short = write()
    monkeypatch.setattr(generating, "SHORTLIST", 0)
    assert write().equals(short) and guidance.takes_shortlist(fluent.guidance)
    assert not guidance.takes_shortlist(guidance.with_option(fluent.guidance, "strengths", torch.zeros(3)))
    assert not guidance.takes_shortlist((*fluent.guidance, partial(processors.bar, ids=[5])))


def test_reviews_that_a_batch_has_no_room_for_come_out_the_same(random_model, monkeypatch):
    def write():
        return sample(Policy(model), forced_tokens([[9], [10, 4, 5]] * 20, 12), rng=torch.Generator().manual_seed(0))

    model, starts = random_model(), []
    expected, start = write(), model.start
    monkeypatch.setattr(model, "reviews_at_once", lambda length: 40 // length**2 + 1)
    monkeypatch.setattr(model, "start", lambda conditions: starts.append(len(conditions)) or start(conditions))
    assert_close(write(), expected)
    assert starts[0] == 40 and set(starts[1:]) == {1}


def test_the_tally_of_chances_is_what_many_draws_count(random_model):
    model, counts = random_model(start_tokens=3, every_step=True), []
    tally = partial(guidance.tally, temperature=1, counts=counts, size=9, sides=torch.tensor([0]))
    ids, *_ = sample(
        Policy(model, guidance=[tally]), forced_tokens([[9]] * 3_000, 6), rng=torch.Generator().manual_seed(0)
    )
    expected, drawn = torch.cat(counts).sum(0), ids[:, 1:][ids[:, 1:] != PAD].bincount(minlength=9).double()
    assert expected.sum() == pytest.approx(drawn.sum()) and drawn[EOR] == 3_000
    assert ((expected - drawn).abs() <= 4 * expected.sqrt()).all()


def test_a_kept_file_with_zeros_inside_is_made_again(tmp_path):
    def ones():
        return Kept(tmp_path)("key", "kept", lambda: {"ones": np.ones(99)})["ones"]

    ones()
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:-16] + bytes(16))
    assert ones().all()
