"""The model on which the notebooks check their plain algorithms against the package."""

from functools import partial

import numpy as np
import torch

from reviewlm.decoding.guidance import contrast
from reviewlm.lstm.model import LSTM
from reviewlm.lstm.recipe import Recipe
from reviewlm.lstm.vocabulary import Vocabulary
from reviewlm.settings import Sampling
from reviewlm.writer.generator import Generator


def toy_model(*, steered: bool = False) -> Generator:
    """Six words, three clusters and four cells. Its weights are fixed and in float64, so alike on any processor."""
    vocabulary, rng = Vocabulary(("love", "we", "this", "product", "works", "great")), np.random.RandomState(26)
    lstm = LSTM(Recipe(hidden_size=4, every_step=steered, dropout=0), len(vocabulary), 3 + steered).double()
    lstm.load_state_dict({name: torch.tensor(rng.normal(size=w.shape)) for name, w in lstm.state_dict().items()})
    guidance = (partial(contrast, strengths=torch.ones(3)),) * steered
    return Generator("toy", lstm, vocabulary, ["first", "second", "third"], Sampling(top_k=0), guidance)
