"""The files of a run folder, as pairs of functions: one makes their bytes, the other reads them back.

Weights and vectors are safetensors, the rest is JSON or Parquet; nothing here runs a pickle.
Torch and scikit-learn are imported where they are needed, so that opening a run is quick.
"""

from __future__ import annotations

import dataclasses
import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import safetensors.numpy
from pydantic import TypeAdapter

from reviewlm.errors import InputError
from reviewlm.run import ledger
from reviewlm.run.storage import Files, to_json
from reviewlm.settings import CorpusSettings, Sampling
from reviewlm.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from reviewlm.clusters.assignment import Clustering
    from reviewlm.generator import Generator

NAMES = "clusters/names.json"
_GUIDANCE_TENSORS = ("strengths", "tilt")


def corpus_files(
    reviews: pd.DataFrame, vocabulary: Vocabulary, spellings: dict[str, str], settings: CorpusSettings
) -> Files:
    text = {"cleaning": settings.cleaning(), "vocabulary": vocabulary.words, "spellings": spellings}
    return {"corpus/reviews.parquet": reviews.to_parquet(index=False), "corpus/text.json": to_json(text)}


def read_corpus(folder: Path) -> pd.DataFrame:
    """The reviews before clustering."""
    return _table(folder, "01_data_prep", "corpus/reviews.parquet")


def read_vocabulary(folder: Path) -> Vocabulary:
    return Vocabulary(tuple(_json(folder, "01_data_prep", "corpus/text.json")["vocabulary"]))


def read_spellings(folder: Path) -> dict[str, str]:
    return _json(folder, "01_data_prep", "corpus/text.json")["spellings"]


def read_cleaning(folder: Path) -> dict[str, Any]:
    """The arguments of `clean` that the run's reviews went through."""
    return _json(folder, "01_data_prep", "corpus/text.json")["cleaning"]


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
    return _table(folder, "02_clustering", "reviews.parquet")


def read_clusters(folder: Path) -> pd.DataFrame:
    return with_given_names(folder, _table(folder, "02_clustering", "clusters/clusters.parquet"))


def name_files(folder: Path, names: Sequence[str]) -> Files:
    """The user's names belong to no stage. Each is kept under its cluster's fingerprint, and holds while that does."""
    return {NAMES: to_json(read_names(folder) | dict(zip(_fingerprints(read_clusters(folder)), names, strict=True)))}


def read_names(folder: Path) -> dict[str, str]:
    try:
        return TypeAdapter(dict[str, str]).validate_json((folder / NAMES).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except ValueError:
        raise InputError(f"{folder / NAMES} is damaged. Delete it, and name the clusters again.") from None


def with_given_names(folder: Path, clusters: pd.DataFrame) -> pd.DataFrame:
    given = read_names(folder)
    return clusters.assign(name=list(map(given.get, _fingerprints(clusters), clusters["name"])))


def _fingerprints(clusters: pd.DataFrame) -> list[str]:
    return [f"{row.cluster} of {len(clusters)}, {row.size} reviews: {row.keywords}" for row in clusters.itertuples()]


def read_clustering(folder: Path, device: str = "auto") -> Clustering:
    from reviewlm.clusters.assignment import Clustering
    from reviewlm.run import cache

    name = _json(folder, "02_clustering", "clusters/embedder.json")["name"]
    judge = safetensors.numpy.load(ledger.read(folder, "02_clustering", "clusters/centroids.safetensors"))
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
    return ledger.has(folder, _training(name))


def read_generator(folder: Path, name: str, device: str) -> Generator:
    import safetensors.torch

    from reviewlm.decoding.guidance import Guidance
    from reviewlm.device import resolve
    from reviewlm.generator import Generator
    from reviewlm.model.lstm import LSTM, Architecture

    description = _json(folder, _training(name), f"models/{name}/model.json")
    lstm = LSTM(Architecture(**description["architecture"]))
    weights = safetensors.torch.load(ledger.read(folder, _training(name), f"models/{name}/weights.safetensors"))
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
    return _table(folder, _training(name), f"models/{name}/history.parquet")


def read_samples(folder: Path, name: str) -> pd.DataFrame:
    return _table(folder, _training(name), f"models/{name}/samples.parquet")


def figure_files(name: str, png: bytes, pdf: bytes) -> Files:
    return {f"figures/{name}.png": png, f"figures/{name}.pdf": pdf}


def table_files(name: str, csv: str, latex: str) -> Files:
    return {f"tables/{name}.csv": csv.encode(), f"tables/{name}.tex": latex.encode()}


def exhibit_names(folder: Path) -> list[str]:
    """The saved figures and tables, without their extensions."""
    names = {name for record in ledger.records(folder).values() for name in record.files}
    return sorted(name[:-4] for name in names if name.endswith((".png", ".csv")))


def _training(model: str) -> str:
    return f"03_training-{model}"


def _json(folder: Path, stage: str, name: str) -> Any:
    return json.loads(ledger.read(folder, stage, name))


def _table(folder: Path, stage: str, name: str) -> pd.DataFrame:
    return pd.read_parquet(io.BytesIO(ledger.read(folder, stage, name)))
