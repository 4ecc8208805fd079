"""A report of `fluent` on a tiny backbone, and all that a user then does with it."""

import io
import json
import shutil
import subprocess
from dataclasses import replace

import nbformat
import numpy as np
import pandas as pd
import pytest
import safetensors
import torch
from bs4 import BeautifulSoup
from safetensors.torch import load_file, save_file
from test_devices import on_gpu_path  # noqa: F401
from test_report import SETTINGS, report, reviewlm
from torch.testing import assert_close

from reviewlm import InputError, Run, build_report, pretrained
from reviewlm.decoding.guidance import with_option
from reviewlm.fluent.prompts import Examples
from reviewlm.fluent.setup import with_written
from reviewlm.lstm.vocabulary import EOR
from reviewlm.report.notebooks import NOTEBOOKS
from reviewlm.run import manifest
from reviewlm.settings import PRESETS
from reviewlm.text.original import SENTENCE_END
from reviewlm.training.batches import Sequences

pytestmark = pytest.mark.slow

TYPO = "Zorblaxx"


@pytest.fixture(scope="module")
def data(toy_written, tmp_path_factory):
    table = toy_written.assign(kind=toy_written["topic"].map({0: "food", 1: "music", 2: "wear"}), original_text="mine")
    table.loc[0, "text"] = table["text"][0].replace(" was", f' "{TYPO}" was')
    table.to_csv(path := tmp_path_factory.mktemp("data") / "reviews.csv", index=False)
    return path


@pytest.fixture(scope="module")
def changes(tiny_backbone):
    return ["models=steered,fluent", "steered_size=16", "epochs=2", "condition=kind", f"backbone={tiny_backbone}"]


@pytest.fixture(scope="module")
def finished(data, changes, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "2")  # for two kernels
        status, _, err = report(data, folder := tmp_path_factory.mktemp("runs") / "run", *changes, command="studies")
    assert status == 0, err
    return folder


@pytest.fixture(scope="module")
def run(finished):
    return Run(finished, device="cpu")


@pytest.fixture(scope="module")
def fluent(run):
    return run.generator("fluent")


def accuracy(run, written):
    return (written["cluster"] == run.assign(written["text"])).mean()


def test_the_lstm_steers_a_backbone_that_ignores_the_cluster(run, fluent):
    assert run.metrics["models"]["fluent"]["cluster_accuracy"] > 0.85
    assert accuracy(run, fluent.generate("all", 40, guidance=0)) < 0.55


def test_more_drafts_give_more_control_where_the_steering_is_weak(run, fluent):
    one, many = (accuracy(run, fluent.generate("all", 40, guidance=0.3, drafts=drafts)) for drafts in (1, 6))
    assert many > one + 0.1


def test_a_preset_lends_its_backbone_and_drafts_to_a_saved_run(run, fluent, tiny_backbone, tmp_path, monkeypatch):
    weights = (other := shutil.copytree(tiny_backbone, tmp_path / "other")) / "model.safetensors"
    save_file({name: one * 0.9 for name, one in load_file(weights).items()}, weights, {"format": "pt"})
    monkeypatch.setitem(PRESETS, "best", {"backbone": str(other), "drafts": 5})
    best = run.generator("fluent", cleaned=True, preset="best")
    written = best.generate("all", 10)
    assert best.sampling.drafts == 5 and set(written["backbone"]) == {str(other)} and accuracy(run, written) > 0.8
    assert best.score("The soup was hot.", 0)["log_likelihood"][0] != fluent.score("The soup was hot.", 0).iloc[0, 3]
    with pytest.raises(InputError, match="other tokens"):
        run.generator("fluent", preset="quick")


@pytest.mark.parametrize("options", ["--model steered --drafts 2", "--model steered --preset best", "--drafts 0"])
def test_drafts_and_presets_are_refused_where_they_mean_nothing(finished, options):
    status, _, err = reviewlm("generate", finished, *options.split())
    assert (status, err.count("\n")) == (2, 1) and options.split()[-2][2:] in err


def test_the_run_keeps_what_was_written_and_the_users_column(run):
    assert set(run.reviews["original_text"]) == {"mine"}
    assert run.originals.str.contains(f'"{TYPO}"').sum() == 1


