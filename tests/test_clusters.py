import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans

from reviewlm import pretrained
from reviewlm.clusters import description, embedding
from reviewlm.clusters.assignment import Clustering
from reviewlm.clusters.embedding import Embedder
from reviewlm.run import cache
from reviewlm.settings import Settings

MINILM = Settings().embedder


def test_vectors_are_the_librarys_in_the_order_asked(toy_reviews):
    texts = ["a rather longer review than the others .", *toy_reviews["text"][:5], "ok", "ok"]
    expected = pretrained.sentence_embedder(MINILM, "cpu").encode(texts)
    np.testing.assert_allclose(Embedder(MINILM, "cpu")(texts), expected, atol=1e-5)


def test_cached_texts_need_no_model(tmp_path, monkeypatch):
    monkeypatch.setattr(embedding, "BLOCK", 2)
    texts = ["good", "bad", "so-so", "good", "the best by far", "no"]
    vectors = cache.embedder(tmp_path, MINILM, "cpu", save=True)(texts)
    np.testing.assert_allclose(vectors, pretrained.sentence_embedder(MINILM, "cpu").encode(texts), atol=1e-5)
    cache.embedder(tmp_path, MINILM, "cpu")(["not to be saved"])
    monkeypatch.delattr(pretrained, "sentence_embedder")
    reopened = cache.embedder(tmp_path, MINILM)
    np.testing.assert_array_equal(reopened(texts[::-1]), vectors[::-1])
    assert reopened.missing(["bad", "not to be saved"]) == [["not to be saved"]]
    assert cache.embedder(tmp_path, "another/model").missing(["bad"]) == [["bad"]]


def test_assignment_equals_kmeans_predict(rng):
    vectors = rng.normal(size=(200, 5))
    kmeans = KMeans(7, random_state=0).fit(vectors[:100])
    clustering = Clustering(lambda rows: vectors[rows], kmeans.cluster_centers_)
    np.testing.assert_array_equal(clustering.assign(list(range(200))), kmeans.predict(vectors))


def test_a_cluster_is_named_by_what_sets_it_apart():
    texts = ["the product has good strings .", "product strings string !", "the product smells", "product smells odd"]
    reviews = pd.DataFrame({"text": texts, "cluster": [0, 0, 1, 1], "distance": [0.4, 0.3, 1.0, 1.0]})
    table = description.describe(reviews, 3)
    assert table["name"].tolist() == ["strings, good", "smells, odd", "mixed"]
    assert table["size"].tolist() == [2, 2, 0]
    assert table["length"][:2].tolist() == [5, 3]
    assert table["spread"][:2].tolist() == pytest.approx([0.125**0.5, 1])
    assert description.typical(reviews, 0, 1) == [texts[1]]


def test_a_cluster_with_no_common_word_is_called_mixed():
    texts = [f"word{i}" for i in range(100)] + ["guitar"] * 100
    reviews = pd.DataFrame({"text": texts, "cluster": np.repeat([0, 1], 100), "distance": 0.0})
    assert description.describe(reviews, 2)["name"].tolist() == ["mixed (word0, word1)", "guitar"]


def test_names_are_unique():
    reviews = pd.DataFrame({"text": ["it is", "it was"], "cluster": [0, 1], "distance": 0.0})
    assert description.describe(reviews, 2)["name"].is_unique
