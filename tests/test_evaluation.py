import difflib
import itertools
import math
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import algorithms
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, confusion_matrix

from reviewlm import pretrained
from reviewlm.kept import Kept
from reviewlm.lstm.vocabulary import Vocabulary
from reviewlm.measures import novelty, realism
from reviewlm.measures.control import Control
from reviewlm.measures.curves import Curve
from reviewlm.measures.estimates import Estimate
from reviewlm.measures.ngram import START, KneserNey
from reviewlm.measures.reference import Reference
from reviewlm.networks.files import Files
from reviewlm.settings import Settings


def samples(hits, n):
    return pd.DataFrame({"cluster": 0, "assigned": [0] * hits + [1] * (n - hits)})


def test_intervals_match_newcombes_worked_examples():
    accuracy = Control(samples(81, 263)).accuracy
    assert (accuracy.low, accuracy.high) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    gap = Estimate.share(56, 70) - Estimate.share(48, 80)
    assert (gap.value, gap.low, gap.high) == pytest.approx((0.2, 0.0524, 0.3339), abs=1e-4)


def test_confusion_has_a_row_per_requested_cluster(rng):
    drawn = pd.DataFrame(rng.integers(3, size=(50, 2)), columns=["cluster", "assigned"])
    expected = confusion_matrix(drawn["cluster"], drawn["assigned"], labels=range(4))
    np.testing.assert_array_equal(Control(drawn).confusion(4), expected)
    np.testing.assert_allclose(Control(drawn).by_cluster, expected.diagonal()[:3] / expected.sum(1)[:3])


@pytest.mark.parametrize(
    ("validation", "epoch"), [([5, 4, 4.1, 4.2], 2), ([5, 4, 4.1, 3.9], None), ([5, 4, 3, 2], None)]
)
def test_overfitting_starts_where_validation_loss_turns_for_good(validation, epoch):
    history = pd.DataFrame({"epoch": [1, 2, 3, 4], "training_loss": [5, 4, 3, 2], "validation_loss": validation})
    assert Curve(history).overfitting_epoch == epoch


@pytest.mark.parametrize("order", [1, 2, 3])
def test_ngram_probabilities_sum_to_one(order):
    vocabulary = Vocabulary(tuple("abc"))
    model = KneserNey(["a b a c", "b b z", "a b"], vocabulary, order)
    for context in itertools.product([START, *range(len(vocabulary))], repeat=order - 1):
        assert sum(model.probability((*context, word)) for word in range(len(vocabulary))) == pytest.approx(1)


def test_ngram_perplexity_by_hand():
    # Bigrams: (start, a) twice and (a, end) twice. Each of the two words follows one other, out of four tokens.
    unigram = (1 - 0.75 + 0.75 * 2 / 4) / 2
    bigram = (2 - 0.75 + 0.75 * unigram) / 2
    assert KneserNey(["a", "a"], Vocabulary(("a",)), 2).perplexity(["a"]) == pytest.approx(1 / bigram)


corpora = st.lists(st.lists(st.sampled_from("abc"), min_size=1, max_size=8), min_size=1, max_size=4)


@given(corpora, corpora)
def test_longest_shared_run_equals_brute_force(ours, theirs):
    expected = max(difflib.SequenceMatcher(None, a, b).find_longest_match().size for a in ours for b in theirs)
    assert novelty.longest_shared_run([" ".join(a) for a in ours], [" ".join(b) for b in theirs]) == expected


def test_a_stock_phrase_is_caught():
    stock, varied = ["it works very well"] * 4, ["a b c d", "e f g h", "i j k l", "it works very well"]
    assert (novelty.novelty(stock, stock), novelty.novelty(varied, stock)) == (0, 0.75)
    assert (novelty.distinct_reviews(stock), novelty.distinct_reviews(varied)) == (0.25, 1)
    assert (novelty.distinct_bigrams(stock), novelty.distinct_bigrams(varied)) == (0.25, 1)
    assert (novelty.self_bleu(stock), novelty.self_bleu(varied)) == pytest.approx((1, 0))


def test_the_better_detector_counts(toy_reviews, rng):
    real, alike = toy_reviews["text"][:150].tolist(), toy_reviews["text"][150:].tolist()
    backwards = [" ".join(reversed(text.split())) for text in alike]

    def blind(texts):
        return rng.normal(size=(len(texts), 3))

    assert realism.detector_auc(real, alike, blind) < 0.62
    assert realism.detector_auc(real, backwards, blind) > 0.99
    assert realism.detector_auc(real, alike, lambda texts: np.repeat([[0], [1]], 150, axis=0)) == 1
    assert math.isnan(realism.detector_auc(real[:2], alike[:2], blind))


def test_copies_tell_the_detector_nothing(rng):
    texts = [" ".join(words) for words in rng.integers(500, size=(400, 8)).astype(str)]

    def blind(texts):
        return np.zeros((len(texts), 1))

    assert realism.detector_auc(texts[:200] * 3, texts[200:] * 3, blind) < 0.6


def test_mislabelled_reviews_are_useless(toy_reviews):
    reviews = toy_reviews.rename(columns={"topic": "cluster"})
    generated, real, test = reviews[:100], reviews[100:200], reviews[200:]
    assert realism.usefulness(generated, real, test) == 1
    assert realism.usefulness(generated.assign(cluster=(generated["cluster"] + 1) % 3), real, test) == 0


def test_outside_perplexity_equals_the_librarys_own_loss():
    name, texts = Settings().fluency_model, ["it works .", "the strings broke after a week , sadly ."]
    model, tokenizer = pretrained.language_model(name, "cpu")
    encoded = [torch.tensor([[tokenizer.eos_token_id, *tokenizer.encode(text)]]) for text in texts]
    counts = [ids.shape[1] - 1 for ids in encoded]
    loss = np.average([model(ids, labels=ids).loss.item() for ids in encoded], weights=counts)
    assert realism.outside_perplexity(texts, name, "cpu") == pytest.approx(math.exp(loss), rel=1e-3)


def test_the_average_precision_of_weighted_reviews_with_ties_is_the_librarys():
    rng = np.random.default_rng(0)
    truth, scores, counts = rng.random(80) < 0.3, rng.integers(20, size=80) / 7, rng.poisson(1, (5, 80))
    expected = [average_precision_score(truth, scores, sample_weight=row) for row in counts]
    assert algorithms("11_synthetic_data").average_precision(truth, scores, counts) == pytest.approx(expected)


def test_a_judge_reads_a_sample_again_once_its_model_has_a_new_commit(tmp_path, monkeypatch):
    reviews, read = pd.DataFrame({"text": ["fine ."]}), []
    monkeypatch.setattr(realism, "outside_perplexity", lambda *_: read.append(1) or len(read))
    settings = SimpleNamespace(fluency_model="some/model", device="cpu")
    found = []
    for commit in "aab":
        monkeypatch.setattr(pretrained, "_newest", lambda name, commit=commit: Files(name, commit))
        found.append(Reference(reviews, None, settings, "test", kept=Kept(tmp_path)).perplexity(reviews))
    assert found == [1, 1, 2]