def test_only_the_lstm_is_saved_and_it_writes_the_measured_reviews_again(run, fluent, tiny_backbone):
    description = json.loads((run.path / "models/fluent/model.json").read_bytes())
    assert description["backbone"] == {"name": str(tiny_backbone), "revision": fluent.model.backbone.files.revision}
    with safetensors.safe_open(run.path / "models/fluent/weights.safetensors", "pt") as file:
        assert not [key for key in file.keys() if "backbone" in key or "attn" in key]  # noqa: SIM118
    measured = run.samples("fluent")
    unfiltered = run.generator("fluent", cleaned=True).generate("all", 20)
    assert unfiltered["original_text"].tolist() == measured["original_text"].tolist()
    assert run.assign(measured["original_text"]) == measured["assigned"].tolist()


def test_the_page_opens_with_its_first_draws(run):
    opening = BeautifulSoup((run.path / "report.html").read_bytes(), "html.parser").select_one(".findings")
    first = run.samples("fluent").groupby("cluster")["original_text"].first()
    assert [row("td")[1].text for row in opening.select_one("table").select("tbody tr")] == first.tolist()
    assert "strong detector AUC" in opening.text and "We fitted steered and fluent to the judge" in opening.text
    assert "The model steered hits" in opening.text and "does not keep it" not in opening.text


def test_a_word_of_one_customer_reaches_no_prompt_and_no_review(run, fluent):
    prompts = fluent.model.backbone.tokenizer.decode_each(fluent.model.prompts.tolist())
    assert all("Review:" in prompt and TYPO not in prompt for prompt in prompts)
    for model in run.models:
        assert not run.generator(model).generate("all", 100, guidance=6)["text"].str.contains("(?i)zorb").any()


def test_where_every_review_has_a_rare_word_the_prompts_still_hold_reviews(run, fluent):
    training = with_written(run.reviews, run.originals, {}).assign(merit=0.0)
    prompts = Examples.of(training, {"was"}, 2).prompts(fluent.tokenizer.library, np.array([[0]]), 320)
    assert "soup" in fluent.model.backbone.tokenizer.decode(prompts[0].tolist()) and prompts.shape[1] > 100


@pytest.mark.parametrize("decoder", ["sample", "greedy", "beam", "variable-beam"])
@pytest.mark.parametrize("prefix", ["", "My"])
def test_every_decoder_ends_its_sentence_and_agrees_with_score(run, fluent, decoder, prefix):
    written = fluent.generate("all", 1 if decoder == "greedy" else 2, decoder=decoder, prefix=prefix, max_words=2)
    assert all(text.startswith(prefix) and SENTENCE_END.search(text) for text in written["text"])
    assert written["text"].str.count(" ").min() >= 3 and accuracy(run, written) > 0.6
    for row in written.itertuples():
        assert fluent.score(row.text, row.cluster)["log_likelihood"][0] == pytest.approx(row.log_likelihood, abs=0.3)


def test_even_noise_ends_with_a_stop(fluent):
    noisy = replace(fluent, guidance=with_option(fluent.guidance, "share", 1e-30))
    assert all(map(SENTENCE_END.search, noisy.generate("all", 20, temperature=50, max_words=5)["text"]))


@torch.inference_mode()
def test_each_step_is_a_distribution_and_reads_as_training_does(fluent):
    model, texts = fluent.model, ["My soup was very very salty. The drum was loud."]
    ids = Sequences.encode(texts, [1], fluent.tokenizer).padded([0])[0, 1:]
    state, expected = model.start(torch.tensor([1])), 0
    for last, word in zip([None, *ids[:-1, None]], ids, strict=True):
        own, null = state.step(last), state.null_step(last)
        assert_close(torch.cat([own, null]).logsumexp(1), torch.zeros(2), atol=1e-4, rtol=0)
        expected += own[0, word].item()
    assert ids[-1] == EOR and fluent.score(texts, 1)["log_likelihood"][0] == pytest.approx(expected, abs=1e-3)


