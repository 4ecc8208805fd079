"""The files of a run folder, as pairs of functions: one makes their bytes, the other reads them back.

Weights and vectors are safetensors, the rest is JSON or Parquet; nothing here runs a pickle.
Torch and scikit-learn are imported where they are needed, so that opening a run is quick.
"""

from __future__ import annotations

import dataclasses
import io
import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import safetensors.numpy
from pydantic import TypeAdapter

from reviewlm import pretrained
from reviewlm.corpus.columns import unique
from reviewlm.errors import InputError
from reviewlm.models import BUILT_IN
from reviewlm.run import ledger
from reviewlm.run.storage import Files, to_json
from reviewlm.settings import CorpusSettings, Sampling
from reviewlm.text.vocabulary import UNK, Vocabulary

if TYPE_CHECKING:
    from reviewlm.clusters.assignment import Clustering
    from reviewlm.generator import Generator

NAMES, EMBEDDER = "clusters/names.json", "clusters/embedder.json"
_GUIDANCE_TENSORS = ("strengths", "tilt")


def corpus_files(
    reviews: pd.DataFrame,
    vocabulary: Vocabulary,
    spellings: dict[str, str],
    settings: CorpusSettings,
    originals: pd.Series | None = None,
) -> Files:
    """The `originals` become the column original_text, or get a number after it if the user has a column so named."""
    text = {"cleaning": settings.cleaning(), "vocabulary": vocabulary.words, "spellings": spellings}
    if settings.condition:  # it names the clusters, so the later stages depend on it
        text["condition"] = settings.condition
    if originals is not None:
        text["originals"] = column = unique(["original_text"], taken=reviews.columns)[0]
        reviews = reviews.assign(**{column: originals})
    return {"corpus/reviews.parquet": reviews.to_parquet(index=False), "corpus/text.json": to_json(text)}


def read_corpus(folder: Path) -> pd.DataFrame:
    """The reviews before clustering."""
    return _table(folder, "01_data_prep", "corpus/reviews.parquet")


def read_originals(folder: Path) -> pd.Series:
    """Each review as it was written. A run that did not keep that gives the cleaned form."""
    return read_corpus(folder)[_json(folder, "01_data_prep", "corpus/text.json").get("originals", "text")]


def read_vocabulary(folder: Path) -> Vocabulary:
    return Vocabulary(tuple(_json(folder, "01_data_prep", "corpus/text.json")["vocabulary"]))


def read_spellings(folder: Path) -> dict[str, str]:
    return _json(folder, "01_data_prep", "corpus/text.json")["spellings"]


def read_cleaning(folder: Path) -> dict[str, Any]:
    """The arguments of `clean` that the run's reviews went through."""
    return _json(folder, "01_data_prep", "corpus/text.json")["cleaning"]


