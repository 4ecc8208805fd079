"""A column in place of k-means, and names of the user's own."""

import shutil
from hashlib import sha256
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from reviewlm import InputError, Run
from reviewlm.clusters import names
from reviewlm.clusters.assignment import Clustering
from reviewlm.clusters.embedding import Embedder
from reviewlm.data import prepare
from reviewlm.run import formats, manifest
from reviewlm.settings import Settings


@pytest.fixture
def load(tmp_path):
    def with_values(values, condition="rating", **settings):
        (path := tmp_path / "reviews.csv").write_text(
            "Rating;text\n" + "".join(f"{value};review {i}\n" for i, value in enumerate(values))
        )
        return prepare.load(Settings(data=path, condition=condition, **settings))

    return with_values


@pytest.mark.parametrize(
    ("values", "clusters", "named"),
    [
        (["5", "10", " 5.0", "1", "5,0"], [1, 2, 1, 0, 1], ["rating=1", "rating=5", "rating=10"]),
        (["Toys", "books", "TOYS ", "All"], [2, 1, 2, 0], ["rating=all", "books", "Toys"]),
        (["5", "five", "5.0"], [0, 1, 0], ["rating=5", "five"]),
    ],
)
def test_a_value_is_one_cluster_however_it_is_written(load, values, clusters, named):
    corpus = load(values)
    assert (corpus.reviews["cluster"].tolist(), corpus.conditions) == (clusters, named)


def test_rows_with_no_value_are_counted_and_take_no_place_in_the_sample(load):
    corpus = load(["1", "", "N/A", "2", " "] * 10, max_reviews=20)
    assert len(corpus.reviews) == 20 and corpus.dropped == {"without a value for rating": 30}


@pytest.mark.parametrize(
    ("values", "condition", "cause"),
    [
        ([1, 2], "stars", "no column 'stars'"),
        (range(201), "rating", "201 different"),
        (["", ""], "rating", "with a rating"),
    ],
)
def test_a_column_that_will_not_do_is_named(load, values, condition, cause):
    with pytest.raises(InputError, match=cause):
        load(values, condition)


@pytest.mark.parametrize("seed", range(8))
def test_every_value_has_a_training_review(load, seed):
    reviews = load([*range(10), *[99] * 90]).reviews
    assert reviews["cluster"][prepare.split(reviews, seed) == "train"].nunique() == 11


def test_a_value_that_the_users_split_holds_out_is_no_cluster(tmp_path):
    rows = "text,rating,part\na,1,train\nb,2,train\nc,1,validation\nd,2,test\ne,3,test\n"
    (path := tmp_path / "reviews.csv").write_text(rows)
    corpus = prepare.load(Settings(data=path, condition="rating", split_column="part"))
    assert corpus.conditions == ["rating=1", "rating=2"] and sum(corpus.dropped.values()) == 1


def test_a_saved_value_without_a_training_review_is_not_offered(tmp_path, rng):
    run = Run(shutil.copytree(Path(__file__).parent / "runs/format-2", tmp_path / "run"))
    judge = Clustering.of_labels(Embedder("any"), rng.normal(size=(20, 5)), np.arange(20) % 2 * 2, 3)
    files = formats.cluster_files(run.reviews, run.clusters, judge)
    checksums = manifest.records(run.path)["02_clustering"].checksums | {
        name: sha256(content).hexdigest() for name, content in files.items()
    }
    manifest.amend(run.path, "02_clustering", files, checksums=checksums)
    assert run.generator("narrow").generate("all", 1)["cluster"].tolist() == [0, 2]
    with pytest.raises(InputError, match="No training review is in the cluster"):
        run.generator("narrow").generate(1)


def test_one_value_is_too_few(load):
    with pytest.raises(InputError, match="same value"):
        prepare.check_enough(load([5] * 9).reviews.assign(split="train"), 20)


@pytest.mark.parametrize("present", [[0, 3], [0, 1, 3]])
def test_the_judge_is_a_logistic_regression_even_with_a_value_missing(rng, present):
    vectors, labels = rng.normal(size=(200, 5)), rng.choice(present, 200)
    expected = LogisticRegression(class_weight="balanced").fit(vectors, labels).predict(vectors)
    np.testing.assert_array_equal(Clustering.of_labels(None, vectors, labels, 4).decide(vectors), expected)


def test_two_clusters_can_swap_names():
    assert names.renamed(["a", "b", "c"], {"A": "b", 1: " a  one "}) == ["b", "a one", "c"]


@pytest.mark.parametrize("name", ["", "7", "ALL", "B", "x" * 201, None])
def test_a_name_must_pick_out_its_cluster(name):
    with pytest.raises(InputError, match=r"Cannot name|Two clusters"):
        names.renamed(["a", "b"], {0: name})
