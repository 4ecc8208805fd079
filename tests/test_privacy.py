"""The screen for synthetic reviews, and the measures of what they give away."""

import numpy as np
import pytest
from conftest import algorithms

from reviewlm.evaluation import novelty
from reviewlm.evaluation.privacy import Screen
from reviewlm.generation.synthesis import in_proportion

REAL = [f"stephen king wrote book {i} , which i got on amazon.com ." for i in range(5)]
REAL += ["the lid of the kettle came off in my hand on the very first morning .", "my name is hope silver ."]


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("Ask me at kim.r@example.org about it.", "e-mail or web address"),
        ("See www.example.net/kim for photos.", "e-mail or web address"),
        ("Ring (415) 555-0132 any time.", "phone or other long number"),
        ("Ring +49 30 901820 any time.", "phone or other long number"),
        ("Ring 020 7946 0018 any time.", "phone or other long number"),
        ("Ring 9123 4567 any time.", "phone or other long number"),
        ("Find me as @kim_r there.", "e-mail or web address"),
        ("My order was 112-3456789-0123456.", "phone or other long number"),
        ("Sad to say, the lid of the kettle came off in my hand yesterday while we had guests for tea.", "near copy"),
        ("My name is Hope Silver!", "near copy"),
        ("It cost $1,299.99 on 12/03/2024 at Amazon.com, and fits 2015-2018 cars.", ""),
    ],
)
def test_the_screen_finds_details_and_copies(text, fault):
    assert Screen(REAL, "").faults([text]) == [fault]


def test_the_screen_gives_no_review_twice():
    assert Screen(REAL, "").faults(["A fine mug.", "a fine mug!", "A FINE MUG."]) == ["", "", "repeat"]


@pytest.mark.slow
def test_a_name_goes_unless_many_reviews_hold_it():
    texts = ["I lent it to Hope Silver, who hated it.", "I think Stephen King is overrated.", "It came from Norway."]
    assert Screen(REAL, "dslim/bert-base-NER", "cpu").faults(texts) == ["name", "", ""]


def test_shared_runs_are_counted_for_each_text():
    assert novelty.shared_runs(["a b c d", "x", "", "c d a b"], ["b c d", "a b"]).tolist() == [3, 0, 0, 2]


@pytest.mark.parametrize(("hands", "copies"), [(1, 1.0), (4, 0.625)])
def test_nearness_is_half_for_new_texts_and_more_for_copies(rng, hands, copies):
    def texts(n):
        return [" ".join(words) for words in rng.integers(300, size=(n, 8)).astype(str)]

    training, held_out = texts(500 * hands), texts(510)
    fresh, copied = (
        algorithms("11_synthetic_data").nearer_to_training(some, training, held_out, novelty.word_vectors)
        for some in (texts(600), training[::hands])
    )
    assert fresh["as many"].value == pytest.approx(0.5, abs=0.05) and fresh["all"].low < 0.5 < fresh["all"].high
    assert copied["as many"].value == pytest.approx(copies, abs=0.05) and copied["all"].value == 1


@pytest.mark.parametrize("n", [7, 100, 2_345])
def test_rows_come_in_the_real_proportions(rng, n):
    conditions = np.c_[rng.integers(4, size=500), rng.choice([-1, 0, 1], 500, p=[0.1, 0.2, 0.7])]
    cells = conditions @ [3, 1] + 1
    drawn = np.bincount(cells[in_proportion(conditions, n, rng)], minlength=12)
    assert np.abs(drawn - np.bincount(cells) * n / 500).max() <= 1
