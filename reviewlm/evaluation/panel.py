"""Every measure of realism, at full size."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from reviewlm.clusters.embedding import Embedder
from reviewlm.evaluation import novelty, realism
from reviewlm.settings import EvaluationSettings

SIZE = 1_000


@dataclass(frozen=True)
class Panel:
    """Call it on a counterpart to its `test` reviews: as many of each cluster, with the columns cluster and text."""

    reviews: pd.DataFrame  # the run's
    embedder: Embedder
    settings: EvaluationSettings

    @cached_property
    def test(self) -> pd.DataFrame:
        return self.real("test", SIZE)

    def real(self, split: str, n: int) -> pd.DataFrame:
        members = self.reviews[self.reviews["split"] == split]
        return members.sample(min(n, len(members)), random_state=self.settings.seed)

    def __call__(self, written: pd.DataFrame) -> dict[str, float]:
        texts, training = written["text"].tolist(), self.reviews.loc[self.reviews["split"] == "train", "text"].tolist()
        return {
            "detector_auc": realism.detector_auc(self.test["text"].tolist(), texts, self.embedder, self.settings.seed),
            "fluency_ratio": self._perplexity(texts) / self._test_perplexity,
            "novelty": novelty.novelty(texts, training),
            "longest_shared_run": novelty.longest_shared_run(texts, training),
            "distinct_reviews": novelty.distinct_reviews(texts),
            "distinct_bigrams": novelty.distinct_bigrams(texts),
            "self_bleu": novelty.self_bleu(texts),
            "usefulness": realism.usefulness(written, self.real("train", len(written)), self.test),
        }

    @cached_property
    def _test_perplexity(self) -> float:
        return self._perplexity(self.test["text"].tolist())

    def _perplexity(self, texts: list[str]) -> float:
        model, read = self.settings.fluency_model, texts[: self.settings.fluency_samples]
        return realism.outside_perplexity(read, model, self.settings.device) if model else np.nan
