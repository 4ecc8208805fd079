import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from reviewlm import InputError
from reviewlm.lstm.recipe import Recipe
from reviewlm.lstm.vocabulary import PAD, Vocabulary
from reviewlm.settings import Settings
from reviewlm.training.batches import Batch, Sequences
from reviewlm.training.loop import Trainer, keep_best, learning_rate, mean_loss, train
from reviewlm.training.objectives import SampledTeacherForcing
from reviewlm.training.setup import new_model
from reviewlm.writer.generator import Generator

WORDS = Vocabulary(tuple("abcdef"))
SEQUENCES = Sequences.encode(["a b", "c d e f a", "z"], [0, 1, 1], WORDS)


def fit(reviews, name="narrow", held_out=None, **changes):
    settings = Settings(**{"narrow_size": 16, "epochs": 8, "batch_size": 16} | changes)
    vocabulary = Vocabulary.build(reviews["text"], 100)
    training = Sequences.encode(reviews["text"], reviews["topic"], vocabulary)
    validation = training if held_out is None else Sequences.encode(held_out, [0] * len(held_out), vocabulary)
    model = new_model(recipe := Recipe.of(name, settings), vocabulary, 3, training, "cpu")
    history = list(keep_best(model, train(model, training, validation, recipe)))
    return Generator(name, model, vocabulary, ["food", "music", "clothes"], settings), history, validation


def test_steered_alone_can_have_epochs_of_its_own():
    shared, own = Settings(epochs=30), Settings(epochs=30, steered_epochs=6)
    assert Recipe.of("steered", shared).epochs == Recipe.of("wide", own).epochs == 30
    assert Recipe.of("steered", own).epochs == 6


def test_a_review_starts_with_its_cluster_and_ends_with_the_end_token():
    rows = [" ".join(map(WORDS.token, row)) for row in SEQUENCES.padded([1, 0, 2]).tolist()]
    assert rows == [
        "<SOR 1> c d e f a <EOR>",
        "<SOR 0> a b <EOR> <PAD> <PAD> <PAD>",
        "<SOR 1> <UNK> <EOR> <PAD> <PAD> <PAD> <PAD>",
    ]


def test_padding_changes_no_loss(random_model):
    model, batch = random_model(), F.pad(SEQUENCES.padded([0, 1, 2]), (0, 5), value=PAD)
    together = model.loss(*SEQUENCES.packed([0, 1, 2]))
    assert_close(together, sum(model.loss(*SEQUENCES.packed([row])) for row in range(3)))

    state, padded = model.initial_state(3), 0
    for inputs, targets in zip(batch.T[:-1], batch.T[1:], strict=True):
        hidden, state = model.step(inputs, state)
        logits = F.linear(hidden, *model.softmax_layer())
        padded += F.cross_entropy(logits, targets, ignore_index=PAD, reduction="sum")
    assert_close(together, padded)


def test_batches_hold_every_review_once_and_little_padding(rng):
    lengths = rng.integers(1, 60, 1_003)
    sequences = Sequences.encode(["a " * n for n in lengths], range(1_003), WORDS)
    batches = [sequences.padded(rows) for rows in sequences.batches(10, rng)]
    assert len(batches) == 101
    assert sorted(int(i) - len(WORDS) for batch in batches for i in batch[:, 0]) == list(range(1_003))
    assert sum(int((batch == PAD).sum()) for batch in batches) < 0.1 * lengths.sum()


def test_an_untrained_models_perplexity_is_about_the_vocabulary_size(rng):
    vocabulary = Vocabulary(tuple(f"w{i}" for i in range(500)))
    texts = [" ".join(rng.choice(vocabulary.words, 10)) for _ in range(100)]
    sequences = Sequences.encode(texts, [0] * 100, vocabulary)
    model = new_model(Recipe(hidden_size=100), vocabulary, 1, sequences)
    assert math.exp(mean_loss(model, sequences)) == pytest.approx(len(vocabulary), rel=0.03)


@pytest.mark.parametrize("initialisation", ["long-memory", "plain"])
def test_a_model_trained_on_separable_clusters_obeys_its_start_token(toy_reviews, initialisation):
    generator, _, _ = fit(toy_reviews, initialisation=initialisation, epochs=25, dropout=0)
    written = generator.generate("all", 100)
    topics = written["text"].map(toy_reviews.set_index("text")["topic"])
    assert (topics == written["cluster"]).mean() > 0.85


def test_only_a_learned_initial_state_moves(toy_reviews):
    assert fit(toy_reviews, "narrow", epochs=1)[0].model.layers[0].initial.all()
    assert not fit(toy_reviews, "narrow-zero", epochs=1)[0].model.layers[0].initial.any()


