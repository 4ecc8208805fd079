import numpy as np
import pandas as pd
import pytest
from conftest import algorithms
from sentence_transformers import SentenceTransformer
from sklearn.cluster import KMeans

from reviewlm import InputError, Run, pretrained
from reviewlm.clusters import description, embedding, names, subjects, topics
from reviewlm.clusters.assignment import Clustering
from reviewlm.clusters.embedding import Embedder
from reviewlm.run import cache, formats, manifest
from reviewlm.settings import Settings

MINILM = Settings().embedder


def test_vectors_are_the_models_in_the_order_asked(toy_reviews):
    texts = ["a rather longer review than the others .", *toy_reviews["text"][:5], "ok", "ok"]
    expected = np.concatenate([pretrained.sentence_embedder(MINILM, "cpu")([text]) for text in texts])
    np.testing.assert_allclose(Embedder(MINILM, "cpu")(texts), expected, atol=2e-3)


def test_cached_texts_need_no_model(tmp_path, monkeypatch):
    monkeypatch.setattr(embedding, "BLOCK", 2)
    texts = ["good", "bad", "so-so", "good", "the best by far", "no"]
    vectors = cache.embedder(tmp_path, MINILM, "cpu", save=True)(texts)
    np.testing.assert_allclose(vectors, pretrained.sentence_embedder(MINILM, "cpu")(texts), atol=2e-3)
    cache.embedder(tmp_path, MINILM, "cpu")(["not to be saved"])
    monkeypatch.delattr(pretrained, "sentence_embedder")
    reopened = cache.embedder(tmp_path, MINILM)
    np.testing.assert_array_equal(reopened(texts[::-1]), vectors[::-1])
    assert reopened.missing(["bad", "not to be saved"]) == [["not to be saved"]]
    assert cache.embedder(tmp_path, "another/model", revision="1").missing(["bad"]) == [["bad"]]


def test_a_prefix_stands_before_each_text_and_has_its_own_cache(tmp_path):
    plain = cache.embedder(tmp_path, MINILM, "cpu", save=True)(["good", "query: good"])
    np.testing.assert_allclose(cache.embedder(tmp_path, MINILM, "cpu", prefix="query:")(["good"]), plain[1:], atol=2e-3)


def test_texts_past_the_window_are_counted():
    assert Embedder(MINILM, "cpu").cut_short(["good " * n for n in (1, 254, 255, 999)]) == (2, 256)


def saved_with(embedder, folder):
    files = formats.cluster_files(pd.DataFrame(), pd.DataFrame(), Clustering(embedder, np.eye(2, 384)))
    manifest.create(folder)
    manifest.commit(folder, "02_clustering", manifest.Record({}), files, {})


def test_a_run_stays_with_the_revision_that_made_its_clusters(tmp_path, monkeypatch):
    saved_with(first := cache.embedder(tmp_path, MINILM, "cpu", prefix="query:"), tmp_path)
    assert len(first.revision) == 40
    asked = []
    monkeypatch.setattr(pretrained, "embedder_revision", lambda name: "newer")
    monkeypatch.setattr("reviewlm.networks.embedders.BERT.__init__", lambda _, files: asked.append(files))
    pretrained.unload()
    reopened = Run(tmp_path, device="cpu").judge.embedder
    assert reopened.model and [files.revision for files in asked] == [first.revision]
    pretrained.unload()
    assert reopened.prefix == "query: " and cache.embedder(tmp_path, MINILM).revision == first.revision


