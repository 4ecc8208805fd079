"""The objectives against exposure bias, on a language so small that every review can be listed."""

import copy
import itertools

import numpy as np
import pytest
import sacrebleu
import torch
import torch.nn.functional as F
from conftest import algorithms
from torch.testing import assert_close

from reviewlm.lstm.recipe import Recipe
from reviewlm.lstm.vocabulary import EOR, Vocabulary
from reviewlm.measures import exposure_bias
from reviewlm.training.batches import Batch, Sequences
from reviewlm.training.loop import Trainer, train
from reviewlm.training.objectives.minimum_risk import MinimumRisk
from reviewlm.training.objectives.mixer import Mixer
from reviewlm.training.objectives.professor_forcing import ProfessorForcing
from reviewlm.training.objectives.rollouts import Attempt, Task
from reviewlm.training.objectives.scheduled_sampling import ScheduledSampling

WORDS = Vocabulary(("a", "b"))
ALLOWED = [EOR, 3, 4]
WORTH = {"": 0.5, "a": 2.0, "b": -1.0, "a a": 0.0, "a b": 1.0, "b a": 4.0, "b b": 0.2}  # all of up to two words
TASK = Task(lambda attempts: [WORTH[attempt.written] for attempt in attempts], WORDS, max_words=2)


@pytest.fixture
def model(random_model):
    return random_model(outputs=len(WORDS))


def reviews(*texts):
    return Sequences.encode(texts, [0] * len(texts), WORDS)


def batch(*texts, done=1.0):
    return Batch(reviews(*texts), range(len(texts)), done)


def next_word(model, text):
    """Log-probabilities after `text`, with nothing of the code under test."""
    state = model.initial_state(1)
    for word in [len(WORDS), *WORDS.encode(text)]:
        hidden, state = model.step(torch.tensor([word]), state)
    return F.linear(hidden[0], *model.softmax_layer()).log_softmax(0)


def chances(model):
    """Of each review in WORTH, when `<PAD>` and `<UNK>` are barred and the end is forced after two words."""

    def chance(text):
        choices = enumerate([*WORDS.encode(text), EOR][:2])
        steps = [next_word(model, text[: 2 * n])[ALLOWED].softmax(0)[ALLOWED.index(word)] for n, word in choices]
        return torch.stack(steps).prod()

    return torch.stack([chance(text) for text in WORTH])


def expected_reward(model, alpha=1):
    sharpened = chances(model) ** alpha
    return sharpened / sharpened.sum() @ torch.tensor(list(WORTH.values())).to(sharpened)


def gradient(loss, module):
    parts = torch.autograd.grad(loss, list(module.parameters()), retain_graph=True, materialize_grads=True)
    return torch.cat([part.flatten() for part in parts])


@pytest.mark.parametrize("alpha", [1, 0.005])
def test_with_every_review_as_a_candidate_the_risks_gradient_is_the_enumerated_one(random_model, alpha):
    model = random_model(outputs=len(WORDS), dropout=0.5)
    expected = gradient(-2 * expected_reward(model, alpha), model)
    risk = MinimumRisk(model.train(), TASK, samples=3_000, alpha=alpha)(batch("a b", "b"))
    assert_close(gradient(risk, model), expected)
    assert model.training


def test_the_real_review_is_a_candidate_once_and_counts_up_to_the_ceiling(model):
    model.output_bias.data[EOR] = 40  # every sample is blank
    for ceiling, mean in [(torch.inf, (0.5 + 4) / 2), (1, (0.5 + 1) / 2)]:
        assert MinimumRisk(model, TASK, alpha=0, ceiling=ceiling)(batch("b a")).item() == pytest.approx(-mean)


def test_reinforces_expected_gradient_is_the_enumerated_one_whatever_the_baseline(model, monkeypatch):
    mixer, mean = Mixer(model, TASK), 0
    torch.nn.init.normal_(mixer.baseline.weight)
    for text, chance in zip(WORTH, chances(model).detach(), strict=True):
        monkeypatch.setattr(Task, "roll_out", lambda *_, text=text: batch(text).padded())
        mean += chance * gradient(mixer(batch("a")), model)
    assert_close(mean, gradient(-expected_reward(model), model))


