"""What the notebooks must reach on their defaults, on any processor, and whatever outputs they have saved.

`make test` calls for these by name, once nbval has left its runs in build/test. Of the models, those have `wide` alone.
On other data a poor result is a finding, and no error.
"""

from pathlib import Path

import pandas as pd
import pytest

from reviewlm import Run
from reviewlm.privacy.copies import COPIED_RUN


def left_by(target, folder="lab"):
    return Run(Path(__file__).parents[1] / "build/test" / target / "reports" / folder)


def table(run, name):
    return pd.read_csv(run.path / f"tables/{name}.csv", index_col=0)


def test_the_clusters_are_slices_of_one_cloud():
    assert 0 < left_by("report").metrics["clustering"]["silhouette"] < 0.2


def test_the_clusters_share_out_the_reviews_and_the_harshest_is_named_so():
    run = left_by("report")
    clusters = table(run, "clusters")
    assert clusters["size"].sum() == len(run.reviews)
    assert table(run, "typical-reviews")["name"].equals(clusters["name"]) and clusters["name"].is_unique
    lowest = run.metrics["segments"]["worse"][0]
    assert clusters["name"][lowest] == "Harsh verdicts" and "worst" in clusters["keywords"][lowest]


def test_the_model_learns_and_its_start_token_steers_it():
    run = left_by("report")
    history, wide = run.history("wide"), run.metrics["models"]["wide"]
    assert history["training_loss"].is_monotonic_decreasing and history["validation_loss"].min() < 4
    assert (
        wide["best_epoch"] > 1 and 20 < wide["test_perplexity"] < run.metrics["baselines"]["trigram"]["test_perplexity"]
    )
    assert wide["cluster_accuracy_interval"][0] > 1.5 / 5 and wide["cluster_accuracy"] > 2 / 5
    assert "yes" in set(table(run, "first-reviews")["hit"])


def test_real_reviews_pass_for_real_and_sampling_narrows_the_language():
    metrics = left_by("report").metrics
    wide, real = metrics["models"]["wide"], metrics["real"]
    assert 0.4 < real["detector_auc"] < 0.6 and 0.6 < real["fluency_ratio"] < 1.6
    assert min(wide["novelty"], real["novelty"]) > 0.9 and wide["fluency_ratio"] < 3
    assert wide["self_bleu"] > real["self_bleu"] and wide["rare_words"] < real["rare_words"]


def test_some_clusters_are_easy_and_each_claim_is_tested():
    run = left_by("report")
    by_cluster = run.samples("wide").groupby("cluster").apply(lambda g: g["assigned"].eq(g.name).mean())
    assert by_cluster.max() > max(0.6, by_cluster.min() + 0.1)
    claims = run.metrics["chapter"]["claims"]
    assert len(claims) >= 5 and len(table(run, "departures"))
    assert all(claims[cause]["low"] < claims[cause]["high"] for cause in ("spread", "length"))


def test_safer_decoders_write_likelier_and_duller_text():
    run = left_by("report")
    found, samplers = run.metrics["decoding"], table(run, "samplers")
    decoders = pd.DataFrame(found["decoders"]).T
    assert found["cluster_guess"] > 0.33 and samplers["text"].is_unique
    assert table(run, "beams")["log-likelihood"].max() > samplers["log-likelihood"].median()
    assert decoders["log_likelihood"][["beam 5", "top-5", "plain sampling"]].is_monotonic_decreasing
    assert "beam" in decoders["perplexity"].idxmin()
    assert decoders["distinct_bigrams"].drop("real").idxmax() in ("plain sampling", "top-p 0.9")


def test_a_review_is_likelier_forwards_than_backwards():
    run = left_by("report")
    texts = run.reviews.query("split == 'validation'")["text"].head(20)
    forwards, backwards = (run.generator().score(t, 0) for t in (texts, texts.str.split().str[::-1].str.join(" ")))
    assert backwards["perplexity"].median() > 3 * forwards["perplexity"].median()


