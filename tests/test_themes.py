"""Themes of complaint are problems, and neither products nor outcomes."""

import itertools

import numpy as np
import pandas as pd
import pytest

from benchmarks import planted
from reviewlm.clusters.embedding import Embedder
from reviewlm.report import findings
from reviewlm.settings import Settings
from reviewlm.text.plurals import forms
from reviewlm.themes import CATALOGUE
from reviewlm.themes.clauses import blanked, clauses, product_words
from reviewlm.themes.model import CUES
from reviewlm.themes.search import find

PRODUCTS = ["kettle", "lamp", "toaster", "blender"]
OUTCOMES = ["I sent it back", "Very disappointing", "Total waste of money", "Would not buy again"]


@pytest.fixture(scope="module")
def embed():
    return Embedder(Settings().embedder, "cpu")


@pytest.fixture(scope="module")
def shop():
    rng = np.random.default_rng(0)
    low, others = (
        pd.Series([f"I bought this {rng.choice(PRODUCTS)} as a gift. {rng.choice(ends)}" for _ in range(400)])
        for ends in (OUTCOMES, ["It works well", "I love it", "The battery lasts for days", "It came on time"])
    )
    return *planted.planted(low, 0), others


@pytest.fixture(scope="module")
def themes(shop, embed):
    return find(shop[0], shop[2], embed, 30)


def members(themes, reviews):
    return themes.of(reviews).str.join("|").str.get_dummies().astype(bool)


def test_planted_problems_come_out_and_no_product_or_outcome_does(shop, themes):
    reviews, truth, _ = shop
    found = members(themes, reviews)
    assert len(planted.found(truth, found)) >= 8
    assert not found[~truth.any(axis=1)].any(axis=None) and found.sum(axis=1).max() > 1


def test_a_common_problem_has_its_plain_name_in_all_its_wordings(shop, themes):
    found = themes.of(pd.Series(["A full charge is gone by noon.", "It runs out of charge in an hour."]))
    assert found.tolist() == [["Battery does not last"]] * 2


def test_a_problem_that_the_catalogue_lacks_is_found_and_named_by_a_customer(shop, embed):
    rng = np.random.default_rng(0)
    starts, ends = ["The map shows", "The map gives", "Its map has"], ["old street names", "the wrong street names"]
    wordings = pd.Series([f"{rng.choice(starts)} {rng.choice(ends)}" for _ in range(40)], range(400, 440))
    found = members(find(low := pd.concat([shop[0], wordings]), shop[2], embed, 30), low)
    (name,) = found.columns[found.loc[wordings.index].any()]
    assert name in set(wordings) and found.index[found[name]].tolist() == wordings.index.tolist()


def test_a_problem_is_not_taken_for_its_opposite(embed):
    texts = ["It is far too small", "It is far too big", "The volume is too low", "The volume is far too loud"]
    model = find(pd.Series(texts * 10), pd.Series([], dtype=str), embed, 30)
    found = model.of(pd.Series(["Much smaller than I thought", "I like its small size", "It is not loud enough"]))
    assert found.tolist() == [["Too small"], [], ["Too quiet"]]


def test_a_problem_is_not_taken_for_another_of_the_same_thing(embed):
    low = pd.Series(["The room was dirty", "It is dangerous", "The staff were rude"] * 10)
    texts = pd.Series(
        ["The room was dark", "It cuts out all the time", "The staff were friendly", "Our room was filthy"]
    )
    assert find(low, low[:0], embed, 30).of(texts).tolist() == [[], [], [], ["Dirty"]]


def test_what_the_satisfied_say_as_often_is_no_theme(embed):
    said = "I travelled alone for a conference"
    low = pd.Series([f"{said}. The room was dirty"] * 30 + ["The room was dirty"] * 60)
    others = pd.Series([f"{said} and loved the lovely garden, pool and view"] * 3 + ["I love it"] * 6)
    assert list(find(low, pd.concat([others] * 10, ignore_index=True), embed, 30).names) == ["Dirty"]


def test_your_example_takes_nothing_from_the_catalogue_and_may_be_neutral(embed):
    low = pd.Series(["The receptionist was rude to my wife", "I cancelled my subscription"] * 20)
    own = {"Wife": ["The receptionist was rude to my wife"], "Churn": ["I have cancelled my subscription"]}
    assert find(low, low[:0], embed, 30, own=own).of(low[:2]).tolist() == [["Rude staff", "Wife"], ["Churn"]]


