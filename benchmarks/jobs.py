"""The checks behind docs/results.md that are too slow for a test. Each prints JSON."""

import argparse
import json
import sys
from typing import Any

import numpy as np

from reviewlm import Run
from reviewlm.measures import control
from reviewlm.run import screening
from reviewlm.text.original import running_text

SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
ASKED, QUOTED = 150, 1_000


def sentiment(folder: str) -> dict[str, Any]:
    """How often an outside classifier finds one star negative and five positive. The run has attributes=rating."""
    from transformers import pipeline

    run, classify = Run(folder), pipeline("text-classification", SENTIMENT)
    fluent, clustering = run.generator("fluent", cleaned=True), run.judge
    test, found = run.reviews[run.reviews["split"] == "test"], {}
    for stars, label in {1: "NEGATIVE", 5: "POSITIVE"}.items():
        real = test[test["rating"] == stars]
        asked = real["cluster"].sample(ASKED, replace=True, random_state=0).tolist()
        written = fluent.generate(asked, 1, where={"rating": stars})
        agrees = {
            side: np.mean(
                [one["label"] == label for one in classify([run.vocabulary.spell(text) for text in table["text"]])]
            )
            for side, table in {"real": real, "synthetic": written}.items()
        }
        judged = control.by_value(fluent.attributes[0], run.reviews, written, clustering.embedder).loc[str(stars)]
        hits = control.Control(written.assign(assigned=clustering.assign(written["text"]))).accuracy
        found[str(stars)] = {
            "sentiment": agrees,
            "judge": judged.to_dict(),
            "cluster_accuracy": hits.value,
            "real": len(real),
        }
    return found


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
    checks = {check.__name__: check for check in (sentiment, masked)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.jobs", description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("arguments", nargs="+", help="the run's folder")
    chosen = parser.parse_args()
    print(json.dumps(checks[chosen.check](*chosen.arguments), indent=1))