def test_reinforces_sampled_gradient_comes_near_it(random_model):
    model = random_model(outputs=len(WORDS), dropout=0.5)
    expected = gradient(-expected_reward(model), model)
    sampled = gradient(Mixer(model.train(), TASK)(batch(*["a"] * 40_000)) / 40_000, model)
    assert (sampled - expected).norm() < 0.04 * expected.norm()


@pytest.mark.parametrize(("done", "given"), [(0, 11), (0.25, 6), (0.5, 1), (1, 1)])
def test_mixer_teacher_forces_a_prefix_that_shortens_to_the_opening(model, done, given):
    words, seen = ["a", "b", "b", "a"] * 4, []
    task = Task(lambda attempts: seen.extend(attempts) or [0], WORDS, max_words=20, opening=1)
    mixer = Mixer(model, task, handover=0.5)
    mixer.baseline.bias.data.zero_()  # so that REINFORCE adds nothing
    loss = mixer(batch(" ".join(words), done=done))
    assert (seen[0].prefix.split(), seen[0].real.split()) == (words[:given], words[given:])
    taught = [next_word(model, " ".join(words[:n]))[WORDS.encode(words[n])].item() for n in range(1, given)]
    assert loss.item() == pytest.approx(-sum(taught))


@pytest.mark.parametrize("remedy", [MinimumRisk, Mixer])
def test_training_on_a_reward_finds_the_best_review(model, remedy):
    objective, real = MinimumRisk(model, TASK, alpha=1) if remedy is MinimumRisk else Mixer(model, TASK), reviews("a a")
    assert expected_reward(model) < 2
    recipe = Recipe(epochs=1, batch_size=16, learning_rate=0.03)
    list(train(model, real.take([0] * 16 * 120), real, recipe, objective=objective))
    assert expected_reward(model) > 3.9, "the best review is worth 4"
    if remedy is Mixer:
        hidden, _ = model.step(torch.tensor([len(WORDS)]), model.initial_state(1))
        assert objective.baseline(hidden).item() > 1.5, "the baseline follows the reward"


@pytest.mark.parametrize("most", [0, 0.6])
def test_scheduled_sampling_reaches_its_known_optimum(model, most):
    """Reviews repeat their first word. A share of the first words read are coin tosses, and half of those are wrong."""
    real = reviews(*["a a", "b b"] * 100)
    trainer = Trainer(model, real, Recipe(batch_size=200, learning_rate=0.05), ScheduledSampling(model, most=most))
    for _ in range(200):
        trainer.step(np.arange(200), done=1)
    repeated = [next_word(model, word)[WORDS.encode(word)].exp().item() for word in "ab"]
    assert np.mean(repeated) == pytest.approx(1 - most / 2, abs=0.04)


def test_scheduled_sampling_starts_as_teacher_forcing(model):
    first = batch("a b a z", "b", done=0)
    assert_close(ScheduledSampling(model, most=1)(first), model.loss(*first.packed()))


def test_professor_forcing_draws_free_running_states_to_the_teacher_forced_ones(random_model):
    """Without the likelihood, only the discriminator moves the model. At the optimum the two sets of states agree.

    The words that it draws stay other than the real ones, so their log-probabilities may still give it away.
    """

    def gap_and_accuracy(weight):
        model, real = random_model(outputs=len(WORDS)), reviews(*["a a a a"] * 32)
        model.output_bias.data[EOR], model.output_bias.data[3] = -30, -3  # on its own, it seldom writes an a
        model.loss = lambda *_: 0 * model.layers[0].bias.sum()
        professor = ProfessorForcing(model, weight=weight)
        trainer = Trainer(model, real, Recipe(batch_size=32, learning_rate=0.03), professor)
        for _ in range(150):
            trainer.step(np.arange(32))
        behaviour, counted = professor.behaviour(real.padded(range(32)))
        forced, free = behaviour[counted][:, :-1].chunk(2)
        return (forced - free).norm().item(), np.mean(professor.accuracies[-30:])

    (gap, _), (gap_alone, accuracy_alone) = gap_and_accuracy(1), gap_and_accuracy(0)
    assert accuracy_alone > 0.95 and gap < 0.05 * gap_alone


