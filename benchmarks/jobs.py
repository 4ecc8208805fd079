"""The checks behind docs/results.md that are too slow for a test. Each prints JSON."""

import argparse
import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import blind
from reviewlm import Run
from reviewlm.measures.reference import Reference
from reviewlm.run import screening
from reviewlm.run.stages import SYNTHETIC_TABLE
from reviewlm.settings import STRONG_REVIEWS, from_preset
from reviewlm.text.original import running_text

SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
QUOTED, READ = 1_000, 200


def sentiment(folder: str) -> dict[str, Any]:
    """How often an outside classifier finds one star negative and five positive: in a run's table, and in real rows."""
    from transformers import pipeline

    run, classify, found = Run(folder), pipeline("text-classification", SENTIMENT, truncation=True), {}
    real = run.reviews.assign(text=run.originals.map(running_text)).query("split == 'test'")
    for side, table in {"real": real, "synthetic": pd.read_csv(run.path / SYNTHETIC_TABLE)}.items():
        rows = table[table["rating"].isin([1, 5])]
        is_positive = np.array([one["label"] == "POSITIVE" for one in classify(rows["text"].tolist())])
        found[side] = {"rows": len(rows), "agree": np.mean(is_positive == (rows["rating"] == 5).to_numpy(bool))}
    return found


def writer(folder: str, preset: str, sheets: str) -> dict[str, Any]:
    """Fits a preset's `fluent` to a run's clusters, and measures it on test reviews. It leaves blind `sheets`."""
    run, settings = Run(folder), from_preset(preset, {})
    fitting = run.fit("fluent", settings=settings, stage=f"bench-{preset}")
    list(fitting.epochs())
    reference = Reference(run.reviews, run.judge, settings, "test", STRONG_REVIEWS, spellings=run.vocabulary.spellings)
    generator, start = fitting.finished(), time.perf_counter()
    written = generator.generate(reference.real["cluster"].tolist(), 1)
    speed = {"reviews_a_second": len(written) / (time.perf_counter() - start)}
    Path(sheets).mkdir(parents=True, exist_ok=True)
    texts = {"fluent": written["original_text"].tolist(), "real": run.as_written(reference.real)}
    blind.write_sheets({name: some[:READ] for name, some in texts.items()}, Path(sheets))
    return reference(written, ["cluster_accuracy", "strong_detector_auc", "length_ratio", "distinct_reviews"]) | speed


def masked(folder: str) -> dict[str, Any]:
    """How many of a run's reviews would be quoted with a mask. Each goes to stderr, for a reader to judge."""
    run = Run(folder)
    texts = run.originals.sample(QUOTED, random_state=0).map(running_text).tolist()
    found = screening.of_reviews(run.corpus, run.originals, run.settings, "auto").details(texts)
    for text, details in zip(texts, found, strict=True):
        if details:
            print([text[one.start : one.end] for one in details], text[:200], file=sys.stderr)
    return {"reviews": len(texts), "masked": sum(map(bool, found))}


if __name__ == "__main__":
    checks = {check.__name__: check for check in (writer, sentiment, masked)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.jobs", description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument(
        "arguments", nargs="+", help="the run's folder; for writer, also a preset and a folder for sheets"
    )
    chosen = parser.parse_args()
    print(json.dumps(checks[chosen.check](*chosen.arguments), indent=1))
