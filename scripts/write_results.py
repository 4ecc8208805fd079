"""Write the figures of the committed runs into the README and the docs, each between its two comments."""

import json
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.markdown import replace_block, table
from reviewlm.measures.estimates import Estimate
from reviewlm.measures.reference import LABELS
from reviewlm.recipes import BUILT_IN

ROOT = Path(__file__).parents[1]
# The committed folders of reports/.
RUNS = ("example", "fluent-amazon", "fluent-135m", "replication", "steering", "cluster-reward")
LECTURES = {"built-in": "lecture-example", "sst2": "word-vectors"}  # by the name of their block
JOBS = "jobs-amazon"
CHAPTER = {"wide": 0.41, "narrow": 0.24, "narrow-zero": 0.25}  # the Cluster Accuracy that it reports
TIMED = {
    "segments": "`reviewlm segments`, in a new folder",
    "openings": "sentence-transformers alone, on the first two sentences of each",
}
HEADINGS = LABELS | {
    "chapter": "the chapter reports",
    "worst_cluster": "worst cluster",
    "second_judge": "second judge",
    "test_perplexity": "perplexity",
    "trusted_batches": "batches in which the model learnt from it",
    "training_accuracy": "its final accuracy on training reviews",
    "held_out_accuracy": "the same on validation reviews",
}
FORMATS = {  # where whole per cents will not do
    **dict.fromkeys(
        ["strong_detector_auc", "detector_auc", "fluency_ratio", "length_ratio", "usefulness", "reward"], ".2f"
    ),
    **dict.fromkeys(["perplexity", "test_perplexity"], ".1f"),
    "words": ".0f",
    "novelty": ".1%",
}
REALISM = ["detector_auc", "fluency_ratio", "novelty"]
BESIDE_RIVALS = ["cluster_accuracy", "strong_detector_auc", "distinct_reviews", "novelty", "length_ratio", "rare_words"]
WRITERS = {
    "fluent": "`fluent`",
    "fluent, verified": "`fluent` with `--verify` (filtered)",
    "prompted": "The backbone, prompted",
    "fine-tuned": "Fine-tuned distilgpt2",
    "steered": "`steered`",
    "real": "Real reviews",
}

Metrics = dict[str, Any]


def capital(label: str) -> str:
    return label[0].upper() + label[1:]


def measures(first: str, rows: Mapping[str, Metrics], keys: list[str]) -> str:
    """A row for each of `rows`, and a column for each measure."""
    cells = [
        [capital(label), *("" if row.get(key) is None else f"{row[key]:{FORMATS.get(key, '.0%')}}" for key in keys)]
        for label, row in rows.items()
    ]
    return table([first, *(capital(HEADINGS.get(key, key)) for key in keys)], cells)


def real(run: Metrics) -> Metrics:
    return run["real"] | {"cluster_accuracy": run["clustering"]["judge_accuracy"]}


def headline(example: Metrics, amazon: Metrics) -> str:
    rows = {}
    for reviews, run in {"Films": example, "Amazon": amazon}.items():
        for name, note in {"fluent": "", "steered": "", "wide": ", the chapter's design, smaller"}.items():
            if name in run["models"]:
                rows[f"{reviews}: `{name}`{note}"] = run["writers"].get(name, {}) | run["models"][name]
        rows[f"{reviews}: real reviews"] = run["writers"]["real"] | real(run)
    return measures(
        "Written by", rows, ["readable", "cluster_accuracy", "strong_detector_auc", "detector_auc", "novelty"]
    )


def writers(run: Metrics) -> str:
    rows = {label: run["writers"][name] for name, label in WRITERS.items()}
    return measures("Written by", rows, ["readable", *BESIDE_RIVALS])


def readings(runs: Mapping[str, Metrics]) -> str:
    """Of the sheets that hold only `fluent` and real reviews: a share for each reader."""
    rows = [
        (label, *(", ".join(f"{one[side]['readable']:.0%}" for one in run["readings"]) for side in ("fluent", "real")))
        for label, run in runs.items()
    ]
    return table(["Reviews", "`fluent` is readable", "Real reviews"], rows)


def backbones(example: Metrics, small: Metrics) -> str:
    rows = {"SmolLM2-360M": example["models"]["fluent"], "SmolLM2-135M": small["models"]["fluent"]}
    return measures("Backbone", rows, ["cluster_accuracy", "strong_detector_auc", *REALISM, "length_ratio"])


def models(run: Metrics) -> str:
    def with_interval(row: Metrics) -> Metrics:
        return row | {"cluster_accuracy": Estimate(row["cluster_accuracy"], *row["cluster_accuracy_interval"])}

    rows = {f"`{name}`": with_interval(run["models"][name]) for name in BUILT_IN if name in run["models"]}
    rows["`real`"] = real(run)
    rows.get("`fluent`", {}).pop("test_perplexity", None)  # which is of other tokens
    keys = ["cluster_accuracy", "test_perplexity", "strong_detector_auc", *REALISM, "distinct_bigrams", "usefulness"]
    trigram = run["baselines"]["trigram"]["test_perplexity"]
    return f"{measures('Written by', rows, keys)}\n\nA trigram model's perplexity is {trigram:.1f}."


