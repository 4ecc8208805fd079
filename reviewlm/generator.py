"""A trained model, as text out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral

import numpy as np
import pandas as pd
import torch

from reviewlm.decoding.sampling import sample
from reviewlm.errors import InputError
from reviewlm.model.lstm import LSTM
from reviewlm.settings import Sampling, Section, validate
from reviewlm.text.vocabulary import UNK, Vocabulary

MAX_REVIEWS = 1_000_000  # in one request
BATCH = 4_096  # reviews whose ids are held at a time

Cluster = int | str


@dataclass(frozen=True)
class Generator:
    """Writes reviews of a chosen cluster."""

    name: str
    lstm: LSTM = field(repr=False)
    vocabulary: Vocabulary = field(repr=False)
    cluster_names: Sequence[str] = field(repr=False)
    sampling: Sampling

    def generate(
        self,
        cluster: Cluster | Sequence[Cluster] = "all",
        n: int = 5,
        *,
        seed: int = 0,
        top_k: int | None = None,
        temperature: float | None = None,
    ) -> pd.DataFrame:
        """`n` reviews for a cluster's id or name, for each in a list, or for "all".

        `top_k` (0 for every word) and `temperature` default to what the model was evaluated with.
        Gives a row per review: cluster, cluster_name, text, model.
        """
        changes = {key: value for key, value in (("top_k", top_k), ("temperature", temperature)) if value is not None}
        sampling = validate(Sampling, self.sampling.model_dump(include=set(Sampling.model_fields)) | changes)
        wanted = self._ids(cluster)
        if not isinstance(n, Integral) or not 1 <= n * len(wanted) <= MAX_REVIEWS:
            raise InputError(f"Cannot write n={n} per cluster. Ask for 1 to {MAX_REVIEWS:,} reviews in all.")
        clusters = np.repeat(wanted, n)

        self.lstm.eval()
        rng = torch.Generator().manual_seed(validate(Section, {"seed": seed}).seed)
        texts: list[str] = []
        for starts in torch.tensor([self.vocabulary.start(c) for c in clusters.tolist()]).split(BATCH):
            ids = sample(
                self.lstm,
                starts,
                max_words=sampling.generated_words,
                top_k=sampling.top_k,
                temperature=sampling.temperature,
                rng=rng,
                banned=() if sampling.allow_unknown else (UNK,),
            )
            texts += map(self.vocabulary.decode, ids.tolist())
        names = [self.cluster_names[c] for c in clusters]
        return pd.DataFrame({"cluster": clusters, "cluster_name": names, "text": texts, "model": self.name})

    def _ids(self, cluster: Cluster | Sequence[Cluster]) -> list[int]:
        k = len(self.cluster_names)
        known = {name.casefold(): [i] for i, name in enumerate(self.cluster_names)}
        known |= {str(i): [i] for i in range(k)} | {"all": list(range(k))}
        ids = []
        for one in np.atleast_1d(np.array(cluster, dtype=object)):
            if (key := str(one).strip().casefold()) not in known:
                raise InputError(
                    f"There is no cluster {one!r}. Give an id from 0 to {k - 1}, "
                    f"a name such as {self.cluster_names[0]!r}, or all."
                )
            ids += known[key]
        if not ids:
            raise InputError("The list of clusters is empty. Give an id, a name, a list of them, or all.")
        return ids