def cluster_files(reviews: pd.DataFrame, table: pd.DataFrame, clustering: Clustering) -> Files:
    used = clustering.embedder
    embedder = {"name": pretrained.located(used.name), "revision": used.revision, "prefix": used.prefix}
    judge = {"centroids": clustering.centroids, "classifier": clustering.classifier}
    return {
        "reviews.parquet": reviews.to_parquet(index=False),
        "clusters/clusters.parquet": table.to_parquet(index=False),
        "clusters/centroids.safetensors": safetensors.numpy.save({k: v for k, v in judge.items() if v is not None}),
        EMBEDDER: to_json(embedder),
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

    return Clustering(cache.embedder(folder, device=device, **read_embedder(folder)), **_judge(folder))


def read_embedder(folder: Path) -> dict[str, Any]:
    """Its name, revision and prefix. Format 1 has only the name."""
    return {"revision": ""} | _json(folder, "02_clustering", EMBEDDER)


def read_unlearnt(folder: Path) -> tuple[int, ...]:
    """The values of a `condition` that no training review has, which a run of format 1 may hold."""
    classifier = _judge(folder).get("classifier")
    return () if classifier is None else tuple(np.flatnonzero(np.isinf(classifier[:, -1])).tolist())


def _judge(folder: Path) -> dict[str, np.ndarray]:
    return safetensors.numpy.load(ledger.read(folder, "02_clustering", "clusters/centroids.safetensors"))


def model_files(generator: Generator, history: pd.DataFrame, samples: pd.DataFrame) -> Files:
    import safetensors.torch

    from reviewlm.model.fluent import Fluent

    description: dict[str, Any] = {
        "kind": "words",
        "architecture": dataclasses.asdict(generator.lstm.architecture),
        "sampling": generator.sampling.model_dump(include=set(Sampling.model_fields)),
        "barred": generator.barred,
    }
    weights = {name: tensor.cpu() for name, tensor in generator.lstm.state_dict().items()}
    if isinstance(generator.lstm, Fluent):
        backbone = {"name": generator.lstm.backbone.name, "revision": generator.lstm.backbone.revision}
        description |= {"kind": "backbone", "backbone": backbone}
        weights["common_tokens"] = generator.lstm.order[UNK + 1 : generator.lstm.evidence.num_embeddings].cpu()
    if generator.guidance:
        description["guidance"] = dataclasses.asdict(generator.guidance)
        tensors = {key: description["guidance"].pop(key) for key in _GUIDANCE_TENSORS}
        weights |= {key: tensor for key, tensor in tensors.items() if tensor is not None}
    return {
        f"models/{generator.name}/model.json": to_json(description),
        f"models/{generator.name}/weights.safetensors": safetensors.torch.save(weights),
        f"models/{generator.name}/history.parquet": history.to_parquet(index=False),
        f"models/{generator.name}/samples.parquet": samples.to_parquet(index=False),
    }


def model_names(folder: Path) -> list[str]:
    """Those that are trained: first the built-in ones in their order, then any that a notebook registered."""
    saved = {path.stem.removeprefix(_training("")) for path in folder.glob(f"stages/{_training('*')}.json")}
    return [name for name in BUILT_IN if name in saved] + sorted(saved - set(BUILT_IN))


def model_kind(folder: Path, name: str) -> str:
    """Format 1 names none, and has only word-level models."""
    return _json(folder, _training(name), f"models/{name}/model.json").get("kind", "words")


def read_generator(folder: Path, name: str, device: str) -> Generator:
    import safetensors.torch

    from reviewlm.decoding.guidance import Guidance
    from reviewlm.device import resolve
    from reviewlm.generator import Generator
    from reviewlm.model import fluent, lstm
    from reviewlm.text.subwords import Subwords

    description, cleaning = _json(folder, _training(name), f"models/{name}/model.json"), read_cleaning(folder)
    weights = safetensors.torch.load(ledger.read(folder, _training(name), f"models/{name}/weights.safetensors"))
    guidance = None
    if "guidance" in description:
        guidance = Guidance(**description["guidance"] | {key: weights.pop(key, None) for key in _GUIDANCE_TENSORS})
    model: lstm.LSTM | fluent.Fluent
    vocabulary: Vocabulary | Subwords
    if model_kind(folder, name) == "backbone":
        backbone = pretrained.backbone(device=device, **description["backbone"])
        vocabulary = Subwords(backbone.tokenizer, weights.pop("common_tokens").tolist(), cleaning)
        model = fluent.Fluent(fluent.Architecture(**description["architecture"]), backbone, vocabulary)
    else:
        model, vocabulary = lstm.LSTM(lstm.Architecture(**description["architecture"])), read_vocabulary(folder)
    model.load_state_dict(weights)
    model.to(resolve(device)).eval()
    names, sampling = read_clusters(folder)["name"].tolist(), Sampling(**description["sampling"])
    barred = tuple(description.get("barred", ()))
    return Generator(name, model, vocabulary, names, sampling, cleaning["tokenizer"], guidance, barred=barred)


def read_history(folder: Path, name: str) -> pd.DataFrame:
    return _table(folder, _training(name), f"models/{name}/history.parquet")


def read_samples(folder: Path, name: str) -> pd.DataFrame:
    return _table(folder, _training(name), f"models/{name}/samples.parquet")


def as_saved_if_equal(folder: Path, files: Files) -> Files:
    """Parquet names its writer's version, so after an upgrade an equal table would pass for a new result."""
    same = {}
    for name in (name for name in files if name.endswith(".parquet")):
        with suppress(OSError, ValueError):
            saved = (folder / name).read_bytes()
            tables = (pd.read_parquet(io.BytesIO(content)) for content in (saved, files[name]))
            if saved != files[name] and pd.DataFrame.equals(*tables):
                same[name] = saved
    return files | same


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
