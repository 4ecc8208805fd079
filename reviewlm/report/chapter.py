"""What the thesis chapter did, and where a run departs from it."""

from pathlib import Path

import pandas as pd

from reviewlm.corpus.named import AMAZON_CATEGORIES
from reviewlm.run.reader import Run
from reviewlm.settings import from_preset

MODELS = ("wide", "narrow", "narrow-zero")

_PROTOCOL = {
    "sentences": "sentences kept per review",
    "max_words": "most words kept per review",
    "embedder": "embedder",
    "condition": "column in place of k-means",
    "kmeans": "k-means",
    "clusters": "clusters",
    "vocabulary_size": "words in the vocabulary",
    "wide_size": "hidden size of wide",
    "narrow_size": "hidden size of narrow and narrow-zero",
    "layers": "layers",
    "peepholes": "peepholes",
    "tied": "word vectors tied to the softmax layer",
    "vectors": "pretrained word vectors",
    "sampled_softmax": "words drawn for a sampled softmax",
    "initialisation": "initial weights",
    "epochs": "epochs",
    "batch_size": "reviews per batch",
    "learning_rate": "learning rate",
    "cooldown": "share of training with a falling learning rate",
    "dropout": "dropout",
    "clip_norm": "gradient norm clipped at",
    "top_k": "likeliest words to sample among",
    "top_p": "share of the probability to sample within",
    "temperature": "temperature",
    "generated_words": "most words in a generated review",
    "allow_unknown": "<UNK> may be generated",
    "epoch_samples": "reviews per cluster after each epoch",
}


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
        (key, meaning, "no limit" if key == "max_words" else _shown(chapter[key]), _shown(ours[key]))
        for key, meaning in _PROTOCOL.items()
        if ours.get(key, chapter[key]) != chapter[key]
    ]
    return pd.DataFrame(rows, columns=["setting", "meaning", "the chapter", "this run"])


def _shown(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return (
        f"{value:,g}" if isinstance(value, int | float) else str(value or "none").removeprefix("sentence-transformers/")
    )