def beside_the_chapter(run: Metrics) -> str:
    rows = {f"`{name}`": run["models"][name] | {"chapter": CHAPTER.get(name)} for name in [*CHAPTER, "steered"]}
    keys = ["chapter", "cluster_accuracy", "strong_detector_auc", "detector_auc", "novelty"]
    return measures("Written by", rows | {"real reviews": real(run)}, keys)


def convergence(run: Metrics, folder: Path) -> str:
    per_epoch, rows = math.ceil(run["corpus"]["splits"]["train"] / run["settings"]["batch_size"]), []
    for name in CHAPTER:
        losses = pd.read_csv(folder / f"training-{name}.csv", index_col="epoch")["validation loss"]
        best, last = losses.idxmin(), losses.index[-1]
        rows.append((f"`{name}`", best, f"{best * per_epoch:,}", f"{losses[best]:.3f}", last, f"{losses[last]:.3f}"))
    return table(["Model", "Best epoch", "Updates", "Validation loss", "Last epoch", "Its loss"], rows)


def claims(path: Path) -> str:
    found = pd.read_csv(path, keep_default_na=False)
    found = found.map(lambda cell: cell.removeprefix("'"))  # which keeps a spreadsheet from running it
    found["verdict"] = "**" + found["verdict"] + "**" + found.pop("reason").map(lambda why: why and f": {why}")
    return table([name.capitalize() for name in found], found.to_numpy())


def by_model(rows: Mapping[str, Metrics]) -> dict[str, Metrics]:
    """Set the name that each label starts with as code."""
    return {re.sub("^[^,]+", r"`\g<0>`", label): row for label, row in rows.items()}


def decoders(run: Metrics) -> str:
    found, keys = run["decoding"], ["perplexity", "words", "cluster_accuracy", *REALISM[:2], "distinct_bigrams"]
    guess = f"On as many test reviews, `score` guesses the right cluster {found['cluster_guess']:.0%} of the time."
    return f"{measures('Decoder', found['decoders'], keys)}\n\n{guess}"


def bias(run: Metrics) -> str:
    found = run["exposure_bias"]
    rows = [
        (
            capital(label),
            f"{gap['after_own']:.1%}",
            f"{gap['after_real']:.1%}",
            f"{100 * gap['gap']:+.1f} ± {100 * gap['gap_margin']:.1f}",
        )
        for label, gap in ({"untouched": found} | found["planted"]["gaps"]).items()
    ]
    return table(["Model", "After its own words", "After real words", "Gap, in points"], rows)


def discriminator(run: Metrics) -> str:
    found = run["exposure_bias"]
    rows = {"the untouched model": found, "the planted bias": found["planted"]}
    return measures("Against", rows, ["trusted_batches", "training_accuracy", "held_out_accuracy"])


def remedies(run: Metrics) -> str:
    def with_interval(row: Metrics) -> Metrics:
        reward, margin = row["reward"], row["reward_margin"]
        return row | {"reward": Estimate(reward, reward - margin, reward + margin)}

    rows = {label: with_interval(row) for label, row in run["exposure_bias"]["remedies"].items()}
    return measures("", rows, ["reward", "perplexity", "distinct_bigrams", "cluster_accuracy", *REALISM[:2]])


def word_vectors(run: Metrics) -> str:
    found, splits = run["word_vectors"], run["corpus"]["splits"]
    rows = {
        label if label == "trigram" else f"LSTM from {label}": {"perplexity": value}
        for label, value in found["test_perplexity"].items()
    }
    return (
        f"{measures('Model', rows, ['perplexity'])}\n\nEach learns from {splits['train']:,} texts, and the vectors "
        f"cover {found['covered_words']:,} of the vocabulary's words. The first model finds "
        f"{found['prefers_sense']:.1%} of the {splits['test']:,} test sentences likelier than their words shuffled."
    )


def estimate(saved: dict[str, float | None]) -> Estimate:
    return Estimate(**{key: value for key, value in saved.items() if value is not None})


