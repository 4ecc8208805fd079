"""The files of a run folder, as pairs of functions: one makes their bytes, the other reads them back.

Weights and vectors are safetensors, the rest is JSON or Parquet; nothing here runs a pickle.
Torch and scikit-learn are imported where they are needed, so that opening a run is quick.
"""

from __future__ import annotations

import dataclasses
import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import safetensors.numpy

from reviewlm.errors import InputError
from reviewlm.settings import CorpusSettings, Sampling
from reviewlm.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from reviewlm.clusters.assignment import Clustering
    from reviewlm.generator import Generator

Files = dict[str, bytes]  # contents by path within the run folder

PAGE, NAMES = "report.html", "clusters/names.json"
_GUIDANCE_TENSORS = ("strengths", "tilt")


def corpus_files(
    reviews: pd.DataFrame, vocabulary: Vocabulary, spellings: dict[str, str], settings: CorpusSettings
) -> Files:
    text = {"cleaning": settings.cleaning(), "vocabulary": vocabulary.words, "spellings": spellings}
    return {"corpus/reviews.parquet": reviews.to_parquet(index=False), "corpus/text.json": to_json(text)}


def read_corpus(folder: Path) -> pd.DataFrame:
    """The reviews before clustering."""
    return pd.read_parquet(_made_by("01_data_prep", folder / "corpus/reviews.parquet"))


def read_vocabulary(folder: Path) -> Vocabulary:
    return Vocabulary(tuple(read_json(_made_by("01_data_prep", folder / "corpus/text.json"))["vocabulary"]))


def read_spellings(folder: Path) -> dict[str, str]:
    return read_json(_made_by("01_data_prep", folder / "corpus/text.json"))["spellings"]


def read_cleaning(folder: Path) -> dict[str, Any]:
    """The arguments of `clean` that the run's reviews went through."""
    return read_json(_made_by("01_data_prep", folder / "corpus/text.json"))["cleaning"]


def cluster_files(reviews: pd.DataFrame, table: pd.DataFrame, clustering: Clustering) -> Files:
    name = clustering.embedder.name
    embedder = str(Path(name).resolve()) if Path(name).is_dir() else name
    judge = {"centroids": clustering.centroids, "classifier": clustering.classifier}
    return {
        "reviews.parquet": reviews.to_parquet(index=False),
        "clusters/clusters.parquet": table.to_parquet(index=False),
        "clusters/centroids.safetensors": safetensors.numpy.save({k: v for k, v in judge.items() if v is not None}),
        "clusters/embedder.json": to_json({"name": embedder}),
    }


def read_reviews(folder: Path) -> pd.DataFrame:
    return pd.read_parquet(_made_by("02_clustering", folder / "reviews.parquet"))


def read_clusters(folder: Path) -> pd.DataFrame:
    return with_given_names(folder, pd.read_parquet(_made_by("02_clustering", folder / "clusters/clusters.parquet")))


def name_files(folder: Path, names: Sequence[str]) -> Files:
    """The user's names belong to no stage. Each is kept under its cluster's fingerprint, and holds while that does."""
    return {NAMES: to_json(read_names(folder) | dict(zip(_fingerprints(read_clusters(folder)), names, strict=True)))}


def read_names(folder: Path) -> dict[str, str]:
    return read_json(folder / NAMES) if (folder / NAMES).exists() else {}


def with_given_names(folder: Path, clusters: pd.DataFrame) -> pd.DataFrame:
    given = read_names(folder)
    return clusters.assign(name=list(map(given.get, _fingerprints(clusters), clusters["name"])))


def _fingerprints(clusters: pd.DataFrame) -> list[str]:
    return [f"{row.cluster} of {len(clusters)}, {row.size} reviews: {row.keywords}" for row in clusters.itertuples()]


