"""Training until the validation loss has turned, and the verdicts that wait for that."""

from types import SimpleNamespace

import pandas as pd
import pytest
from conftest import algorithms
from test_training import fit

from reviewlm.lstm.recipe import Recipe
from reviewlm.measures.curves import Curve
from reviewlm.report import findings
from reviewlm.settings import from_preset
from reviewlm.training.convergence import has_stalled, stalls
from reviewlm.training.loop import learning_rate

UNLIKE = ["very was the . my", "too the my was"]  # held-out reviews whose loss soon rises
FALLING, TURNED = [5, 4, 3.9], [5, 4, 4.1]


def test_gains_that_are_too_small_alone_add_up():
    losses = [5, 5.1, 4.9995, 4.9985, 4.9984]
    assert stalls(losses) == [False, True, True, False, True]
    assert [has_stalled(losses[:3], epochs) for epochs in range(5)] == [False, True, True, False, False]


@pytest.mark.parametrize("patience", [1, 3])
def test_training_ends_so_many_epochs_after_its_best(toy_reviews, patience):
    history = pd.DataFrame(fit(toy_reviews, held_out=UNLIKE, epochs=99, patience=patience)[1])
    assert len(history) == Curve(history).best_epoch + patience


def test_epochs_still_limit_a_patient_training(toy_reviews):
    assert len(fit(toy_reviews, epochs=2, patience=5)[1]) == 2


def test_patience_lifts_the_epochs_of_every_model_unless_they_are_given():
    def epochs(**changes):
        return [Recipe.of(name, from_preset("thesis", changes)).epochs for name in ("wide", "steered", "fluent")]

    assert epochs() == epochs(patience="0") == [30, 6, 2]
    assert epochs(patience="3") == [1_000] * 3 and epochs(patience=3, epochs=9) == [9] * 3


def test_with_patience_a_cooldown_follows_the_stalls_and_the_chapters_rate_stays():
    assert learning_rate(0.99, Recipe(learning_rate=1, cooldown=0.5, patience=3), stalled=2) == 0.25
    assert learning_rate(0.99, Recipe(learning_rate=1, patience=3), stalled=2) == 1


@pytest.mark.parametrize(
    ("losses", "expected"),
    [([5], False), (FALLING, False), (TURNED, True), ([5, 4, 4.005], False), ([5, 4, 4.005, 4, 3.9999], True)],
)
def test_a_model_has_converged_once_its_loss_has_risen_or_stood_still(losses, expected):
    assert Curve(pd.DataFrame({"validation_loss": losses})).converged is expected


def test_a_doubt_names_each_model_and_its_reason():
    models = {"wide": (TURNED, 0.28), "narrow": (FALLING, 0.10), "narrow-zero": (TURNED, 0.07)}
    notebook = algorithms("05_thesis_tables")
    notebook.reason_against.__globals__.update(
        run=SimpleNamespace(metrics={"models": {name: {"cluster_accuracy": models[name][1]} for name in models}}),
        histories={name: pd.DataFrame({"validation_loss": models[name][0]}) for name in models},
        names=range(20),
        stage=SimpleNamespace(text=lambda part, **values: findings.write("05_thesis_tables", part, values)),
    )
    doubts = notebook.reason_against
    assert doubts(["wide"]) == doubts(["narrow-zero"], accuracy=False) == ""
    assert doubts(models, accuracy=False) == "narrow has not converged"
    assert doubts(models) == "narrow has not converged; narrow and narrow-zero are hardly above chance"

    seed = {"model": "wide", "seed": 1, "converged": True, "cluster_accuracy": 0.28}
    assert doubts(["wide"], seeds=[seed]) == ""
    assert doubts(["wide"], seeds=[seed | {"converged": False}]) == "wide (seed 1) has not converged"
    switched = seed | {"model": "wide, without peepholes", "converged": False}
    assert doubts(["wide"], seeds=[switched]) == "wide without peepholes (seed 1) has not converged"
    guessing = [seed, seed | {"seed": 2, "cluster_accuracy": 0.1}]
    assert doubts(["wide"], seeds=guessing) == "wide (seed 2) is hardly above chance"


def test_the_preset_thesis_is_the_protocol_that_the_notebook_compares_with():
    assert algorithms("05_thesis_tables").PROTOCOL.items() <= from_preset("thesis", {}).model_dump().items()
