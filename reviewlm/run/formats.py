"""The files of a run folder, as pairs of functions: one makes their bytes, the other reads them back.

Weights and vectors are safetensors, the rest is JSON or Parquet; nothing here runs a pickle.
Torch and scikit-learn are imported where they are needed, so that opening a run is quick.
"""

from __future__ import annotations

import dataclasses
import io
import json
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import safetensors.numpy

from reviewlm import pretrained
from reviewlm.data.attributes import Attribute
from reviewlm.data.columns import unique
from reviewlm.errors import InputError
from reviewlm.recipes import BUILT_IN
from reviewlm.run import manifest
from reviewlm.run.names import CLUSTERS, with_given_names
from reviewlm.run.storage import Files, to_json
from reviewlm.settings import Sampling, Settings
from reviewlm.text.vocabulary import UNK, Vocabulary

if TYPE_CHECKING:
    from reviewlm.clusters.assignment import Clustering
    from reviewlm.writer.generator import Generator

EMBEDDER = "clusters/embedder.json"
_GUIDANCE_TENSORS = {"strengths": "strengths", "tilt": "logit_bias"}  # the field behind each name in the file


def corpus_files(
    reviews: pd.DataFrame,
    vocabulary: Vocabulary,
    spellings: dict[str, str],
    settings: Settings,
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
        CLUSTERS: table.to_parquet(index=False),
        "clusters/centroids.safetensors": safetensors.numpy.save({k: v for k, v in judge.items() if v is not None}),
        EMBEDDER: to_json(embedder),
    }


def read_reviews(folder: Path) -> pd.DataFrame:
    return _table(folder, "02_clustering", "reviews.parquet")


def read_clusters(folder: Path) -> pd.DataFrame:
    return with_given_names(folder, _table(folder, "02_clustering", CLUSTERS))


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
    return safetensors.numpy.load(manifest.read(folder, "02_clustering", "clusters/centroids.safetensors"))


def model_files(generator: Generator, history: pd.DataFrame, samples: pd.DataFrame) -> Files:
    files = _generator_files(generator, "weights", with_examples=bool(generator.attributes))
    files |= {"history.parquet": history.to_parquet(index=False), "samples.parquet": samples.to_parquet(index=False)}
    return {f"models/{generator.name}/{name}": content for name, content in files.items()}


def synthetic_files(writer: Generator, table_csv: str) -> Files:
    files = _generator_files(writer, "writer", with_examples=True)
    table = {manifest.SYNTHETIC_TABLE: table_csv.encode()}
    return {f"synthetic/{name}": content for name, content in files.items()} | table


def _generator_files(generator: Generator, weights_name: str, *, with_examples: bool) -> Files:
    import safetensors.torch

    from reviewlm.fluent.model import Fluent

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
        description["attributes"] = list(map(dataclasses.asdict, generator.attributes))
        weights["common_tokens"] = generator.lstm.order[UNK + 1 : generator.lstm.evidence.num_embeddings].cpu()
    if generator.guidance:
        description["guidance"] = dataclasses.asdict(generator.guidance)
        tensors = {key: description["guidance"].pop(field) for key, field in _GUIDANCE_TENSORS.items()}
        weights |= {key: tensor for key, tensor in tensors.items() if tensor is not None}
    files = {"model.json": to_json(description), f"{weights_name}.safetensors": safetensors.torch.save(weights)}
    if with_examples and generator.examples:
        files["examples.parquet"] = generator.examples.table.to_parquet(index=False)
    return files


def model_names(folder: Path) -> list[str]:
    """Those that are trained: first the built-in ones in their order, then those of the user's own recipes."""
    saved = {path.stem.removeprefix(_training("")) for path in folder.glob(f"stages/{_training('*')}.json")}
    return [name for name in BUILT_IN if name in saved] + sorted(saved - set(BUILT_IN))


def model_kind(folder: Path, name: str) -> str:
    """Format 1 names none, and has only word-level models."""
    return _json(folder, _training(name), f"models/{name}/model.json").get("kind", "words")


def read_generator(folder: Path, name: str, device: str) -> Generator:
    weights = f"models/{name}/weights.safetensors"
    return _generator(folder, _training(name), weights, name, read_cleaning(folder), device)


def read_writer(folder: Path, device: str) -> Generator:
    """The model of whole reviews behind the synthetic table."""
    if not manifest.has(folder, manifest.SYNTHETIC):
        raise InputError(f"{folder} has no synthetic table yet. Run `reviewlm synthetic --out {folder}` first.")
    cleaning = whole_cleaning(folder, manifest.records(folder)[manifest.SYNTHETIC].settings["synthetic_words"])
    return _generator(folder, manifest.SYNTHETIC, "synthetic/writer.safetensors", "fluent", cleaning, device)