def test_each_part_of_steering_buys_what_it_should():
    run = left_by("report")
    ablation, curve, results = (
        pd.DataFrame(run.metrics["steering"][key]).T for key in ("ablation", "curve", "results")
    )
    first, ours, steered = ablation.iloc[0], ablation.iloc[-2], results.loc["steered"]
    assert ablation["perplexity"]["and size and recipe"] < first["perplexity"]
    assert ours["cluster_accuracy"] > first["cluster_accuracy"] and ours["detector_auc"] < first["detector_auc"]
    curve = curve.rename(float)
    assert curve["cluster_accuracy"][3] > curve["cluster_accuracy"][1]
    assert curve["detector_auc"][6] > curve["detector_auc"][1.5]
    assert steered["cluster_accuracy"] > 0.75 and steered["second_judge"] > 0.7
    assert steered["novelty"] > 0.9 and steered["detector_auc"] < 0.97
    assert table(run, "steering-copies")["similarity"].min() < 0.8
    assert not table(run, "steering-samples")["review"].str.contains("<UNK>").any()


def test_a_reward_is_won_at_a_price():
    found = left_by("report").metrics["exposure_bias"]
    remedies = pd.DataFrame(found["remedies"]).T
    before, reward, perplexity = remedies.loc["untouched"], remedies["reward"], remedies["perplexity"]
    assert abs(found["gap"]) < 0.1 and 0.4 < found["discriminator_accuracy"] < 0.9 and reward.between(0.5, 10).all()
    assert reward[["MRT", "MIXER", "temperature 0.6"]].min() > before["reward"] - before["reward_margin"]
    assert perplexity[["MRT", "MIXER"]].min() > before["perplexity"] > perplexity["teacher forcing"] / 1.1
    assert remedies["distinct_bigrams"]["temperature 0.6"] < 0.6


def test_a_planted_bias_is_found_and_professor_forcing_acts_on_it():
    found = left_by("report").metrics["exposure_bias"]
    planted = found["planted"]["gaps"]["planted"]
    assert planted["gap"] - planted["gap_margin"] > max(0.03, found["gap"])
    assert found["planted"]["trusted_batches"] > 0.1


def test_word_vectors_help_and_the_model_prefers_sense():
    run = left_by("report", "lab-lecture")
    found = run.metrics["word_vectors"]
    assert pd.Series(found["test_perplexity"]).idxmin() == "word vectors" and found["prefers_sense"] > 0.9
    assert (
        "movie" in table(run, "neighbours")["nearest"]["film"] and table(run, "samples")["new"].eq("yes").mean() > 0.7
    )
    sense, nonsense = table(run, "sense")["perplexity"]
    assert nonsense > 10 * sense


def test_the_low_ratings_of_films_complain_of_the_acting():
    themes = left_by("report").themes
    of_acting = themes["members"].map(lambda texts: sum("acting" in text.lower() for text in texts) / len(texts))
    assert len(themes) >= 5 and themes["share"].max() < 0.4 and of_acting[:5].max() > 0.5
    assert {"Poor acting", "Weak plot"} <= set(themes["name"][:3])


def test_the_synthetic_table_is_whole_on_topic_and_copies_nothing():
    run = left_by("synthetic")
    found, shares = run.metrics["synthetic"], table(run, "synthetic-shares")
    assert found["rows"] == 60 and found["cluster_accuracy"] > 0.33
    alone = found["train_on_synthetic"]
    assert alone["ratio"]["value"] == pytest.approx(alone["synthetic"] / alone["real"])
    assert alone["synthetic"] - alone["guessing"] > 0.25 * (alone["real"] - alone["guessing"]) > 0
    with_more = [one["real alone"] for one in found["average_precision"].values()]  # real rows
    assert list(found["average_precision"]) == ["25", "100", "400"] and with_more == sorted(with_more)
    assert 0.5 < found["realism"]["synthetic"]["length_ratio"] < 1.5
    assert found["longest_shared_run"]["synthetic"] < COPIED_RUN
    assert shares.groupby("column")["synthetic"].sum().tolist() == pytest.approx([1, 1])