def test_the_best_epoch_is_kept(toy_reviews):
    generator, history, validation = fit(toy_reviews, held_out=["very was the . my", "too the my was"])
    losses = [epoch["validation_loss"] for epoch in history]
    assert min(losses) < losses[-1] - 0.1
    assert mean_loss(generator.model, validation) == pytest.approx(min(losses))


def test_the_seed_decides_the_weights(toy_reviews):
    first, again, other = (fit(toy_reviews, epochs=1, seed=seed)[0].model.output_weight for seed in (1, 1, 2))
    assert torch.equal(first, again) and not torch.equal(first, other)


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("clip_norm", [0.01, 100])
def test_the_updates_are_plain_adams_after_clipping(random_model, tied, clip_norm):
    ours, plain = random_model(tied=tied), random_model(tied=tied)
    trainer = Trainer(ours, SEQUENCES, Recipe(learning_rate=0.1, clip_norm=clip_norm))
    optimizer = torch.optim.Adam(plain.parameters(), 0.1)
    for rows in ([0, 1], [2], [1, 2], [0]):
        trainer.step(np.array(rows))
        optimizer.zero_grad()
        (plain.loss(*SEQUENCES.packed(rows)) / SEQUENCES.words).backward()
        torch.nn.utils.clip_grad_norm_(plain.parameters(), clip_norm)
        optimizer.step()
    assert_close(ours.state_dict(), plain.state_dict(), rtol=1e-4, atol=1e-4)


def test_the_loss_at_a_temperature_is_that_of_the_divided_logits(random_model):
    model, (inputs, targets) = random_model(tied=True), SEQUENCES.packed(range(3))
    expected = F.cross_entropy(F.linear(model(inputs), *model.softmax_layer()) / 0.6, targets)
    assert mean_loss(model, SEQUENCES, temperature=0.6) == pytest.approx(expected.item())


def test_dropout_drops_its_share_keeps_the_mean_and_rests_in_evaluation(random_model):
    model, ones = random_model(dropout=0.2), torch.ones(100_000)
    dropped = model.train().dropout(ones, 0.2)
    assert set(dropped.tolist()) == {0, 1.25} and dropped.mean().item() == pytest.approx(1, abs=0.01)
    assert model.eval().dropout(ones, 0.2).all()


def test_the_learning_rate_falls_only_during_the_cooldown():
    rates = [learning_rate(done, Recipe(learning_rate=0.1, cooldown=0.5)) for done in (0, 0.5, 0.75, 1)]
    np.testing.assert_allclose(rates, [0.1, 0.1, 0.05, 0])
    assert learning_rate(0.99, Recipe(learning_rate=0.1, cooldown=0)) == 0.1


def test_divergence_is_explained(random_model):
    model = random_model()
    model.output_bias.data[0] = torch.nan
    with pytest.raises(InputError, match=r"learning_rate.*another seed"):
        next(train(model, SEQUENCES, SEQUENCES, Recipe()))


def test_a_sampled_softmax_that_draws_every_word_is_the_full_one(random_model):
    model, batch = random_model(tied=True), Batch(SEQUENCES, range(3))
    sampled, full = (
        SampledTeacherForcing(model, SEQUENCES.frequencies(9), draws=1_000)(batch),
        model.loss(*batch.packed()),
    )
    assert_close(sampled, full)
    assert_close(*(torch.autograd.grad(loss, list(model.parameters())) for loss in (sampled, full)))


def test_a_sampled_softmax_learns_the_true_probabilities(rng):
    """Each word has one frequency, whatever came before. Without the correction, rare words would get too much."""
    vocabulary, true = Vocabulary(tuple(f"w{i}" for i in range(300))), (zipf := np.arange(1, 301) ** -1.2) / zipf.sum()
    sequences = Sequences.encode(rng.choice(vocabulary.words, 6_000, p=true), [0] * 6_000, vocabulary)
    recipe = Recipe(4, dropout=0, epochs=6, batch_size=30, learning_rate=0.03, cooldown=1, sampled_softmax=20)
    model = new_model(recipe, vocabulary, 1, sequences, "cpu")
    list(train(model, sequences, sequences, recipe))
    hidden, _ = model.step(torch.tensor([len(vocabulary)]), model.initial_state(1))
    logits = F.linear(hidden, *model.softmax_layer())
    assert logits.softmax(1)[0, -250:].sum().item() == pytest.approx(true[-250:].sum(), rel=0.15)
