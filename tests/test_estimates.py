import itertools

import numpy as np
import pandas as pd
import pytest

from reviewlm.measures.curves import Curve
from reviewlm.measures.estimates import Estimate


@pytest.mark.parametrize(
    ("estimate", "verdict"),
    [
        (Estimate(12, 10, 14), "holds"),
        (Estimate(12, 10, 16), "cannot tell"),
        (Estimate(8, 7, 9), "cannot tell"),
        (Estimate(4, 4, 8), "does not hold"),
        (Estimate(20, 18, np.inf), "does not hold"),
        (Estimate(12), "cannot tell"),
        (Estimate(), "cannot tell"),
    ],
)
def test_a_verdict_needs_the_whole_interval(estimate, verdict):
    assert estimate.verdict(least=9, most=15) == verdict


def test_an_estimate_shows_what_it_lacks():
    shown = [f"{Estimate(0.4, 0.3, 0.5)}", f"{Estimate(2):+.1f}", f"{Estimate()}"]
    assert shown == ["40% (30% to 50%)", "+2.0 (no interval)", "not measurable"]


def test_three_seeds_get_students_interval_and_one_gets_none():
    assert Estimate.mean([1, 2, 3]).high == pytest.approx(2 + 4.303 / 3**0.5, abs=1e-3)
    assert Estimate.mean([1]).verdict(least=0) == Estimate.mean([1, 1]).verdict(least=0) == "cannot tell"


def test_the_intervals_cover_the_truth_95_times_in_100(rng):
    def covered(draw, truth):
        return np.mean([draw().verdict(truth, truth) != "does not hold" for _ in range(400)])

    def losses():
        words = pd.Series(rng.integers(2, 50, 200))
        return Estimate.per_word(words * rng.normal(0.3, 1, 200), words)

    def ranks():
        return Estimate.rank_correlation(*map(pd.Series, rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], 20).T))

    assert covered(losses, 0.3) == pytest.approx(0.95, abs=0.03)
    assert covered(ranks, 6 / np.pi * np.arcsin(0.25)) == pytest.approx(0.95, abs=0.03)


def test_few_or_equal_clusters_show_no_trend():
    cause = pd.Series(range(6))
    assert Estimate.rank_correlation(cause, -cause).verdict(most=0) == "holds"
    for accuracy in (-cause[:4], cause * 0):
        assert Estimate.rank_correlation(cause, accuracy).verdict(most=0) == "cannot tell"


@pytest.mark.parametrize("clusters", [5, 6])
def test_no_more_orders_of_few_clusters_show_a_trend_than_chance_allows(clusters):
    cause, orders = pd.Series(range(clusters)), list(itertools.permutations(range(clusters)))
    verdicts = [Estimate.rank_correlation(cause, pd.Series(order)).verdict(most=0) for order in orders]
    assert 0 < verdicts.count("holds") / len(orders) <= 0.025


def history(losses, hits):
    confusion = [[[n, 100 - n], [100 - n, n]] for n in hits]
    return pd.DataFrame({"epoch": range(1, len(losses) + 1), "validation_loss": losses, "confusion": confusion})


def test_the_turn_and_what_is_gained_after_it():
    turned = history([5, 4.005, 4, 4.1, 4.2, 4.3], [0, 30, 40, 50, 60, 70])
    assert Curve(turned).turning_point == Estimate(3, 2, 3)
    assert Curve(turned).later_gain.value == pytest.approx(0.65 - 0.4)
    falling = history([5, 4, 3], [10, 20, 30])
    assert Curve(falling).turning_point == Estimate(3, 3, np.inf) and np.isnan(Curve(falling).later_gain.value)
