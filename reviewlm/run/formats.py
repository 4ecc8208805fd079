"""The files that the stages hand on. `results` reads them back."""

import io
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors.numpy

from reviewlm import pretrained
from reviewlm.clusters.assignment import Clustering
from reviewlm.data.columns import unique
from reviewlm.run import models
from reviewlm.run.names import CLUSTERS
from reviewlm.run.stages import SYNTHETIC_TABLE
from reviewlm.run.storage import Files, to_json
from reviewlm.text.words import Words
from reviewlm.writer.generator import Generator

ROUNDING = 1e-6  # by which two runs of k-means may differ and be the same


def corpus_files(reviews: pd.DataFrame, originals: pd.Series, vocabulary: Words, settings: Any) -> Files:
    """The `originals` become the column original_text, or get a number after it if the user has a column so named."""
    text = {"cleaning": settings.cleaning(), "vocabulary": vocabulary.words, "spellings": vocabulary.spellings}
    if settings.condition:  # it names the clusters, so the later stages depend on it
        text["condition"] = settings.condition
    text["originals"] = column = unique(["original_text"], taken=reviews.columns)[0]
    table = reviews.assign(**{column: originals}).to_parquet(index=False)
    return {"corpus/reviews.parquet": table, "corpus/text.json": to_json(text)}


def cluster_files(reviews: pd.DataFrame, table: pd.DataFrame, clustering: Clustering) -> Files:
    used = clustering.embedder
    embedder = {"name": pretrained.located(used.name), "revision": used.revision, "prefix": used.prefix}
    judge = {"centroids": clustering.centroids, "classifier": clustering.classifier}
    return {
        "reviews.parquet": reviews.to_parquet(index=False),
        CLUSTERS: table.to_parquet(index=False),
        "clusters/centroids.safetensors": safetensors.numpy.save({k: v for k, v in judge.items() if v is not None}),
        "clusters/embedder.json": to_json(embedder),
    }


def model_files(generator: Generator, history: pd.DataFrame, samples: pd.DataFrame) -> Files:
    folder, tables = f"models/{generator.name}", {"history": history, "samples": samples}
    files = models.files_of(generator, folder, "weights.safetensors", with_examples=bool(generator.attributes))
    return files | {f"{folder}/{name}.parquet": table.to_parquet(index=False) for name, table in tables.items()}


def synthetic_files(writer: Generator, table_csv: str) -> Files:
    files = models.files_of(writer, "synthetic", "writer.safetensors", with_examples=True)
    return files | {SYNTHETIC_TABLE: table_csv.encode()}


def as_saved_if_equal(folder: Path, files: Files) -> Files:
    """An equal result must not pass for a new one, which would cost the run all that builds on it."""
    same = {}
    for name in (name for name in files if name.endswith((".parquet", "centroids.safetensors"))):
        with suppress(OSError, ValueError, safetensors.SafetensorError):
            saved = (folder / name).read_bytes()
            equal = _same_table if name.endswith(".parquet") else _same_centroids
            if saved != files[name] and equal(saved, files[name]):
                same[name] = saved
    return files | same


def _same_table(saved: bytes, new: bytes) -> bool:
    """Parquet names its writer's version, so the bytes change with an upgrade. A spread rounds as the centroids do."""
    old, now = (pd.read_parquet(io.BytesIO(table)) for table in (saved, new))
    if [*old] == [*now] and len(old) == len(now) and "spread" in old.select_dtypes("float32"):
        now["spread"] = now["spread"].mask(now["spread"].sub(old["spread"]).abs() <= ROUNDING, old["spread"])
    return bool(old.equals(now))


def _same_centroids(saved: bytes, new: bytes) -> bool:
    """k-means rounds differently with another number of threads, and a job has more of them than a report."""
    old, now = safetensors.numpy.load(saved), safetensors.numpy.load(new)
    alike = {key: old[key].shape for key in old} == {key: now[key].shape for key in now}
    return alike and all(np.allclose(old[key], now[key], rtol=0, atol=ROUNDING) for key in old)