def test_an_embedder_in_the_home_folder_is_found_and_must_not_change(tmp_path, monkeypatch):
    SentenceTransformer(MINILM, device="cpu").save(str(tmp_path / "model"), create_model_card=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    saved_with(embedder := cache.embedder(run := tmp_path / "run", "~/model", "cpu"), run)
    assert embedder(["good"]).shape == (1, 384)
    (tmp_path / "model/1_Pooling/config.json").write_text("{}")
    with pytest.raises(InputError, match="has changed since the run"):
        Run(run, device="cpu").judge.assign(["bad"])


def test_assignment_equals_kmeans_predict(rng):
    vectors = rng.normal(size=(200, 5))
    kmeans = KMeans(7, random_state=0).fit(vectors[:100])
    clustering = Clustering(lambda rows: vectors[rows], kmeans.cluster_centers_)
    np.testing.assert_array_equal(clustering.assign(list(range(200))), kmeans.predict(vectors))


def test_a_cluster_is_named_by_what_sets_it_apart():
    texts = ["the product has good strings .", "good product strings !", "odd product smells", "it smells odd"]
    reviews = pd.DataFrame({"text": texts, "cluster": [0, 0, 1, 1], "distance": [0.4, 0.3, 1.0, 1.0]})
    table = description.describe(reviews, 3)
    assert table["name"].tolist() == ["Strings", "Odd", "Mixed"]
    assert table["size"].tolist() == [2, 2, 0]
    assert table["length"][:2].tolist() == [5, 3]
    assert table["spread"][:2].tolist() == pytest.approx([0.125**0.5, 1])
    (typical := algorithms("02_clustering").typical).__globals__["located"] = reviews
    assert typical(0, 1) == [texts[1]]


def test_a_cluster_with_no_common_word_is_called_mixed():
    texts = [f"word{i // 2}" for i in range(100)] + ["guitar"] * 100
    reviews = pd.DataFrame({"text": texts, "cluster": np.repeat([0, 1], 100), "distance": 0.0})
    assert description.describe(reviews, 2)["name"].tolist() == ["Mixed: word0, word1 and word10", "Guitar"]


def test_the_words_of_one_review_name_no_cluster():
    texts = ["bare berfore delays", "slow", "loud guitar of jane", "loud drum"]
    reviews = pd.DataFrame({"text": texts, "cluster": [0, 0, 1, 1], "distance": 0.0})
    assert description.describe(reviews, 2)["name"].tolist() == ["Mixed", "Loud"]


@pytest.mark.parametrize(
    ("texts", "keywords", "name"),
    [
        (["this book .", "i read books .", "a story .", "stories ."], "book read story", "Books and stories"),
        (["the sound quality is good .", "good sound quality ."], "sound good quality", "Sound quality"),
        (["it is easy to use .", "so easy to use ."], "use easy", "Easy to use"),
        (["my tv is big .", "a tv ."], "tv", "TV"),
        (["good .", "it is ok ."], "good ok", "Saying ‘good’ or ‘ok’"),
    ],
)
def test_a_name_is_a_heading_and_no_list_of_keywords(texts, keywords, name):
    assert subjects.name(texts, keywords.split(), False, {"tv": "TV"}, topics.Topic()) == name


def test_a_cluster_that_no_word_covers_is_named_by_its_topic_unless_all_have_that():
    pets = ["my dog chews it", "the cats sleep in it", "our parrot likes this perch", "food for my goldfish"]
    clothes = ["these jeans are too long", "a warm sweater", "the blouse fits", "a pretty skirt"]
    novels, embed = ["a gripping novel"] * 4, Embedder(Settings().embedder, "cpu")
    reviews = pd.DataFrame({"text": pets + clothes + novels, "cluster": np.repeat([0, 1, 2], 4), "distance": 0.0})
    assert description.describe(reviews, 3, embed=embed)["name"][:2].tolist() == ["Pets", "Clothing"]
    reviews.loc[4:, "text"] = "my dog loves it"
    assert description.describe(reviews, 3, embed=embed)["name"][0].startswith("Mixed")


def test_the_clusters_of_one_trade_are_named_by_what_they_say_of_it():
    panned = ["a dreadful movie", "this film is rubbish", "the poorest movie in years", "what a dull , stupid film"]
    acted = ["in this film she acts superbly", "he shines in the movie's main part", "her finest performance on film"]
    acted += ["the movie's lead is a gifted actor"]
    seen = ["i caught this movie on cable", "i saw the film as a teenager", "we rented this movie last week"]
    seen += ["i remember watching this film long ago"]
    reviews = pd.DataFrame({"text": panned + acted + seen, "cluster": np.repeat([0, 1, 2], 4), "distance": 0.0})
    table = description.describe(reviews, 3, embed=Embedder(Settings().embedder, "cpu"))
    assert table["name"].tolist() == ["Harsh verdicts", "Actors", "Memories of watching"]


def test_clusters_of_one_topic_are_told_apart_by_their_words():
    texts = [
        "love it",
        "love this",
        "good",
        "good !",
        "a gripping novel",
        "a long novel",
        "my dog",
        "dog food",
        "a dog",
    ]
    reviews = pd.DataFrame({"text": texts, "cluster": [0, 0, 1, 1, 2, 2, 3, 3, 3], "distance": 0.0})
    table = description.describe(reviews, 4, embed=Embedder(Settings().embedder, "cpu"))
    assert table["name"][:2].tolist() == ["Brief verdicts (love)", "Brief verdicts (good)"]


def test_names_are_unique():
    reviews = pd.DataFrame({"text": ["it is", "it was"], "cluster": [0, 1], "distance": 0.0})
    assert description.describe(reviews, 2)["name"].is_unique


def test_a_name_that_covers_little_of_its_cluster_is_mixed():
    texts = ["charger cord works"] * 11 + [f"odd{i}" for i in range(89)] + ["guitars"] * 60 + ["guitar"] * 40
    reviews = pd.DataFrame({"text": texts, "cluster": [0] * 100 + [1] * 100, "distance": 1.0})
    table = description.describe(reviews, 2)
    assert table["name"].tolist() == ["Mixed: charger cord", "Guitars"]
    assert description.coverage(reviews["text"], reviews["cluster"], table["keywords"])["coverage"].tolist() == [
        0.11,
        1,
    ]


def test_a_word_finds_the_one_cluster_whose_name_has_it():
    known = ["battery, life, charge", "charge, cable", "life"]
    assert names.find(["Battery", "life", "cables"], known) == [0, 2, 1]
    with pytest.raises(InputError, match=r"Several clusters.*0: battery.*1: charge"):
        names.find("charge", known)
