"""The list of measures, the split that each call reads, and the table of models."""

import numpy as np
import pandas as pd
import pytest

from reviewlm import InputError
from reviewlm.lstm.vocabulary import rare_words
from reviewlm.measures import novelty, realism
from reviewlm.measures.reference import Reference
from reviewlm.settings import STRONG_REVIEWS, Settings, validate


@pytest.fixture
def reviews(toy_reviews):
    splits = np.repeat(["train", "validation", "test"], 100)
    return toy_reviews.rename(columns={"topic": "cluster"}).assign(split=splits)


@pytest.mark.parametrize("balanced", [False, True])
def test_a_sweep_sees_no_test_review_and_no_review_on_both_sides(reviews, balanced):
    sweep = Reference(reviews, range(3), Settings(), "validation", 30, balanced)
    assert set(sweep.real["split"]) == set(sweep.peers["split"]) == {"validation"}
    assert len(sweep.real) == len(sweep.peers) == 30 and not sweep.real["text"].isin(sweep.peers["text"]).any()


def test_a_rare_word_is_one_that_a_single_review_holds_however_often():
    rare = rare_words(["a zorb zorb .", "a zorb zorb .", "a b .", "b c ."])
    assert rare == {"zorb", "c"} and novelty.holding(["a b", "zorb c", "a new word", "c"], rare) == 0.5


def test_the_strong_detector_sees_word_order_and_not_chance(toy_reviews, rng):
    texts = toy_reviews["text"].str.removesuffix(" .").tolist()
    salad = [" ".join(rng.permutation(text.split())) for text in texts[100:200]]
    real, others, salad = (
        realism.encoder_states(side, Settings().detector_model, "cpu") for side in (texts[:100], texts[100:200], salad)
    )
    assert realism.strong_detector_auc(real, salad, 0) > 0.95 and realism.strong_detector_auc(real, others, 0) < 0.65


def test_the_strong_detector_gives_no_figure_for_a_small_sample(reviews):
    final = Reference(reviews, range(3), Settings(), "test", STRONG_REVIEWS)
    found = final(pd.concat([final.peers] * 4), ["strong_detector_auc", "length_ratio"])
    assert np.isnan(found["strong_detector_auc"]) and found["length_ratio"] == 1


def test_a_model_of_the_users_own_has_once_trained_a_place_in_the_settings():
    assert validate(Settings, {"models": "deep"}, ["deep"]).models == ["deep"]
    with pytest.raises(InputError, match="Choose among"):
        validate(Settings, {"models": "deep"})
