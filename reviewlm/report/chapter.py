"""What the thesis chapter did, where a run departs from it, and whether its models can test a claim."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from reviewlm.data.named import AMAZON_CATEGORIES
from reviewlm.measures.curves import converged
from reviewlm.report import findings
from reviewlm.run import formats
from reviewlm.run.reader import Run
from reviewlm.settings import from_preset

MODELS = ("wide", "narrow", "narrow-zero")
ABOVE_CHANCE = 0.1  # of the way from chance to 100%, which an accuracy must pass to say anything

_PROTOCOL = """sentences max_words embedder condition kmeans clusters vocabulary_size wide_size narrow_size layers
peepholes tied vectors sampled_softmax initialisation epochs patience batch_size learning_rate cooldown dropout
clip_norm top_k top_p temperature generated_words allow_unknown epoch_samples"""


def has_its_corpus(run: Run) -> bool:
    """By name, or as the files of its three categories."""
    given = sorted(Path(source).name.removeprefix("amazon:").partition(".")[0] for source in run.settings["data"])
    return run.settings["data"] == ["amazon"] or given == sorted(AMAZON_CATEGORIES)


def departures(run: Run) -> pd.DataFrame:
    """A row for each setting in which `run` differs from the chapter's protocol."""
    chapter = from_preset("thesis", {}).model_dump()
    found = {"vocabulary_size": run.metrics["corpus"]["vocabulary"], **run.metrics["clustering"]}
    ours = run.settings | found
    if ours.get("patience"):  # the epochs are then only a limit
        del ours["epochs"]
    rows = [
        (key, _meaning(key), "no limit" if key == "max_words" else _shown(chapter[key]), _shown(ours[key]))
        for key in _PROTOCOL.split()
        if ours.get(key, chapter[key]) != chapter[key]
    ]
    return pd.DataFrame(rows, columns=["setting", "meaning", "the chapter", "this run"])


def doubts(run: Run, models: Iterable[str], *, accuracy: bool = True, seeds: Iterable[Mapping[str, Any]] = ()) -> str:
    """Why no verdict can rest on these models, if there is a reason. One on their loss alone needs no `accuracy`.

    `seeds` are further trainings that it rests on, each with its `model`, `seed`, `converged` and `cluster_accuracy`.
    """
    chance, measured = 1 / len(run.clusters), run.metrics["models"]
    saved = {name: measured[name] | {"converged": converged(formats.read_history(run.path, name))} for name in models}
    for found in saved, {f"{row['model'].replace(',', '')} (seed {row['seed']})": row for row in seeds}:
        learning = [name for name in found if not found[name]["converged"]]
        guessing = [name for name in found if found[name]["cluster_accuracy"] <= chance + ABOVE_CHANCE * (1 - chance)]
        if learning or (accuracy and guessing):
            return findings.write("05_thesis_tables", "doubts", {"learning": learning, "guessing": guessing * accuracy})
    return ""


def _meaning(setting: str) -> str:
    return findings.write("05_thesis_tables", "meaning", {"setting": setting})


def _shown(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    shown = f"{value:,g}" if isinstance(value, int | float) else str(value or "none")
    return shown.removeprefix("sentence-transformers/")