def test_score_finds_the_cluster_and_names_each_token(run, fluent):
    texts = ["The soup was very salty.", "My drum was too loud.", "My skirt was too tight."]
    assert fluent.score(texts)["cluster"].tolist() == run.assign(texts) == [0, 1, 2]
    assert "".join(fluent.score(texts[0], 0, by_word=True)["word"]) == f" {texts[0]}<EOR>"
    with pytest.raises(InputError, match="has room for"):
        fluent.score("soup " * 400)


def test_the_command_filters_and_takes_the_most_readable_model(run):
    command = ["generate", run.path, "--cluster=food", "-n", 4, "--format=csv"]
    _, out, err = reviewlm(*command, "--model=fluent", "--novel", "--verify", "--temperature=2")
    written = pd.read_csv(io.StringIO(out))
    assert written["text"].nunique() == 4 and accuracy(run, written) == 1 and " drawn, " in err
    assert not written["text"].isin(run.originals).any()
    _, out, err = reviewlm(*command)
    written = pd.read_csv(io.StringIO(out))
    assert set(written["model"]) == {"fluent"} == {run.generator().name} and "steered" in run.models
    assert not written["text"][~written["copy"]].isin(run.originals).any()
    real = run.originals[1]
    search = ["--model=steered", "--decoder=greedy", "--max-words=1", "--prefix", real]
    assert reviewlm("generate", run.path, "--cluster=food", *search)[1].startswith(f"[copy] {real}")


def test_training_that_is_cut_short_goes_on_to_the_same_weights(run, fluent, tmp_path):
    copy = Run(shutil.copytree(run.path, tmp_path / "copy"))
    next(copy.fit("fluent").epochs())
    resumed = copy.fit("fluent")
    assert resumed.checkpoints.done == 1 and len(list(resumed.epochs())) == 2
    assert_close(resumed.generator.model.state_dict(), fluent.model.state_dict())


@pytest.mark.usefixtures("on_gpu_path")
def test_it_trains_and_writes_on_the_gpus_path(run, tmp_path):
    pretrained.unload()
    copy = Run(shutil.copytree(run.path, tmp_path / "copy"))
    fitting = Run(copy.path, device="cuda").fit("fluent")
    list(fitting.epochs())
    generator = fitting.finished()
    assert accuracy(run, generator.generate("all", 20)) > 0.85 and 1 < fitting.perplexity("test") < 10
    assert len(generator.generate(0, 2, decoder="beam", prefix="My")) == 2
    pretrained.unload()


def test_the_playground_leads_with_it(finished, fluent):
    cells = [c for c in nbformat.read(NOTEBOOKS / "playground.ipynb", 4).cells if c.cell_type == "code"]
    exec("\n".join(cell.source for cell in cells[1:]), names := {"reports": finished.parent, "n": 3})
    shown = [cell.text for cell in BeautifulSoup(names["result"].value, "html.parser").select("td:first-child")]
    assert shown == fluent.generate(0, 3)["text"].tolist()


def test_two_processes_train_it(data, changes, finished, tmp_path, torchrun):
    copy = shutil.copytree(finished, tmp_path / "copy")
    (copy / manifest.notebook_name("03_training-fluent")).unlink()
    command = [*torchrun, "-m", "reviewlm", "report", "--data", data, "--out", copy, "--set", *SETTINGS, *changes]
    result = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)
    assert result.returncode == 0 and "training in 2 processes" in result.stderr, result.stderr
    assert Run(copy).metrics["models"]["fluent"]["cluster_accuracy"] > 0.85


def test_the_real_backbone_writes_whole_reviews_of_several_sentences(toy_written, tmp_path):
    reviews = toy_written["text"] + ' I told Mr. Lee: "Never again!" We left at noon.'
    small = {"epoch_samples": 2, "test_samples": 10, "comparison_samples": 6, "fluency_model": ""}
    run = build_report(reviews.tolist(), out=tmp_path, models="fluent", clusters=3, sentences=0, **small)
    written = run.samples("fluent")
    assert run.generator().model.backbone.files.name == "HuggingFaceTB/SmolLM2-360M"
    assert run.metrics["models"]["fluent"]["cluster_accuracy"] > 0.7
    assert all(map(SENTENCE_END.search, written["original_text"]))
    assert written["text"].str.count("[.!?]( |$)").median() >= 3
