"""What the notebooks' plain algorithms run on: a toy model, and any model's next word as a pandas Series."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch

from reviewlm.decoding.guidance import Guidance, start
from reviewlm.decoding.hypotheses import Rules, forced_tokens
from reviewlm.lstm.model import LSTM, Architecture
from reviewlm.settings import Sampling
from reviewlm.text.vocabulary import SPECIAL_TOKENS, UNK, Vocabulary
from reviewlm.writer.generator import Generator


def toy_model(*, steered: bool = False) -> Generator:
    """Six words, three clusters and four cells. Its weights are fixed and in float64, so alike on any processor."""
    vocabulary, rng = Vocabulary(("love", "we", "this", "product", "works", "great")), np.random.RandomState(26)
    lstm = LSTM(Architecture(len(vocabulary), 3 + steered, hidden_size=4, every_step=steered)).double()
    lstm.load_state_dict({name: torch.tensor(rng.normal(size=w.shape)) for name, w in lstm.state_dict().items()})
    return Generator("toy", lstm, vocabulary, ["first", "second", "third"], Sampling(top_k=0))  # type: ignore[call-arg]


@torch.inference_mode()
def next_word(model: Generator, cluster: int | None, words: Sequence[str] = (), g: float | None = None) -> pd.Series:
    """The log-probability of each word that may come next, perhaps under guidance `g`. None is the null cluster."""
    assert isinstance(model.vocabulary, Vocabulary), "fluent writes no words, but its backbone's tokens"
    k, ids = len(model.cluster_names), model.vocabulary.encode(" ".join(words))
    forced = forced_tokens([[model.vocabulary.start(k if cluster is None else cluster), *ids]], 1)
    guided = None if g is None else Guidance(torch.full((k,), g))
    review = start(model.lstm.eval(), forced, Rules((UNK, *model.barred)), guided)
    for word in forced[0, 1:-2, None].to(model.lstm.device):
        review.append(word, review.next_words()[0, word])
    log_p = pd.Series(review.next_words()[0].double().cpu().numpy(), [*SPECIAL_TOKENS, *model.vocabulary.words])
    return log_p[np.isfinite(log_p)]