def test_a_complaint_in_words_that_the_run_never_saw_is_one(themes):
    texts = pd.Series(["The tablet caught fire", "Perfect.", "The battery lasts for days", "It is a tablet"])
    assert (themes.sounds(texts) > 0).tolist()[:3] == [True, False, False] and themes.of(texts)[3] == []


def test_no_example_of_the_catalogue_stands_twice_and_each_name_fits_a_cell():
    examples = [*CATALOGUE["outcomes"], *CATALOGUE["neutral"], *itertools.chain(*CATALOGUE["problems"].values())]
    assert len(set(examples)) == len(examples) and not any(";" in name for name in CATALOGUE["problems"])
    assert all(cue.search(example) for problem, cue in CUES.items() for example in CATALOGUE["problems"][problem])


def test_the_leading_themes_stay_when_some_complaints_are_left_out(shop, themes, embed):
    reviews, truth, others = shop

    def leading(model):
        found = members(model, reviews)
        return {truth[found[name]].sum().idxmax() for name in found.sum().nlargest(3).index}

    draws = (reviews.sample(frac=0.9, random_state=seed) for seed in range(2))
    assert all(leading(find(some, others, embed, 30)) == leading(themes) for some in draws)


def test_praise_of_the_same_thing_is_no_complaint(themes):
    found = themes.of(pd.Series(["The battery lasts for days.", "A full battery drains in minutes.", "", "!!"]))
    assert found.map(len).tolist() == [0, 1, 0, 0]


def test_your_own_theme_is_counted_beside_the_others(shop, embed):
    reviews, truth, others = shop
    own = {"Leaks": ["Water leaks out of it", "Liquid drips from the lid"], "Noise": ["It makes a loud rattling noise"]}
    model = find(reviews, others, embed, 1, own=own)
    assert len(set(model.names.values())) in (2, 3) and planted.found(truth, members(model, reviews)[["Leaks"]]) == [
        "leak"
    ]
    model.reader.weights["loud"] = -9.0  # as where the satisfied praise a speaker
    assert model.of(pd.Series(["A loud rattle comes out"]))[0] == ["Noise"]


@pytest.mark.parametrize("text", ["I returned it.", "😡", "It broke. " * 5])
def test_reviews_that_are_all_alike_give_at_most_one_theme(embed, text):
    model = find(pd.Series([text] * 25), pd.Series([], dtype=str), embed, 30)
    assert len(model.names) <= 1 and len(model.of(pd.Series(["It broke."]))) == 1


def test_a_name_holds_nothing_that_the_screen_would_mask(embed):
    low = pd.Series(["The florist quillon forgot the tulips"] * 30)
    model = find(low, low[:0], embed, 30, mask=lambda texts: [one.replace("quillon", "[name]") for one in texts])
    assert list(model.names.values()) == ["The florist [name] forgot the tulips"]


def test_clauses_are_the_customers_own_words():
    text = "Bought from Mr. Jones for my son.The cable is 3 ft. long, but it frays; I hate it! " + "Bad " * 60
    parts = clauses(pd.Series([text]))
    assert parts.tolist()[:4] == [
        "Bought from Mr. Jones for my son",
        "The cable is 3 ft. long",
        "it frays",
        "I hate it",
    ]
    assert all(part in text for part in parts) and parts.str.count("Bad").sum() == 60


def test_a_products_name_is_blanked_and_its_fault_is_not():
    words = product_words(pd.Series(["I returned this kettle, and my Zephyr too. The lid leaks."] * 10))
    assert blanked(["The Zephyr Mini 2 leaks at the lid, like my kettles"], words) == ["it leaks at the lid, like it"]


@pytest.mark.parametrize(("one", "many"), [("watch", "watches"), ("battery", "batteries"), ("dress", "dresses")])
def test_a_segments_word_counts_in_either_number(one, many):
    assert many in forms(one) and one in forms(many) and f"{one}'s" in forms(many)


@pytest.mark.parametrize(
    ("counts", "are_level"),
    [
        ([900, 600, 300, 100], [False, False, False]),
        ([900, 890, 300, 100], [False, True, False]),
        ([900, 600, 590, 100], [False, False, True]),
        ([900, 600, 300, 295], [False, False, True]),
    ],
)
def test_the_page_says_where_a_leading_theme_is_level_with_its_neighbour(counts, are_level):
    themes, said = pd.DataFrame({"reviews": counts, "share": 0.1}, list("abcd")), []
    findings.write("10_segments", "top", {"themes": themes, "n": 5000, "show": lambda text, **_: said.append(text)})
    assert ["about level" in text for text in said] == are_level
