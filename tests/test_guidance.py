"""The model that is steered at every step, and guidance, against the formula worked a word at a time."""

import copy
import itertools
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from conftest import algorithms
from torch.nn.utils.rnn import pack_sequence
from torch.testing import assert_close

from reviewlm import InputError
from reviewlm.decoding import guidance as guiding
from reviewlm.decoding import processors as barring
from reviewlm.decoding.hypotheses import Hypotheses, Policy, forced_tokens
from reviewlm.fluent import prose
from reviewlm.lstm.model import NULL_SHARE
from reviewlm.lstm.vocabulary import EOR, PAD, UNK
from reviewlm.measures import novelty
from reviewlm.settings import Sampling
from reviewlm.text.words import Words
from reviewlm.writer import calibration
from reviewlm.writer.generator import Generator

WORDS = Words(tuple("abcdef"))
PLAIN = SimpleNamespace(strengths=torch.tensor([1.5, 3.0]), plausible=0, delay=0, repetition=0, logit_bias=None)
FULL = SimpleNamespace(
    strengths=PLAIN.strengths, plausible=0.1, delay=0.5, repetition=1.0, logit_bias=torch.linspace(1, -1, 9)
)


def processors(terms):
    if terms is PLAIN:
        return (partial(guiding.contrast, strengths=terms.strengths),)
    return (
        partial(guiding.plausible, share=terms.plausible),
        partial(guiding.contrast, strengths=terms.strengths, hastens_end=False),
        partial(guiding.logit_bias, bias=terms.logit_bias),
        partial(guiding.delay_end, price=terms.delay),
        partial(guiding.price_repeats, price=terms.repetition, stutter=10 * terms.repetition),
    )


@pytest.fixture
def steered(random_model, monkeypatch):
    monkeypatch.setattr(guiding, "COMMON", 5)
    monkeypatch.setattr(guiding, "EARLY", 2)
    lstm = random_model(start_tokens=3, every_step=True, tied=True, layers=2)
    return Generator(
        "toy", lstm, WORDS, ["fit", "sound"], Sampling(top_k=0, generated_words=3), guidance=processors(FULL)
    )


def next_word(lstm, cluster, ids):
    start, state = torch.tensor([len(WORDS) + cluster]), lstm.initial_state(1)
    for token in [start, *torch.tensor(ids).long()[:, None]]:
        hidden, state = lstm.step(token, state, start)
    return F.linear(hidden[0], *lstm.softmax_layer()).log_softmax(0).detach()


def by_the_formula(lstm, guidance, cluster, ids):
    own, null = next_word(lstm, cluster, ids), next_word(lstm, 2, ids)
    allowed, scores = [w for w in range(9) if w not in (PAD, UNK) and (ids or w != EOR)], torch.full_like(own, -np.inf)
    for word in allowed:
        if own[word].exp() > guidance.plausible * own[allowed].exp().max():
            gain = own[word] - null[word]
            gain = min(gain, 0) if word == EOR and guidance.delay else gain
            logit_bias = 0 if guidance.logit_bias is None else guidance.logit_bias[word]
            price = guidance.repetition * (word in ids and word >= 5) + guidance.delay * (word == EOR and len(ids) < 2)
            price += 10 * guidance.repetition * ([word] == ids[-1:])
            scores[word] = own[word] + (guidance.strengths[cluster] - 1) * gain + logit_bias - price
    return scores.log_softmax(0)


def every_review(lstm, guidance, cluster):
    """The guided log-probability of each review of up to three words. After three, the end is certain."""
    totals = {}
    for ids in (list(ids) for n in (1, 2, 3) for ids in itertools.product(range(3, 9), repeat=n)):
        steps = enumerate([*ids, EOR][:3])
        totals[WORDS.decode(ids)] = sum(by_the_formula(lstm, guidance, cluster, ids[:i])[w].item() for i, w in steps)
    return pd.Series(totals)


def test_training_and_decoding_steer_alike(steered):
    reviews, lstm = [[10, 3, 4, 5], [9, 3, 4], [11, 8]], steered.model
    log_p = F.linear(lstm(pack_sequence(list(map(torch.tensor, reviews)))), *lstm.softmax_layer()).log_softmax(1)
    expected = [next_word(lstm, ids[0] - 9, ids[1 : t + 1]) for t in range(4) for ids in reviews if t < len(ids)]
    assert_close(log_p, torch.stack(expected))