def jobs(folder: Path) -> dict[tuple[str, str], str]:
    """The blocks on the synthetic table, and on what `benchmarks.jobs` printed."""
    saved = {path.stem: json.loads(path.read_bytes()) for path in folder.glob("*.json")}
    found, seconds, quoted = saved["metrics"]["synthetic"], saved["segments"], saved["masked"]
    timed = [
        (label, f"{seconds[key]:.0f}", f"{seconds['segments'] / seconds[key]:.2f}×") for key, label in TIMED.items()
    ]
    asked = [
        (
            stars,
            *(f"{row[judge][side]:.0%}" for judge in ("sentiment", "judge") for side in ("synthetic", "real")),
            f"{row['sentiment']['synthetic'] / row['sentiment']['real']:.2f}",
            f"{row['cluster_accuracy']:.0%}",
        )
        for stars, row in saved["sentiment"].items()
    ]
    judges = ["SST-2 agrees", "On real reviews", "Our judge agrees", "On real reviews", "SST-2, over real"]
    sides, nearer = ("synthetic", "real"), found["nearer_to_training"]
    likeness = [
        ("Readable", *(f"{saved['readable'][side]:.0%}" for side in sides)),
        ("Cluster Accuracy", f"{found['cluster_accuracy']:.0%}", "100%"),
        *(
            (
                capital(HEADINGS[key]),
                *(format(found["realism"][side][key], FORMATS.get(key, ".0%")) for side in sides),
            )
            for key in found["realism"]["real"]
        ),
        ("Median words", *(f"{found['median_words'][side]:.0f}" for side in sides)),
        ("Most words in a row of a training review", *found["longest_shared_run"].values()),
        *((f"Nearer to training {way}", f"{estimate(nearer[way]['synthetic']):.1%}", "") for way in nearer),
    ]
    precision = pd.DataFrame(found["average_precision"])
    gains = [f"{Estimate(**gain):+.3f}" for gain in precision.loc["gain"]]
    useful = [(way.capitalize(), *(f"{x:.3f}" for x in row)) for way, row in precision.drop("gain").iterrows()]
    return {
        ("docs/segments.md", "segments"): table(
            [f"{seconds['reviews']:,} reviews", "Seconds", "`segments` over that"], timed
        ),
        ("docs/synthetic.md", "sentiment"): table(["Stars asked for", *judges, "Cluster Accuracy"], asked),
        ("docs/synthetic.md", "synthetic"): table(["", "Synthetic", "Real, held out"], likeness),
        ("docs/synthetic.md", "usefulness"): table(
            ["Real examples", *precision], [*useful, ("Gain over the best other", *gains)]
        ),
        ("docs/privacy.md", "masked"): (
            f"Of {quoted['reviews']:,} Amazon reviews, {quoted['masked']} get a mask. "
            f"{quoted['with_a_person']} of those name a person, mostly an author or a character, or hold a contact "
            "(model-labelled). So "
            f"{(quoted['masked'] - quoted['with_a_person']) / (quoted['reviews'] - quoted['with_a_person']):.1%} "
            "of the others are masked needlessly (`python -m benchmarks.jobs masked RUN`)."
        ),
    }


def read(folder: Path) -> Metrics:
    """A run's metrics and `settings`, and under `writers` and `readings` what the benchmark made of it."""
    found = {path.stem: json.loads(path.read_bytes()) for path in folder.glob("*.json")}
    benchmark = {key: found.get(key) for key in ("writers", "readings")}
    return found["metrics"] | {"settings": found["settings"]["settings"]} | benchmark


def blocks(reports: Path) -> dict[tuple[str, str], str]:
    """The text of each block, by its page and its name."""
    example, fluent_amazon, small, replication, amazon, cluster_reward = (read(reports / name) for name in RUNS)
    steering, control = example["steering"], ["cluster_accuracy", "worst_cluster", "second_judge"]
    ablation = {key.replace("tilt", "logit bias"): row for key, row in steering["ablation"].items()}
    judged = by_model({name: steering["results"][name] for name in ("steered", "fluent", "wide", "real")})
    return {
        ("README.md", "headline"): headline(example, fluent_amazon),
        ("README.md", "chapter"): beside_the_chapter(replication),
        ("docs/fluent.md", "films"): writers(example),
        ("docs/fluent.md", "amazon"): writers(fluent_amazon),
        ("docs/fluent.md", "readings"): readings({"Films": example, "Amazon": fluent_amazon}),
        ("docs/fluent.md", "guidance"): measures(
            "Guidance", steering["fluent_curve"], ["cluster_accuracy", "fluency_ratio", "detector_auc"]
        ),
        ("docs/fluent.md", "backbones"): backbones(example, small),
        ("docs/measures.md", "models"): models(example),
        ("docs/replication.md", "claims"): claims(reports / "replication/claims.csv"),
        ("docs/replication.md", "models"): models(replication),
        ("docs/replication.md", "convergence"): convergence(replication, reports / "replication"),
        ("docs/steering.md", "judges"): measures("Written by", judged, [*control, "strong_detector_auc", *REALISM]),
        ("docs/steering.md", "amazon"): measures(
            "Written by", by_model(amazon["steering"]["results"]), [*control, *REALISM, "usefulness"]
        ),
        ("docs/steering.md", "ablation"): measures(
            "", ablation, ["perplexity", "cluster_accuracy", *REALISM, "repeating"]
        ),
        ("docs/decoding.md", "decoders"): decoders(example),
        ("docs/exposure-bias.md", "bias"): bias(example),
        ("docs/exposure-bias.md", "discriminator"): discriminator(example),
        ("docs/exposure-bias.md", "bleu"): remedies(example),
        ("docs/exposure-bias.md", "cluster"): remedies(cluster_reward),
        **{("docs/word-vectors.md", block): word_vectors(read(reports / name)) for block, name in LECTURES.items()},
        **jobs(reports / JOBS),
    }


if __name__ == "__main__":
    for (page, name), content in blocks(ROOT / "reports").items():
        replace_block(ROOT / page, name, content)
