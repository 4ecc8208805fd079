"""Each gives a whole report, or a plain explanation."""

import itertools

import pytest
from bs4 import BeautifulSoup

from reviewlm import InputError, build_report

SMALL = {"models": "narrow,steered", "narrow_size": 16, "steered_size": 16, "fluency_model": "", "tuning_steps": 2}
SMALL |= {"epochs": 3, "epoch_samples": 2, "test_samples": 5, "comparison_samples": 20}
WHOLE = {"sentences": 0, "max_words": 400, "models": "narrow"}
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
EMOJI = ["".join(three) for three in itertools.product("😍👍😡💔🎸🍕", repeat=3)]


def reported(data, folder, **settings):
    run = build_report(data, out=folder, **SMALL | settings)
    page = BeautifulSoup((folder / "report.html").read_bytes(), "html.parser")
    for code in page.select("details:not(.chapter)"):
        code.decompose()
    assert not {"nan", "nan%", "inf"} & {word.strip("(),.;+") for word in page.text.split()}
    assert "Warning" not in page.text
    assert run.generator().generate("all", 1)["text"].str.strip().str.len().min() > 0
    return run


def test_one_text_repeated_is_explained(tmp_path):
    with pytest.raises(InputError, match="only 1 distinct"):
        build_report(["Five stars!"] * 5_000, out=tmp_path)


@pytest.mark.slow
def test_reviews_past_the_embedders_window_are_counted(toy_reviews, tmp_path):
    texts = toy_reviews["text"][:80].tolist()
    reported([*texts, *(f"{text} {'good, ' * 150}" for text in texts[:3])], tmp_path, clusters=2, **WHOLE)
    page = BeautifulSoup((tmp_path / "report.html").read_bytes(), "html.parser").text
    assert "only the first 256 word pieces of a review, and 3 reviews" in page


@pytest.mark.slow
def test_sixty_reviews_leave_clusters_without_test_reviews(toy_reviews, tmp_path):
    run = reported(toy_reviews[:60], tmp_path, fluency_model="distilbert/distilgpt2")
    assert run.reviews.query("split == 'test'")["cluster"].nunique() < len(run.clusters) == 20


@pytest.mark.slow
def test_one_text_thousands_of_times_among_others(toy_reviews, tmp_path):
    run = reported(["Five stars!"] * 3_000 + toy_reviews["text"][:80].tolist(), tmp_path, clusters=4)
    assert run.reviews["text"].eq("five stars !").sum() == 3_000


@pytest.mark.slow
def test_reviews_of_one_word(toy_reviews, tmp_path):
    run = reported(" ".join(toy_reviews["text"]).replace(".", "").split(), tmp_path, clusters=3)
    assert run.clusters["length"].eq(1).all()


@pytest.mark.slow
def test_emoji_alone_are_explained_and_serve_a_plain_language_model(tmp_path):
    with pytest.raises(InputError, match="tells only 1 of the training reviews apart"):
        build_report(EMOJI, out=tmp_path, **SMALL)
    assert set(reported(EMOJI, tmp_path, clusters=1).generator().generate(0, 1)["text"][0]) <= set("".join(EMOJI) + " ")


@pytest.mark.slow
def test_german_and_russian_meet_by_topic(tmp_path):
    things = [["Die Suppe", "Der Käse", "Das Gemüse"], ["Die Gitarre", "Die Flöte", "Das Klavier"]]
    verdicts = [["schmeckt süß", "schmeckt salzig", "ist lecker"], ["klingt laut", "klingt schön", "ist verstimmt"]]
    things += [["Суп", "Сыр", "Хлеб"], ["Гитара", "Флейта", "Скрипка"]]
    verdicts += [["вкусный", "солёный", "сладкий"], ["звучит громко", "звучит красиво", "расстроена"]]
    rows = [
        {"Отзыв": f"{thing} {verdict}{stop}", "topic": i % 2}
        for i in range(4)
        for thing, verdict, stop in itertools.product(things[i], verdicts[i], [".", "!", ""])
    ]
    run = reported(rows, tmp_path, embedder=MULTILINGUAL, name_model="", detector_model="", clusters=2)
    assert abs(run.reviews["cluster"].corr(run.reviews["topic"])) > 0.8  # a split by language would give 0
    assert {"die suppe schmeckt süß .", "суп солёный !"} <= set(run.reviews["text"])
