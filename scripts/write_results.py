"""Write the figures of the committed runs into the README and the docs, each between its two comments."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.markdown import replace_block, table
from reviewlm.evaluation.estimates import Estimate
from reviewlm.settings import MODELS

ROOT = Path(__file__).parents[1]
COLUMNS = {  # the heading and the format of each measure
    "cluster_accuracy": ("Cluster Accuracy", ".0%"),
    "worst_cluster": ("Worst cluster", ".0%"),
    "second_judge": ("Second judge", ".0%"),
    "perplexity": ("Perplexity", ".1f"),
    "test_perplexity": ("Perplexity", ".1f"),
    "words": ("Words", ".0f"),
    "detector_auc": ("Detector AUC", ".2f"),
    "fluency_ratio": ("Fluency ratio", ".2f"),
    "novelty": ("Novelty", ".0%"),
    "distinct_bigrams": ("Distinct word pairs", ".0%"),
    "repeating": ("Repeats a word", ".0%"),
    "usefulness": ("Usefulness", ".2f"),
}
REALISM = ["detector_auc", "fluency_ratio", "novelty"]

Metrics = dict[str, Any]


def measures(first: str, rows: Mapping[str, Metrics], keys: list[str]) -> str:
    """A row for each of `rows`, and a column for each measure."""
    cells = [
        [
            label[0].upper() + label[1:],
            *("" if row.get(key) is None else f"{row[key]:{COLUMNS[key][1]}}" for key in keys),
        ]
        for label, row in rows.items()
    ]
    return table([first, *(COLUMNS[key][0] for key in keys)], cells)


def real(run: Metrics) -> Metrics:
    return run["real"] | {"cluster_accuracy": run["clustering"]["judge_accuracy"]}


def headline(example: Metrics, replication: Metrics) -> str:
    rows = {}
    for reviews, run in {"Films": example, "Amazon": replication}.items():
        wide = run["models"]["wide"]
        rows[f"{reviews}: our model, `steered`"] = run["models"]["steered"]
        rows[f"{reviews}: the chapter's model, H = {wide['hidden_size']}"] = wide
        rows[f"{reviews}: real reviews"] = real(run)
    return measures("Written by", rows, ["cluster_accuracy", *REALISM])


def models(run: Metrics) -> str:
    def with_interval(row: Metrics) -> Metrics:
        return row | {"cluster_accuracy": Estimate(row["cluster_accuracy"], *row["cluster_accuracy_interval"])}

    rows = {f"`{name}`": with_interval(run["models"][name]) for name in MODELS} | {"`real`": real(run)}
    keys = ["cluster_accuracy", "test_perplexity", *REALISM, "distinct_bigrams", "usefulness"]
    trigram = run["baselines"]["trigram"]["test_perplexity"]
    return f"{measures('Written by', rows, keys)}\n\nA trigram model's perplexity is {trigram:.1f}."


def claims(path: Path) -> str:
    found = pd.read_csv(path).map(lambda cell: cell.removeprefix("'"))  # which keeps a spreadsheet from running it
    return table([name.capitalize() for name in found], found.assign(verdict="**" + found["verdict"] + "**").to_numpy())


def seeds(run: Metrics) -> str:
    means = pd.DataFrame(run["chapter"]["seeds"]).groupby("model", sort=False).mean()
    rows = {f"`{label}`" if label in MODELS else f"`narrow`{label[6:]}": row for label, row in means.iterrows()}
    accuracy, perplexity = (Estimate(**run["chapter"]["peepholes"][key]) for key in ("cluster_accuracy", "perplexity"))
    return (
        f"{measures('Mean of the seeds', rows, ['cluster_accuracy', 'perplexity', *REALISM])}\n\n"
        f"Peepholes change Cluster Accuracy by {accuracy:+.1%} and perplexity by {perplexity:+.1f}."
    )


def decoders(run: Metrics) -> str:
    found, keys = run["decoding"], ["perplexity", "words", "cluster_accuracy", *REALISM[:2], "distinct_bigrams"]
    guess = f"By `score`, `{found['model']}` guesses the cluster of {found['cluster_guess']:.1%} of the test reviews."
    return f"{measures('Decoder', found['decoders'], keys)}\n\n{guess}"


def blocks(reports: Path) -> dict[tuple[str, str], str]:
    """The text of each block, by its page and its name."""
    example, replication = (
        json.loads((reports / name / "metrics.json").read_bytes()) for name in ("example", "replication")
    )
    steering, control = example["steering"], ["cluster_accuracy", "worst_cluster", "second_judge"]
    judged = {f"`{name}`": steering["results"][name] for name in ("steered", "wide", "real")}
    return {
        ("README.md", "headline"): headline(example, replication),
        ("docs/measures.md", "models"): models(example),
        ("docs/replication.md", "claims"): claims(reports / "replication/claims.csv"),
        ("docs/replication.md", "models"): models(replication),
        ("docs/replication.md", "seeds"): seeds(replication),
        ("docs/steering.md", "judges"): measures("Written by", judged, [*control, *REALISM]),
        ("docs/steering.md", "ablation"): measures(
            "", steering["ablation"], ["perplexity", "cluster_accuracy", *REALISM, "repeating"]
        ),
        ("docs/decoding.md", "decoders"): decoders(example),
    }


if __name__ == "__main__":
    for (page, name), content in blocks(ROOT / "reports").items():
        replace_block(ROOT / page, name, content)
