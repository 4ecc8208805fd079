"""Every measure of what a model writes, in one list; and the real reviews that it is measured against."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from reviewlm import pretrained
from reviewlm.clusters.assignment import Clustering
from reviewlm.data.attributes import Attribute
from reviewlm.kept import NOWHERE, Kept
from reviewlm.lstm.vocabulary import rare_words
from reviewlm.measures import control, novelty, realism
from reviewlm.settings import STRONG_REVIEWS
from reviewlm.text.spelling import spell

READ_FOR_FLUENCY = 0.2  # of a small sample; the language model is the slowest of its judges


@dataclass(frozen=True)
class Reference:
    """Real reviews of one split, and the judges. Call it on as many written ones, with the columns cluster and text.

    A sweep or an ablation names the validation split, and only a final figure the test split.
    """

    reviews: pd.DataFrame  # the run's
    clustering: Clustering
    settings: Any  # a stage's, which may lack detector_model and fluency_samples
    split: Literal["validation", "test"]
    size: int = 1_000
    balanced: bool = False  # equally many of each cluster, where the split has them; otherwise a random sample
    spellings: Mapping[str, str] | None = None  # the run's, for the strong detector
    kept: Kept = NOWHERE  # the run's, so that the slow judges read each sample once

    def __call__(self, written: pd.DataFrame, names: Iterable[str] | None = None) -> dict[str, float]:
        """By default, every measure that suits a sample of this kind."""
        written = self._shuffled(written) if self.balanced else written
        chosen = names or [name for name, one in MEASURES.items() if (one.quick if self.balanced else one.realism)]
        return {name: MEASURES[name].function(written, self) for name in chosen}

    def by_value(self, attribute: Attribute, written: pd.DataFrame) -> pd.DataFrame:
        return control.by_value(attribute, self.reviews, written, self.clustering.embedder)

    @property
    def per_cluster(self) -> int:
        return max(1, self.size // len(self.clustering))

    @cached_property
    def real(self) -> pd.DataFrame:
        return self.sample(self.split, self.size, half=0)

    @cached_property
    def peers(self) -> pd.DataFrame:
        """Other held-out reviews, which show what a perfect model would score."""
        return self.sample("validation", self.size if self.balanced else len(self.real), half=1)

    def sample(self, split: str, n: int, half: int | None = None) -> pd.DataFrame:
        """The validation split has to give both `real` and `peers`, so each then takes a `half` of its texts."""
        members = self.reviews[self.reviews["split"] == split]
        if half is not None and self.split == "validation" and members["text"].nunique() > 1:
            members = members[pd.factorize(members["text"])[0] % 2 == half]
        if self.balanced:
            return self._shuffled(members).groupby("cluster").head(max(1, n // len(self.clustering)))
        return members.sample(min(n, len(members)), random_state=self.settings.seed)

    @cached_property
    def training(self) -> list[str]:
        return self.reviews.loc[self.reviews["split"] == "train", "text"].tolist()

    @cached_property
    def rare(self) -> frozenset[str]:
        return rare_words(self.training)

    @cached_property
    def real_perplexity(self) -> float:
        return self.perplexity(self._shuffled(self.real) if self.balanced else self.real)

    def perplexity(self, reviews: pd.DataFrame) -> float:
        """Under `fluency_model`. That is no judge of a model which has it for a backbone."""
        model = self.settings.fluency_model
        if not model or ("backbone" in reviews and (reviews["backbone"] == model).any()):
            return np.nan
        n = 1 + int(READ_FOR_FLUENCY * self.size) if self.balanced else getattr(self.settings, "fluency_samples", None)
        return self._judged(realism.outside_perplexity, reviews["text"].tolist()[:n], "fluency_model").item()

    @cached_property
    def real_states(self) -> np.ndarray:
        return self.states(self.real)

    def states(self, reviews: pd.DataFrame) -> np.ndarray:
        """What the strong detector reads: distinct reviews, each spelt back from its cleaned form."""
        texts = reviews["text"].drop_duplicates().head(STRONG_REVIEWS)
        spelt = [spell(text.split(), self.spellings or {}) for text in texts]
        return self._judged(realism.encoder_states, spelt, "detector_model")

    def _judged(self, read: Callable[..., Any], texts: list[str], setting: str) -> np.ndarray:
        model, code = getattr(self.settings, setting), "measures/realism pretrained hardware/*"
        key = [read.__name__, pretrained.version(setting, model), texts]
        return self.kept(key, code, lambda: {"found": np.array(read(texts, model, self.settings.device))})["found"]

    def _shuffled(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.sample(frac=1, random_state=self.settings.seed)


@dataclass(frozen=True)
class Measure:
    name: str  # its key in metrics.json
    label: str
    style: str  # a format specification
    function: Callable[[pd.DataFrame, Reference], float]
    quick: bool = False  # whether it is taken in a sweep, on a small sample
    realism: bool = True  # whether it is taken on the full sample, and saved for each model


def _cluster_accuracy(written: pd.DataFrame, reference: Reference) -> float:
    return float(np.mean(reference.clustering.assign(written["text"]) == written["cluster"]))


def _detector_auc(written: pd.DataFrame, reference: Reference) -> float:
    sides = reference.real["text"].tolist(), written["text"].tolist()
    return realism.detector_auc(*sides, reference.clustering.embedder, reference.settings.seed)


def _strong_detector_auc(written: pd.DataFrame, reference: Reference) -> float:
    enough = min(len(written), len(reference.real)) >= STRONG_REVIEWS
    if not enough or not getattr(reference.settings, "detector_model", ""):
        return np.nan
    return realism.strong_detector_auc(reference.real_states, reference.states(written), reference.settings.seed)


def _fluency_ratio(written: pd.DataFrame, reference: Reference) -> float:
    return reference.perplexity(written) / reference.real_perplexity


def _usefulness(written: pd.DataFrame, reference: Reference) -> float:
    return realism.usefulness(written, reference.sample("train", len(written)), reference.real)


def _words(reviews: pd.DataFrame) -> float:
    return float(reviews["text"].str.split().str.len().mean())


def _of_texts(function: Callable[[list[str]], float]) -> Callable[[pd.DataFrame, Reference], float]:
    return lambda written, _: function(written["text"].tolist())


def _with_training(function: Callable[[list[str], list[str]], float]) -> Callable[[pd.DataFrame, Reference], float]:
    return lambda written, reference: function(written["text"].tolist(), reference.training)


MEASURES = {
    measure.name: measure
    for measure in [
        Measure("cluster_accuracy", "Cluster Accuracy", ".0%", _cluster_accuracy, quick=True, realism=False),
        Measure("strong_detector_auc", "strong detector AUC", ".2f", _strong_detector_auc),
        Measure("detector_auc", "detector AUC", ".2f", _detector_auc, quick=True),
        Measure("fluency_ratio", "fluency ratio", ".2f", _fluency_ratio, quick=True),
        Measure("novelty", "novelty", ".1%", _with_training(novelty.novelty), quick=True),
        Measure("longest_shared_run", "longest copied run", ".0f", _with_training(novelty.longest_shared_run)),
        Measure("rare_words", "rare words", ".0%", lambda ours, real: novelty.holding(ours["text"], real.rare)),
        Measure("distinct_reviews", "distinct", ".0%", _of_texts(novelty.distinct_reviews)),
        Measure("distinct_bigrams", "distinct word pairs", ".0%", _of_texts(novelty.distinct_bigrams), quick=True),
        Measure("self_bleu", "self-BLEU", ".2f", _of_texts(novelty.self_bleu)),
        Measure("repeating", "repeats a word", ".0%", _of_texts(novelty.repeating)),
        Measure("length_ratio", "length ratio", ".2f", lambda ours, real: _words(ours) / _words(real.real)),
        Measure("usefulness", "usefulness", ".2f", _usefulness),
    ]
}
LABELS = {name: measure.label for name, measure in MEASURES.items()}
STYLES = {measure.label: measure.style for measure in MEASURES.values()}
