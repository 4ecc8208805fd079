"""Work that is cut short goes on where it stopped, and ends as if it never had."""

import contextlib
import itertools
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
import torch
from test_report import SETTINGS
from torch.testing import assert_close

from reviewlm import Run
from reviewlm.clusters import embedding
from reviewlm.lstm.recipe import MODELS, Recipe
from reviewlm.lstm.vocabulary import Vocabulary
from reviewlm.run import cache
from reviewlm.run.checkpoints import Checkpoints
from reviewlm.training.batches import Sequences
from reviewlm.training.loop import keep_best, train
from reviewlm.training.setup import new_model

CHAPTERS = Recipe(hidden_size=8, epochs=4, batch_size=32, learning_rate=0.01, learned_state=False)
OURS = replace(CHAPTERS, **MODELS["steered"] | {"hidden_size": 8, "epochs": 4, "sampled_softmax": 5})


@pytest.fixture
def start(toy_reviews):
    vocabulary = Vocabulary.build(toy_reviews["text"], 99)
    reviews = Sequences.encode(toy_reviews["text"], toy_reviews["topic"], vocabulary)
    return lambda recipe: (new_model(recipe, vocabulary, 3, reviews, "cpu"), reviews, reviews)


@pytest.mark.parametrize("recipe", [CHAPTERS, OURS])
@pytest.mark.parametrize("stops", [[1], [2, 3], [4]])
def test_training_that_is_resumed_equals_unbroken_training(start, tmp_path, recipe, stops):
    unbroken = start(recipe)
    expected = [epoch["validation_loss"] for epoch in keep_best(unbroken[0], train(*unbroken, recipe))]
    for stop in stops:
        for epoch in Checkpoints(tmp_path, *start(recipe)).train():
            torch.rand(stop)
            if epoch["epoch"] == stop:
                break
    saved = Checkpoints(tmp_path, *(resumed := start(recipe)))
    assert saved.done == stops[-1]
    assert [epoch["validation_loss"] for epoch in keep_best(resumed[0], saved.train())] == expected
    assert_close(resumed[0].state_dict(), unbroken[0].state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("stop", [1, 5, 99])
def test_patience_and_passages_go_on_where_they_stopped(start, tmp_path, stop):
    def saved(folder):
        model, reviews, _ = start(replace(OURS, epochs=99, patience=2, cooldown=0.5, learning_rate=0.1))
        return Checkpoints(tmp_path / folder, model, reviews.take(range(40)), reviews, reviews)

    expected = [epoch["validation_loss"] for epoch in saved("unbroken").train()]
    list(itertools.islice(saved("broken").train(), stop))
    assert [epoch["validation_loss"] for epoch in saved("broken").train()] == expected and 5 < len(expected) < 99


@pytest.mark.parametrize("first", ["whole", "interrupted", "saved and discarded"])
def test_training_a_second_time_starts_from_the_first_weights(start, tmp_path, first):
    unbroken = start(OURS)
    expected = [epoch["validation_loss"] for epoch in train(*unbroken, OURS)]
    saved = Checkpoints(tmp_path, *(twice := start(OURS)))
    list(itertools.islice(saved.train(), 2 if first == "interrupted" else None))
    if first == "saved and discarded":
        shutil.rmtree(tmp_path)
    assert [epoch["validation_loss"] for epoch in saved.train()] == expected
    assert_close(twice[0].state_dict(), unbroken[0].state_dict(), rtol=0, atol=0)


def test_saved_epochs_serve_no_other_training_and_not_when_damaged(start, tmp_path):
    def done(model, training, validation):
        return Checkpoints(tmp_path, model, training, validation).done

    list(Checkpoints(tmp_path, *(trained := start(CHAPTERS))).train())
    model, reviews, *_ = start(CHAPTERS)
    assert done(*start(CHAPTERS)) == 4
    assert done(*trained) == done(*start(replace(CHAPTERS, dropout=0.1))) == 0
    assert done(model, replace(reviews, tokens=reviews.tokens.flip(0)), reviews) == 0
    os.truncate(next(tmp_path.rglob("weights-2.*")), 900)
    assert done(*start(CHAPTERS)) == 0


def test_embedding_goes_on_with_the_same_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(embedding, "BLOCK", 4)
    texts = [f"review {i**3}" for i in range(18)]
    first = cache.embedder(tmp_path, "any", save=True, revision="1")
    blocks = first.missing(texts)
    for i, block in enumerate(blocks[:3]):
        first.store.add(str(i), embedding.text_keys(block), np.ones((len(block), 2)))
    os.truncate(next(tmp_path.rglob("2.safetensors")), 150)
    assert cache.embedder(tmp_path, "any", revision="1").missing(texts) == blocks[2:]


@pytest.fixture
def launch(toy_reviews, tmp_path, monkeypatch):
    """Starts a report in a process group of its own, as a terminal does. It has two kernels."""
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    toy_reviews.to_csv(tmp_path / "r.csv", index=False)
    command = [sys.executable, "-m", "reviewlm", "studies", "--data", "r.csv", "--set", *SETTINGS]
    command += ["models=narrow,steered", "steered_size=16", "epochs=40"]

    def launch(out):
        options = {"cwd": tmp_path, "start_new_session": True, "stderr": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen([*command, "--out", out], **options))
        return started[-1]

    started = []
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would hand on SIG_IGN
    yield launch
    signal.signal(signal.SIGINT, before)
    for process in started:
        process.kill()


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.02)


def newest(folder):
    """When a result was last written. What was asked for is written at every start, and is none."""
    with contextlib.suppress(FileNotFoundError):  # the report is at work
        results = (path for path in folder.glob("*/**/*.*") if not re.search("request.json|studies.txt", path.name))
        return max((path.stat().st_mtime_ns for path in results), default=0)
    return 0


@pytest.mark.slow
def test_ten_kills_end_in_the_weights_of_an_unbroken_report(launch, tmp_path, rng):
    def saved(folder):
        return {
            path.relative_to(folder): path.read_bytes()
            for path in [*folder.glob("models/*/*.safetensors"), *folder.glob("clusters/*.safetensors")]
        }

    assert launch("unbroken").wait() == 0
    folder, resumed = tmp_path / "killed", 0
    for _ in range(10):
        process, before = launch("killed"), newest(folder)
        wait_for(lambda before=before: newest(folder) > before, process)  # or most kills would hit the imports
        time.sleep(rng.uniform(0, 1))
        process.kill()
        assert process.wait() == -signal.SIGKILL
        resumed += any(folder.glob("cache/epochs/*/*/state-*"))
    assert launch("killed").wait() == 0 and resumed >= 2
    assert len(saved(folder)) == 3 and saved(folder) == saved(tmp_path / "unbroken")
    assert Run(folder).metrics["steering"] == Run(tmp_path / "unbroken").metrics["steering"]


@pytest.mark.slow
def test_a_second_report_is_refused_and_ctrl_c_stops_the_first_with_its_kernel(launch, tmp_path):
    import psutil

    first = launch("run")
    wait_for(lambda: any(tmp_path.glob("run/cache/epochs/*/*/state-*")), first)
    second = launch("run")
    assert second.wait() == 2 and "Another run is at work" in second.stderr.read()
    kernels = psutil.Process(first.pid).children()
    os.killpg(first.pid, signal.SIGINT)
    assert first.wait() == 130 and kernels and not any(kernel.is_running() for kernel in kernels)
    log = first.stderr.read()
    assert log.endswith("The same command goes on from here.\n") and "died" not in log and "Traceback" not in log