def test_a_tenth_of_the_training_reviews_get_the_null_cluster_throughout(steered):
    lstm = steered.model
    own, null = (lstm(pack_sequence([torch.tensor([start, 3])]))[1] for start in (9, 11))
    last = lstm.train()(pack_sequence([torch.tensor([9, 3])] * 4_000))[4_000:]
    as_own, as_null = (torch.isclose(last, state).all(1) for state in (own, null))
    assert (as_own ^ as_null).all() and as_null.double().mean().item() == pytest.approx(NULL_SHARE, abs=0.02)


@pytest.mark.parametrize("guidance", [PLAIN, FULL])
def test_samples_are_as_frequent_as_the_formula_says(steered, guidance):
    written = replace(steered, guidance=processors(guidance)).generate("all", 10_000)
    expected = np.exp(every_review(steered.model, guidance, 1))
    found = written["text"][10_000:].value_counts(normalize=True).reindex(expected.index, fill_value=0)
    assert (found - expected).abs().max() < 0.015 and not found[expected == 0].any()


def test_a_guided_beam_finds_what_brute_force_finds(steered):
    expected = every_review(steered.model, SimpleNamespace(**vars(FULL) | {"logit_bias": None}), 1).nlargest(5)
    found = steered.generate("all", 5, decoder="beam", beam_width=300).query("cluster == 1")
    assert found["text"].tolist() == expected.index.tolist()
    np.testing.assert_allclose(found["score"], expected)


@pytest.mark.parametrize("decoder", ["sample", "greedy", "beam", "variable-beam"])
def test_the_log_likelihood_stays_the_models_own(steered, decoder):
    written = steered.generate(1, 20, decoder=decoder, prefix=["", "unheard-of a"], guidance=5, no_repeat=2)
    np.testing.assert_allclose(written["log_likelihood"], steered.score(written["text"], 1)["log_likelihood"])


def test_a_given_strength_holds_for_every_cluster_and_1_is_the_plain_model(steered):
    even = replace(steered, guidance=guiding.with_option(steered.guidance, "strengths", torch.tensor([4.0, 4.0])))
    assert steered.generate(n=50, guidance=4).equals(even.generate(n=50))
    assert steered.generate(n=50, guidance=1).equals(replace(steered, guidance=()).generate(n=50))


@pytest.mark.parametrize("strength", [1, 2])
def test_the_next_word_is_certain_to_be_some_word_under_any_strength(steered, strength):
    assert np.exp(steered.next_word(0, ["a"], strength)).sum() == pytest.approx(1)


def test_a_cluster_that_a_model_lacks_has_no_next_word(make, steered):
    for model, cluster, strength in [(make(), None, None), (steered, None, 2), (steered, 2, None)]:
        with pytest.raises(InputError, match="cluster"):
            model.next_word(cluster, guidance=strength)


def test_guidance_is_refused_where_it_cannot_work(make, steered):
    with pytest.raises(InputError, match="toy takes no guidance"):
        make().generate(guidance=2)
    with pytest.raises(InputError, match="guidance=21"):
        steered.generate(guidance=21)


def test_calibration_pushes_a_missed_cluster_and_matches_word_counts(steered, monkeypatch):
    monkeypatch.setattr(calibration, "PER_CLUSTER", 300)
    monkeypatch.setattr(calibration, "VARIED", 0)
    validation = pd.DataFrame({"text": ["e f e", "f e", "e e f", "f f e"], "cluster": [0, 0, 1, 1]})
    tuned = calibration.calibrated(steered, validation, lambda texts: np.zeros(len(texts), int), seed=0)
    assert tuned.strengths.tolist() == pytest.approx([calibration.WEAKEST, calibration.STRONGEST])
    before, after = (g.generate(n=300)["text"].str.split().explode().isin(["e", "f"]).mean() for g in (steered, tuned))
    assert before < 0.3 and after > 0.7