def read_synthetic_texts(folder: Path) -> list[str]:
    """The table is the user's to move or edit."""
    with suppress(OSError, ValueError, KeyError):
        return pd.read_csv(folder / manifest.SYNTHETIC_TABLE, dtype=str, keep_default_na=False)["text"].tolist()
    return []


def whole_cleaning(folder: Path, max_words: int) -> dict[str, Any]:
    return read_cleaning(folder) | {"sentences": 0, "max_words": max_words}


def _generator(folder: Path, stage: str, file: str, name: str, cleaning: dict[str, Any], device: str) -> Generator:
    import safetensors.torch

    from reviewlm.decoding.guidance import Guidance
    from reviewlm.fluent import model as fluent
    from reviewlm.fluent.backbone import Backbone
    from reviewlm.fluent.prompts import Examples
    from reviewlm.fluent.subwords import Subwords
    from reviewlm.hardware.device import resolve
    from reviewlm.lstm import model as lstm
    from reviewlm.writer.generator import Generator

    place = file.rpartition("/")[0]
    description = _json(folder, stage, f"{place}/model.json")
    weights = safetensors.torch.load(manifest.read(folder, stage, file))
    tensors = {field: weights.pop(key, None) for key, field in _GUIDANCE_TENSORS.items()}
    guidance = Guidance(**description["guidance"] | tensors) if "guidance" in description else None
    model: lstm.LSTM | fluent.Fluent
    vocabulary: Vocabulary | Subwords
    if description.get("kind") == "backbone":
        backbone = Backbone.load(device=device, **description["backbone"])
        vocabulary = Subwords(backbone.tokenizer, weights.pop("common_tokens").tolist(), cleaning)
        model = fluent.Fluent(fluent.Architecture(**description["architecture"]), backbone, vocabulary)
    else:
        model, vocabulary = lstm.LSTM(lstm.Architecture(**description["architecture"])), read_vocabulary(folder)
    model.load_state_dict(weights)
    model.to(resolve(device)).eval()
    names, sampling = read_clusters(folder)["name"].tolist(), Sampling(**description["sampling"])
    barred = tuple(description.get("barred", ()))
    generator = Generator(name, model, vocabulary, names, sampling, cleaning["tokenizer"], guidance, barred=barred)
    if (examples := f"{place}/examples.parquet") not in manifest.records(folder)[stage].checksums:
        return generator
    attributes = tuple(Attribute(one["name"], tuple(one["values"])) for one in description["attributes"])
    return dataclasses.replace(generator, attributes=attributes, examples=Examples(_table(folder, stage, examples)))


def read_history(folder: Path, name: str) -> pd.DataFrame:
    return _table(folder, _training(name), f"models/{name}/history.parquet")


def read_samples(folder: Path, name: str) -> pd.DataFrame:
    return _table(folder, _training(name), f"models/{name}/samples.parquet")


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
    """Parquet names its writer's version, so the bytes change with an upgrade."""
    return bool(pd.read_parquet(io.BytesIO(saved)).equals(pd.read_parquet(io.BytesIO(new))))


def _same_centroids(saved: bytes, new: bytes) -> bool:
    """k-means rounds differently with another number of threads, and a job has more of them than a report."""
    old, now = safetensors.numpy.load(saved), safetensors.numpy.load(new)
    alike = {key: old[key].shape for key in old} == {key: now[key].shape for key in now}
    return alike and all(np.allclose(old[key], now[key], rtol=0, atol=1e-6) for key in old)


def figure_files(name: str, png: bytes, pdf: bytes) -> Files:
    return {f"figures/{name}.png": png, f"figures/{name}.pdf": pdf}


def table_files(name: str, csv: str, latex: str) -> Files:
    return {f"tables/{name}.csv": csv.encode(), f"tables/{name}.tex": latex.encode()}


def exhibit_names(folder: Path) -> list[str]:
    """The saved figures and tables, without their extensions."""
    names = {name for record in manifest.records(folder).values() for name in record.files}
    return sorted(name[:-4] for name in names if name.endswith((".png", ".csv")))


def _training(model: str) -> str:
    return f"03_training-{model}"


def _json(folder: Path, stage: str, name: str) -> Any:
    return json.loads(manifest.read(folder, stage, name))


def _table(folder: Path, stage: str, name: str) -> pd.DataFrame:
    return pd.read_parquet(io.BytesIO(manifest.read(folder, stage, name)))