def read_clustering(folder: Path, device: str = "auto") -> Clustering:
    from reviewlm.clusters.assignment import Clustering
    from reviewlm.run import cache

    name = read_json(_made_by("02_clustering", folder / "clusters/embedder.json"))["name"]
    judge = safetensors.numpy.load_file(folder / "clusters/centroids.safetensors")
    return Clustering(cache.embedder(folder, name, device), **judge)


def model_files(generator: Generator, history: pd.DataFrame, samples: pd.DataFrame) -> Files:
    import safetensors.torch

    description = {
        "architecture": dataclasses.asdict(generator.lstm.architecture),
        "sampling": generator.sampling.model_dump(include=set(Sampling.model_fields)),
    }
    weights = {name: tensor.cpu() for name, tensor in generator.lstm.state_dict().items()}
    if generator.guidance:
        description["guidance"] = dataclasses.asdict(generator.guidance)
        weights |= {key: description["guidance"].pop(key) for key in _GUIDANCE_TENSORS}
    return {
        f"models/{generator.name}/model.json": to_json(description),
        f"models/{generator.name}/weights.safetensors": safetensors.torch.save(weights),
        f"models/{generator.name}/history.parquet": history.to_parquet(index=False),
        f"models/{generator.name}/samples.parquet": samples.to_parquet(index=False),
    }


def has_model(folder: Path, name: str) -> bool:
    return (folder / f"models/{name}/weights.safetensors").exists()


def read_generator(folder: Path, name: str, device: str) -> Generator:
    import safetensors.torch

    from reviewlm.decoding.guidance import Guidance
    from reviewlm.device import resolve
    from reviewlm.generator import Generator
    from reviewlm.model.lstm import LSTM, Architecture

    description = read_json(folder / f"models/{name}/model.json")
    lstm = LSTM(Architecture(**description["architecture"]))
    weights = safetensors.torch.load_file(folder / f"models/{name}/weights.safetensors")
    guidance = None
    if "guidance" in description:
        guidance = Guidance(**description["guidance"] | {key: weights.pop(key) for key in _GUIDANCE_TENSORS})
    lstm.load_state_dict(weights)
    names = read_clusters(folder)["name"].tolist()
    sampling = Sampling(**description["sampling"])
    tokenizer = read_cleaning(folder)["tokenizer"]
    return Generator(
        name, lstm.to(resolve(device)).eval(), read_vocabulary(folder), names, sampling, tokenizer, guidance
    )


def read_history(folder: Path, name: str) -> pd.DataFrame:
    return pd.read_parquet(folder / f"models/{name}/history.parquet")


def read_samples(folder: Path, name: str) -> pd.DataFrame:
    return pd.read_parquet(folder / f"models/{name}/samples.parquet")


def figure_files(name: str, png: bytes, pdf: bytes) -> Files:
    return {f"figures/{name}.png": png, f"figures/{name}.pdf": pdf}


def table_files(name: str, csv: str, latex: str) -> Files:
    return {f"tables/{name}.csv": csv.encode(), f"tables/{name}.tex": latex.encode()}


def exhibit_names(folder: Path) -> list[str]:
    """The saved figures and tables, without their extensions."""
    paths = [*folder.glob("figures/*.png"), *folder.glob("tables/*.csv")]
    return sorted(f"{path.parent.name}/{path.stem}" for path in paths)


def notebook_name(stage: str) -> str:
    return f"notebooks/{stage}.ipynb"


def write(folder: Path, files: Files) -> None:
    """Each file appears whole or not at all."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{path.name}.partial")
        partial.write_bytes(content)
        partial.replace(path)


def to_json(value: Any) -> bytes:
    return (json.dumps(_plain(value), indent=1, ensure_ascii=False) + "\n").encode()


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _plain(value: Any) -> Any:
    """NumPy numbers as Python's, and NaN, which JSON lacks, as null."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _made_by(notebook: str, path: Path) -> Path:
    if not path.exists():
        raise InputError(f"{path} is not there yet. Run the notebook {notebook}, or `reviewlm report`, first.")
    return path