def test_calibration_is_gentle_with_a_cluster_whose_reviews_repeat(steered):
    brief = replace(steered, sampling=Sampling(generated_words=1))
    validation = pd.DataFrame({"text": ["a", "b"], "cluster": [0, 1]})
    tuned = calibration.calibrated(brief, validation, lambda texts: np.zeros(len(texts), int), seed=0)
    assert tuned.strengths.tolist() == [calibration.GENTLE] * 2


def test_the_closest_training_review_and_repeated_words():
    nearest, similarity = zip(
        *algorithms("07_steering").closest(["a b c", "x y q"], ["c b a", "x y z", "a b c"]), strict=True
    )
    assert nearest == ("a b c", "x y z") and similarity[1] < similarity[0] == pytest.approx(1)
    assert novelty.repeating(["this book , this book", "this is this , a a"]) == 0.5


def test_a_free_start_leaves_the_first_word_to_the_unsteered_model(random_model):
    model, forced = random_model(start_tokens=3, every_step=True), forced_tokens([[9], [10]], 3)
    guidance = [partial(guiding.contrast, strengths=torch.full((2,), 3.0)), partial(guiding.free_start, share=1e-9)]
    free, steered = (Hypotheses(Policy(model, guidance=some), forced) for some in (guidance, guidance[:1]))
    first = free.next_words()
    assert torch.allclose(first[0], first[1]) and not torch.allclose(first, steered.next_words())
    for hypotheses in (free, steered):
        hypotheses.append(torch.tensor([4, 4]), torch.zeros(2))
    assert torch.allclose(free.next_words(), steered.next_words())


EVERY_PROCESSOR = [
    *processors(FULL),
    partial(guiding.steer, strengths=PLAIN.strengths, share=0.1),
    partial(guiding.free_start, share=0.1),
    partial(guiding.own_end),
    partial(guiding.bias_by_kind, biases=torch.arange(18.0).view(2, 9), kinds=torch.tensor([1, -1])),
    partial(barring.bar, ids=[4]),
    partial(barring.no_blank),
    partial(barring.no_repeat, n=1),
    partial(prose.opening, opens=torch.arange(9) > 5),
    partial(prose.no_copying, prompts=torch.full((2, 6), 4), rare=torch.tensor([3])),
    partial(prose.whole_sentences, closes=torch.arange(9) == 8, count=len, most=0),
]


@pytest.mark.parametrize("processor", EVERY_PROCESSOR, ids=lambda one: one.func.__name__)
def test_a_processor_gives_new_scores_and_changes_nothing_that_it_is_given(processor):
    assert {one.func for one in EVERY_PROCESSOR} > set(guiding.PROCESSORS.values())
    own, null, scores = (3 * torch.randn(3, 2, 9, generator=torch.Generator().manual_seed(0))).log_softmax(2)
    steps = [barring.Step(torch.full((2, n), 6), torch.arange(2), torch.tensor([9, 9]), own, null) for n in (0, 6)]
    before = copy.deepcopy([scores, *map(vars, steps)])
    assert not all(processor(step, scores).equal(scores) for step in steps)
    assert_close([scores, *map(vars, steps)], before, rtol=0, atol=0)


def test_each_condition_gets_the_bias_of_its_kind_on_a_shortlist_too():
    biased = partial(guiding.bias_by_kind, biases=torch.arange(9.0).view(3, 3), kinds=torch.tensor([1, -1]))
    step = partial(barring.Step, None, torch.tensor([1, 0]), None)
    assert biased(step(), torch.zeros(2, 3)).tolist() == [[6, 7, 8], [3, 4, 5]]
    assert biased(step(shortlist=torch.tensor([[2], [0]])), torch.zeros(2, 1)).tolist() == [[8], [3]]


def test_the_end_keeps_its_own_chance_and_is_certain_when_no_word_is_left():
    own = torch.tensor([[0, 0.2, 0, 0.5, 0.3]] * 2).log()
    scores = torch.tensor([[0, 9, 0, 1, 3.0], [0, 9, 0, 0, 0]]).log()
    found = guiding.own_end(barring.Step(None, None, None, own), scores)
    assert_close(found.exp(), torch.tensor([[0, 0.2, 0, 0.2, 0.6], [0, 1, 0, 0, 0]]))
