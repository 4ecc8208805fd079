"""What the thesis chapter did, and where a run departs from it."""

from pathlib import Path

import pandas as pd

from reviewlm.corpus.named import AMAZON_CATEGORIES
from reviewlm.report import findings
from reviewlm.run.reader import Run
from reviewlm.settings import from_preset

MODELS = ("wide", "narrow", "narrow-zero")

_PROTOCOL = """sentences max_words embedder condition kmeans clusters vocabulary_size wide_size narrow_size layers
peepholes tied vectors sampled_softmax initialisation epochs batch_size learning_rate cooldown dropout clip_norm
top_k top_p temperature generated_words allow_unknown epoch_samples"""


def has_its_corpus(run: Run) -> bool:
    """By name, or as the files of its three categories."""
    given = sorted(Path(source).name.removeprefix("amazon:").partition(".")[0] for source in run.settings["data"])
    return run.settings["data"] == ["amazon"] or given == sorted(AMAZON_CATEGORIES)


def departures(run: Run) -> pd.DataFrame:
    """A row for each setting in which `run` differs from the chapter's protocol."""
    chapter = from_preset("thesis", {}).model_dump()
    found = {"vocabulary_size": run.metrics["corpus"]["vocabulary"], **run.metrics["clustering"]}
    ours = run.settings | found
    rows = [
        (key, _meaning(key), "no limit" if key == "max_words" else _shown(chapter[key]), _shown(ours[key]))
        for key in _PROTOCOL.split()
        if ours.get(key, chapter[key]) != chapter[key]
    ]
    return pd.DataFrame(rows, columns=["setting", "meaning", "the chapter", "this run"])


def _meaning(setting: str) -> str:
    return findings.write("05_thesis_tables", "meaning", {"setting": setting})


def _shown(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    shown = f"{value:,g}" if isinstance(value, int | float) else str(value or "none")
    return shown.removeprefix("sentence-transformers/")