@pytest.mark.parametrize(
    ("right", "generator_learns", "discriminator_learns"),
    [(150, False, True), (151, True, True), (198, True, True), (199, True, False)],
)
def test_who_learns_depends_on_the_discriminators_accuracy(model, right, generator_learns, discriminator_learns):
    class Rigged(torch.nn.Linear):
        def forward(self, states, counted):
            answers = torch.tensor([1.0] * 100 + [-1.0] * 100) * torch.tensor([1] * right + [-1] * (200 - right))
            return answers[-len(states) :] + 0.01 * super().forward(states).mean((1, 2))

    professor, real = ProfessorForcing(model), batch(*["a b"] * 100)
    professor.discriminator = Rigged(5, 1).double()
    loss = professor(real)
    beyond_teacher_forcing = gradient(loss - model.loss(*real.packed()), model)
    assert (beyond_teacher_forcing.norm() > 1e-9) == generator_learns
    assert gradient(loss, professor.discriminator).any() == discriminator_learns


def test_a_discriminator_that_learns_alone_finds_drift_and_leaves_the_model_as_it_was(model):
    torch.manual_seed(0)
    real, before = reviews(*["a a a a"] * 64), copy.deepcopy(model.state_dict())
    model.output_bias.data[EOR] = before["output_bias"][EOR] = -30
    professor = ProfessorForcing(model)
    assert professor.accuracy(real.padded(range(64))) < 0.8
    assert professor.warmed_up(real, 30).accuracy(real.padded(range(64))) > 0.95
    assert_close(model.state_dict(), before, rtol=0, atol=0)
    assert all(weights.grad is None for weights in professor.parameters())


def test_neither_ends_nor_padding_reach_the_discriminator(model):
    """From those it could tell which of a pair was cut, and would seem to find a drift where there is none."""
    professor, real = ProfessorForcing(model), reviews(*["a b", "b a a b a"] * 25).padded(range(50))
    behaviour, counted = professor.behaviour(real)
    assert counted[:50].equal(counted[50:]) and not (real[:, 1:][counted[:50]] == EOR).any()
    junk = behaviour.where(counted[:, :, None], torch.rand_like(behaviour))
    padded = F.pad(junk, (0, 0, 0, 3), value=1), F.pad(counted, (0, 3))
    assert_close(professor.discriminator(*padded), professor.discriminator(behaviour, counted))


def test_exposure_is_measured_on_words_that_follow_real_ones_and_the_models_own(model):
    """The model goes on with "a" after "a", but never starts with it, and never writes it after "b"."""
    taught, recipe = reviews("b b b b b b"), Recipe(epochs=150, learning_rate=0.05)
    both = reviews(*["b b b b b b"] * 50, "a a a a a a")
    list(train(model, both, both, recipe))
    real = reviews(*["a a a a a b"] * 100, "a a a").padded(range(101))
    windows = exposure_bias.windows(model, real, taught, position=2, size=4).groupby("words")
    seen, surprise = (windows[column].mean() for column in ("word pairs seen in training", "surprise (nats per word)"))
    assert (
        seen[exposure_bias.AFTER_OWN] > 0.9
        and seen[exposure_bias.AFTER_REAL] < 0.1
        and windows.size()[exposure_bias.REAL] == 100
    )
    expected = [-next_word(model, "a " * n)[word].item() for n, word in zip(range(2, 6), [3, 3, 3, 4], strict=True)]
    assert surprise[exposure_bias.REAL] == pytest.approx(np.mean(expected))
    assert exposure_bias.windows(model, real, taught, position=30, size=4).empty


def test_the_bleu_reward_is_sacrebleus_for_the_continuation_alone():
    pairs = list(itertools.product(["it is a good film .", "a good one", ""], ["it is a very good film ."]))
    expected = [sacrebleu.sentence_bleu(written, [real], tokenize="none").score for written, real in pairs]
    assert algorithms("08_exposure_bias").bleu([Attempt(0, "i think", *pair) for pair in pairs]) == expected


def test_the_cluster_reward_judges_the_whole_review_and_never_pays_for_a_blank():
    attempts = [Attempt(3, "a <UNK>", "b b", "a"), Attempt(1, "a", "b", ""), Attempt(0, "", "", "a")]
    assert algorithms("08_exposure_bias").landing(attempts, lambda texts: [len(t.split()) for t in texts]) == [1, 0, 0]
