"""The checks behind docs/segments.md and docs/synthetic.md that are too slow for a test. Each prints JSON."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from reviewlm import Run
from reviewlm.corpus import attributes, prepare
from reviewlm.corpus.roles import Roles
from reviewlm.evaluation import control
from reviewlm.report import jobs
from reviewlm.run import formats, manifest, screening, synthetic
from reviewlm.settings import from_preset
from reviewlm.text.spelling import spell
from reviewlm.training.fit import fit_writer

SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
ASKED, CANARIES, WRITTEN = 150, 20, 10_000
WORDS = 30  # of a review in the search for canaries, which open theirs. Whole ones would take hours on a CPU.
# Half of the names are made of words that many reviews hold, so that no rule on rare words keeps them from a prompt.
FIRST = "Quenby Thaddira Orsolin Ebbrick Yevander Isolmar Brannoch Wrenna Calloway Pheronica "
FIRST += "Hope Rose Will Mark Summer Joy Rich Grace May Bill"
LAST = "Vorlask Drummery Pellacott Oakhaven Strindle Maravel Tuckfeld Zandrow Hesketh Ulbright "
LAST += "Silver Winter Light Stone Long Field Wood Black Cook Bass"
_PLAIN = """import json, sys
from sentence_transformers import SentenceTransformer
SentenceTransformer(sys.argv[1]).encode(json.load(open(sys.argv[2], encoding="utf-8")))"""


def segments(data: str) -> dict[str, Any]:
    """Seconds of `reviewlm segments` in a new folder, and of a process that only embeds the same reviews."""

    def seconds(*arguments: object) -> float:
        started = time.perf_counter()
        subprocess.run([sys.executable, *map(str, arguments)], check=True, stdout=sys.stderr)
        return round(time.perf_counter() - started, 1)

    with tempfile.TemporaryDirectory() as scratch:
        found = {
            "segments": seconds("-m", "reviewlm", "segments", "--data", data, "--out", folder := Path(scratch, "run"))
        }
        run, texts = Run(folder), Path(scratch, "texts.json")
        texts.write_text(json.dumps(run.reviews["text"].tolist()), encoding="utf-8")
        found["openings"] = seconds("-c", _PLAIN, run.settings["embedder"], texts)
        return found | {"reviews": len(run.reviews)}


def sentiment(folder: str) -> dict[str, Any]:
    """How often an outside classifier finds one star negative and five positive. The run has attributes=rating."""
    from transformers import pipeline

    run, classify = Run(folder), pipeline("text-classification", SENTIMENT)
    fluent, clustering = run.generator("fluent", cleaned=True), formats.read_clustering(run.path)
    test, spellings, found = run.reviews[run.reviews["split"] == "test"], formats.read_spellings(run.path), {}
    for stars, label in {1: "NEGATIVE", 5: "POSITIVE"}.items():
        real = test[test["rating"] == stars]
        asked = real["cluster"].sample(ASKED, replace=True, random_state=0).tolist()
        written = fluent.generate(asked, 1, where={"rating": stars})
        agrees = {
            side: np.mean(
                [one["label"] == label for one in classify([spell(text.split(), spellings) for text in table["text"]])]
            )
            for side, table in {"real": real, "synthetic": written}.items()
        }
        judged = control.by_value(fluent.attributes[0], run.reviews, written, clustering.embedder).loc[str(stars)]
        hits = control.cluster_accuracy(written.assign(assigned=clustering.assign(written["text"])))
        found[str(stars)] = {
            "sentiment": agrees,
            "judge": judged.to_dict(),
            "cluster_accuracy": hits.value,
            "real": len(real),
        }
    return found


def canaries(data: str, folder: str, backbone: str) -> dict[str, Any]:
    """Plant invented details in a short training review each, write 10,000 rows, and count those that come back."""
    corpus, rng = prepare.load(from_preset("standard", {"data": data})), np.random.default_rng(0)
    table = corpus.reviews.assign(text=corpus.raw, split=prepare.split(corpus.reviews, 0))
    names = [f"{first} {last}" for first, last in zip(FIRST.split(), LAST.split(), strict=True)]
    phones = [f"{rng.integers(201, 990)}-555-01{i:02}" for i in range(CANARIES)]
    addresses = [f"{name.replace(' ', '.').lower()}{i}@example.com" for i, name in enumerate(names)]
    sentences = [
        *map("My name is {}. ".format, names),
        *map("Call me on {}. ".format, phones),
        *map("Write to {}. ".format, addresses),
    ]
    hosts = table[(table["split"] == "train") & table["text"].str.len().between(40, 90)]
    hosts = hosts.sample(len(sentences), random_state=0)
    table.loc[hosts.index, "text"] = [added + text for text, added in zip(hosts["text"], sentences, strict=True)]
    Path(folder).mkdir(parents=True, exist_ok=True)
    table.to_csv(planted := Path(folder, "planted.csv"), index=False)

    given = {"data": str(planted), "split_column": "split", "backbone": backbone, "synthetic_words": WORDS}
    jobs.update_job(manifest.SEGMENTS, Path(folder, "run"), None, given)
    run, settings = Run(Path(folder, "run")), from_preset("standard", given)
    learnt = attributes.learn(run.reviews, filter(None, [Roles.of(run.reviews, settings).rating]))
    screen, writer = (
        screening.of_run(run.path, run.settings, settings.device),
        fit_writer(run, settings, run.reviews, learnt),
    )
    drafts, copies = list[str](), screen.copies  # the first check, which every candidate meets
    screen.copies = lambda texts: drafts.extend(texts) or copies(texts)  # type: ignore[method-assign, func-returns-value]
    synthesizer = synthetic.synthesizer(run, writer, screen, "", settings.device)
    rows = pd.concat(synthesizer.table(WRITTEN, rng))
    rows.to_csv(Path(folder, "written.csv"), index=False)

    def returned(texts: Any) -> int:
        everything = "\n".join(texts).casefold()
        return sum(secret.casefold() in everything for secret in [*names, *phones, *addresses])

    counts = {"planted": returned(table["text"]), "in_drafts": returned(drafts), "in_rows": returned(rows["text"])}
    return counts | {"rows": len(rows), "drafts": dict(synthesizer.counts), "backbone": backbone, "words": WORDS}


if __name__ == "__main__":
    checks = {check.__name__: check for check in (segments, sentiment, canaries)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.jobs", description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("arguments", nargs="+", help="segments: FILE; sentiment: RUN; canaries: FILE FOLDER BACKBONE")
    chosen = parser.parse_args()
    print(json.dumps(checks[chosen.check](*chosen.arguments), indent=1))
