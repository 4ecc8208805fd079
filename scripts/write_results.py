"""Write the figures of the committed runs into the README and the docs, each between its two comments.

Run it as `python -m scripts.write_results` after publish_run.py. Then read the prose around the blocks, and mend
the figures that tests/test_published.py names. The README's sample reviews and docs/confusion.png are copied by hand.

Beside a run's metrics, a folder of reports/ may hold what the benchmarks gave: `writers.json` is that of
`make bench PARTS=writers`, `readings.json` lists `blind.tally` for each reader of a sheet with `fluent` and real
reviews alone, and the files in jobs-amazon are named after the checks of `benchmarks.jobs`.
reports/drafts is today's default run, with what `benchmarks.jobs writer` gave for the other rows, and the readings.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from benchmarks.markdown import replace_block, table

ROOT = Path(__file__).parents[1]
RESULTS = "docs/results.md"
CHAPTER = {"wide": 0.41, "narrow": 0.24, "narrow-zero": 0.25}  # the Cluster Accuracy that it reports
COLUMNS = {  # the heading and the format of each measure
    "chapter": ("The chapter reports", ".0%"),
    "readable": ("Readable", ".0%"),
    "cluster_accuracy": ("Cluster Accuracy", ".0%"),
    "strong_detector_auc": ("Strong detector AUC", ".2f"),
    "detector_auc": ("Detector AUC", ".2f"),
    "novelty": ("Novelty", ".1%"),
    "length_ratio": ("Length ratio", ".2f"),
}
WRITERS = {
    "fluent": "`fluent`",
    "steered": "`steered`",
    "wide": "`wide`, the chapter's design, smaller",
    "prompted": "The backbone, prompted",
    "fine-tuned": "Fine-tuned distilgpt2",
    "real": "Real reviews",
}
JUDGED = ["cluster_accuracy", "strong_detector_auc", "detector_auc"]

Metrics = dict[str, Any]


def read(folder: Path) -> Metrics:
    """A run's metrics, and each other JSON file under its name."""
    found = {path.stem: json.loads(path.read_bytes()) for path in folder.glob("*.json")}
    return found.pop("metrics") | found


def measures(rows: Mapping[str, Metrics], keys: list[str], first: str = "Written by") -> str:
    """A row for each of `rows`, and a column for each measure."""
    cells = [
        [label, *("" if row.get(key) is None else format(row[key], COLUMNS[key][1]) for key in keys)]
        for label, row in rows.items()
    ]
    return table([first, *(COLUMNS[key][0] for key in keys)], cells)


def writers(run: Metrics, names: list[str]) -> dict[str, Metrics]:
    """By label, what the run and the benchmark measured of each of these writers that the run has."""
    measured = run["models"] | {"real": run["real"] | {"cluster_accuracy": run["clustering"]["judge_accuracy"]}}
    rows = {name: run.get("writers", {}).get(name, {}) | measured.get(name, {}) for name in names}
    return {WRITERS.get(name, f"`{name}`"): row for name, row in rows.items() if row}


def drafted(run: Metrics, corpus: str) -> dict[str, Metrics]:
    """By label: `fluent` under both presets, and the real reviews that were read beside it."""
    found, readings = {"films": run["models"]["fluent"]} | run, run["readings"]
    names = {"`fluent`": corpus, "`fluent`, `PRESET=best`": f"{corpus}-best"}
    real = sum(readings[name]["real"] for name in names.values()) / len(names)
    rows = {label: found[name] | {"readable": readings[name]["fluent"]} for label, name in names.items()}
    return rows | {"Real reviews": {"readable": real}}


def beside_the_chapter(run: Metrics) -> str:
    rows = {f"`{name}`": run["models"][name] | {"chapter": reported} for name, reported in CHAPTER.items()}
    return measures(rows | writers(run, ["steered", "real"]), ["chapter", *JUDGED, "novelty"])


def synthetic(jobs: Metrics) -> str:
    found = jobs["synthetic"]
    rows = {
        label: found["realism"][side] | {"readable": jobs["readable"][side], "cluster_accuracy": accuracy}
        for label, side, accuracy in [("Synthetic", "synthetic", found["cluster_accuracy"]), ("Real", "real", 1)]
    }
    return measures(rows, ["readable", *JUDGED], "Whole reviews")


def checks(jobs: Metrics) -> str:
    agree, masked = {side: found["agree"] for side, found in jobs["sentiment"].items()}, jobs["masked"]
    found = {
        "`sentiment`": (
            f"An SST-2 classifier agrees with {agree['synthetic']:.0%} of the table's rows of one star or five, and "
            f"with {agree['real']:.0%} of real ones. No run is fitted to it, but the steering was chosen with it "
            "in view."
        ),
        "`masked`": (
            f"Of {masked['reviews']:,} reviews, {masked['masked']} get a mask, and {masked['with_a_person']} of those "
            "do name a person or a contact (model-labelled)."
        ),
    }
    return table(["Check", "Result"], list(found.items()))


def blocks(reports: Path) -> dict[tuple[str, str], str]:
    """The text of each block, by its page and its name."""
    films, amazon, jobs = (read(reports / name) for name in ("example", "fluent-amazon", "jobs-amazon"))
    today, taken = read(reports / "drafts"), ["readable", "cluster_accuracy", "strong_detector_auc", "length_ratio"]
    *ours, (label, real) = drafted(today, "films").items()
    headline = dict(ours) | writers(today, ["wide"]) | {label: writers(today, ["real"])[label] | real}
    by_corpus = [measures(drafted(today, corpus.lower()), taken, corpus) for corpus in ("Films", "Amazon")]
    both = [
        measures(writers(run, list(WRITERS)), ["readable", *JUDGED, "novelty"], corpus)
        for corpus, run in {"Films": films, "Amazon": amazon}.items()
    ]
    return {
        ("README.md", "headline"): measures(headline, ["readable", "cluster_accuracy", "strong_detector_auc"]),
        (RESULTS, "drafts"): "\n\n".join(by_corpus),
        (RESULTS, "writers"): "\n\n".join(both),
        (RESULTS, "chapter"): beside_the_chapter(read(reports / "replication")),
        (RESULTS, "synthetic"): synthetic(jobs),
        (RESULTS, "checks"): checks(jobs),
    }


if __name__ == "__main__":
    for (page, name), content in blocks(ROOT / "reports").items():
        replace_block(ROOT / page, name, content)
