"""`fluent` beside its rivals, on the clusters of a finished run; and the sheets from which a reader judges them blind.

The first call measures, and writes the sheets. Once each has its labels, a second call adds the readable shares.
"""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd
import torch

from benchmarks import blind, rivals
from benchmarks.markdown import table
from reviewlm import InputError, Run
from reviewlm.hardware.device import resolve
from reviewlm.measures.reference import MEASURES, Reference
from reviewlm.settings import STRONG_REVIEWS, Settings
from reviewlm.text.cleaning import clean
from reviewlm.text.original import as_written

TAKEN = ("cluster_accuracy", "strong_detector_auc", "distinct_reviews", "novelty", "length_ratio", "rare_words")
READ = 100  # reviews of each writer

Rival = Callable[[pd.DataFrame, Sequence[int], torch.device, str], list[str]]


def rivals_of(run: Run, real: pd.DataFrame, asked: list[int], backbone: str, folder: Path) -> dict[str, list[str]]:
    """They are slow, so what they write is kept in `folder` for as long as the reviews and clusters stay the same."""
    training = real[real["split"] == "train"].drop_duplicates("text")[["text", "cluster"]]
    cleaning = run.cleaning  # their texts are cut as the real reviews were

    def kept(rival: Rival, name: str) -> list[str]:
        inputs = [training.to_numpy().tolist(), asked, name, rivals.SAMPLING]
        path = folder / f"{rival.__name__}-{hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:16]}.json"
        if not path.exists():
            path.write_text(json.dumps(rival(training, asked, resolve("auto"), name)), encoding="utf-8")
        return [as_written(text, clean(text, **cleaning), {}) for text in json.loads(path.read_bytes())]

    return {"prompted": kept(rivals.prompted, backbone), "fine-tuned": kept(rivals.fine_tuned, rivals.TUNED)}


def as_typed(run: Run) -> pd.DataFrame:
    """The run's reviews, each with its `text` as it was written, as far as the cleaned form goes."""
    return run.reviews.assign(text=run.as_written(run.reviews))


def reference_of(run: Run) -> Reference:
    settings = Settings(**{key: run.settings[key] for key in ("seed", "detector_model")})
    clustering, spellings = run.judge, run.vocabulary.spellings
    return Reference(run.reviews, clustering, settings, "test", STRONG_REVIEWS, spellings=spellings)


def measure(run: Run, folder: Path) -> None:
    """Every writer is asked for the clusters of the same test reviews. The run has measured its own models."""
    reference, real = reference_of(run), as_typed(run)
    ours = {name: replace(run.generator(name), screen=None) for name in {"fluent", "steered"} & set(run.models)}
    asked, cleaning = reference.real["cluster"].tolist(), run.cleaning
    backbone = json.loads((run.path / "models/fluent/model.json").read_bytes())["backbone"]["name"]
    texts = rivals_of(run, real, asked, backbone, folder)
    texts["fluent, verified"] = ours["fluent"].generate(asked[:READ], 1, verify=True)["text"].tolist()
    found = {}
    for writer, written in texts.items():
        cleaned = pd.DataFrame(
            {"text": [clean(text, **cleaning) for text in written], "cluster": asked[: len(written)]}
        )
        found[writer] = reference(cleaned, TAKEN)
    for name, generator in ours.items():  # unscreened, as the rivals are
        texts[name] = generator.generate(asked[:READ], 1)["text"].tolist()
        found[name] = {key: run.metrics["models"][name][key] for key in TAKEN}
    found["real"] = {key: run.metrics["real"].get(key, run.metrics["clustering"]["judge_accuracy"]) for key in TAKEN}

    read = {writer: texts[writer][:READ] for writer in sorted(texts)}
    held_out = real.loc[real["split"] == "test", "text"].drop_duplicates()
    read["real"] = held_out.sample(frac=1, random_state=0).head(sum(map(len, read.values()))).tolist()
    blind.write_sheets(read, folder)
    (folder / "writers.json").write_text(pd.DataFrame(found).to_json(indent=1), encoding="utf-8")


def compare(run: Path, folder: Path) -> str:
    """A table of the writers. `folder` is for the sheets, their labels, and the result, writers.json."""
    try:
        if not blind.has_labels(folder):
            folder.mkdir(parents=True, exist_ok=True)
            measure(Run(run), folder)
        found = pd.read_json(folder / "writers.json", orient="index")
        if blind.has_labels(folder):
            found = found.assign(**blind.tally(folder))
            (folder / "writers.json").write_text(found.to_json(orient="index", indent=1), encoding="utf-8")
    except InputError as error:
        raise SystemExit(error) from None
    styles = {key: MEASURES[key].style for key in TAKEN} | ({"readable": ".0%"} if "readable" in found else {})
    cells = {
        key: found[key].map(f"{{:{style}}}".format, na_action="ignore").fillna("") for key, style in styles.items()
    }
    rows = pd.DataFrame(cells).itertuples()
    return f"{table(['written by', *styles], rows)}\n\nThe sheets and their labels are in {folder}."
