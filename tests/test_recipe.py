"""What `steered` adds to plain training: further text, weight dropout and averaging."""

import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from torch.testing import assert_close

from reviewlm import Run
from reviewlm.lstm.recipe import Recipe
from reviewlm.lstm.vocabulary import Vocabulary
from reviewlm.text.passages import later_passages
from reviewlm.training import loop
from reviewlm.training.averaging import RECENCY
from reviewlm.training.batches import Batch, Sequences
from reviewlm.training.curriculum import MOST, Curriculum
from reviewlm.training.loop import Trainer, mean_loss
from reviewlm.training.setup import new_model

WORDS = Vocabulary(tuple("abc"))
PLAIN = Recipe(hidden_size=6, dropout=0, epochs=3, batch_size=2, learning_rate=0.05)


def encoded(texts, cluster=0):
    return Sequences.encode(texts, [cluster] * len(texts), WORDS)


def test_passages_are_the_rest_of_training_reviews_and_never_held_out_text():
    rows = [
        ("train", "good .", "Good. Quite cheap! Held out. It broke"),
        ("train", "fine .", "Fine. Loud one two three four five. Quite cheap!"),
        ("train", "short .", "Short."),
        ("train", "held out .", "Held out. A copy's secret."),
        ("test", "held out .", "Held out. A secret."),
        ("validation", "other .", "Other. Another secret."),
    ]
    reviews = pd.DataFrame(rows, columns=["split", "text", "original"])
    found = later_passages(reviews, reviews["original"], {"tokenizer": "words", "sentences": 1, "max_words": 4})
    assert found == ["quite cheap !", "loud one two three", "four five .", "it broke"]


@pytest.mark.parametrize("epochs", [1, 2, 5, 8])
@pytest.mark.parametrize("available", [1, 30, 1_000])
def test_a_passage_is_read_once_and_the_last_epoch_has_every_review(rng, epochs, available):
    recipe = Recipe(epochs=epochs, batch_size=7)
    curriculum = Curriculum(encoded(["a b"] * 100), encoded(["c c"] * available, cluster=1), recipe)
    batches = [curriculum.batches(epoch, rng) for epoch in range(epochs)]
    rows = [np.concatenate(epoch) for epoch in batches]
    assert [*map(len, batches)] == [*map(curriculum.steps, range(epochs))]
    assert max(map(len, rows)) <= MOST * 100 + 2 and set(rows[-1]) >= set(range(100))
    passages = Counter(row for row in np.concatenate(rows) if row >= 100)
    expected = min(available, {1: 25, 2: 75}.get(epochs, 375))
    assert passages == dict.fromkeys(range(100, 100 + expected), 1)
    assert curriculum.texts.padded([100]).tolist() == encoded(["c c"], cluster=1).padded([0]).tolist()


def test_an_averaged_model_shows_the_mean_of_weights_that_it_does_not_disturb():
    def trainer(recipe):
        reviews = encoded(["a b", "c a b"])  # one update an epoch
        return Trainer(new_model(recipe, WORDS, 1, reviews, "cpu"), reviews, recipe), reviews

    def course(recipe):
        made, reviews = trainer(recipe)
        return [made.model.layers[0].w_h.detach().clone() for _ in made.epochs(reviews)]

    plain, means = course(PLAIN), course(replace(PLAIN, averaged=True))
    expected = plain[0]
    for updates, (weights, mean) in enumerate(zip(plain, means, strict=True)):
        expected = (updates * expected + RECENCY * weights) / (updates + RECENCY)
        assert_close(mean, expected)
    assert not torch.allclose(means[-1], plain[-1])


def test_weight_dropout_leaves_its_share_of_the_recurrent_weights_out_of_a_batch():
    reviews, recipe = encoded(["a b c a b"]), replace(PLAIN, hidden_size=30, weight_dropout=0.3)
    model = new_model(recipe, WORDS, 1, reviews, "cpu")
    model.loss(*reviews.packed([0])).backward()
    assert (model.layers[0].w_h.grad == 0).double().mean() == pytest.approx(0.3, abs=0.03)
    assert mean_loss(model, reviews) == mean_loss(
        new_model(replace(recipe, weight_dropout=0), WORDS, 1, reviews), reviews
    )


@pytest.mark.parametrize(("name", "reads_on"), [("steered", True), ("narrow", False)])
def test_steered_alone_reads_on_in_its_training_reviews_and_under_the_null_cluster(
    tmp_path, monkeypatch, name, reads_on
):
    run, read = Run(shutil.copytree(Path(__file__).parent / "runs/format-2", tmp_path / "run"), device="cpu"), []
    cleaning = run.cleaning | {"sentences": 1}
    ending = run.reviews["split"].map({"train": " soup soup soup ."}).fillna(" flute flute flute .")
    monkeypatch.setattr(Run, "cleaning", cleaning)
    monkeypatch.setattr(Run, "originals", run.reviews["text"] + ending)
    monkeypatch.setattr(loop, "Batch", lambda *parts: read.append(Batch(*parts)) or read[-1])

    fitting = run.fit(name, replace(run.recipe(name), epochs=1))
    list(fitting.epochs())
    vocabulary, rows = fitting.generator.tokenizer, [row.tolist() for batch in read for row in batch.padded()]
    soup, flute = vocabulary.encode("soup flute")
    null = len(vocabulary) + len(run.clusters)
    assert [row[0] for row in rows if row[1:4] == [soup] * 3] == [null] * reads_on
    assert not any(row[1:4] == [flute] * 3 for row in rows)
