"""Measuring exposure bias: a few words written after real ones, and after the model's own."""

from typing import Any

import pandas as pd
import torch
from torch import Tensor

from reviewlm.decoding.hypotheses import Policy, forced_tokens
from reviewlm.decoding.sampling import sample
from reviewlm.lstm.model import LSTM
from reviewlm.lstm.vocabulary import EOR, PAD

AFTER_OWN, AFTER_REAL, REAL = "the model, after its own words", "the model, after real words", "the real review"


@torch.inference_mode()
def windows(model: LSTM, real: Tensor, training: Any, position: int, size: int) -> pd.DataFrame:
    """A row for each run of `size` words that follows `position` words: which kind it is, and how good.

    `real` is padded ids (B, 1 + T), and `training` has the `tokens` of all training reviews. A review that ends before
    its run does is left out. `<UNK>` is a word like any.
    """
    model.eval()
    end, base = 1 + position + size, int(training.tokens.max()) + len(model.output_bias)
    real = torch.nn.functional.pad(real, (0, end))[:, :end]
    seen = (training.tokens[:-1].long() * base + training.tokens[1:]).unique()

    def going_on(reviews: Tensor, words: int) -> Tensor:
        return reviews[(reviews[:, words] != EOR) & (reviews[:, words] != PAD)]

    def continued(prompts: Tensor) -> Tensor:
        if len(prompts) == 0:
            return real[:0]
        return sample(Policy(model), forced_tokens(prompts.tolist(), end - prompts.shape[1]))[0][:, :end]

    kinds = {
        AFTER_OWN: continued(real[:, :1]),
        AFTER_REAL: continued(going_on(real, position)[:, : 1 + position]),
        REAL: real,
    }
    rows = []
    for kind, reviews in kinds.items():
        if len(reviews := going_on(reviews, end - 1)):
            run = reviews[:, -size:]
            known = torch.isin(run[:, :-1] * base + run[:, 1:], seen).double().mean(1)
            surprise = -model.log_probabilities(model.hidden_states(reviews)[:, -size:], run).mean(1)
            rows += [(position, kind, *both) for both in zip(known.tolist(), surprise.tolist(), strict=True)]
    return pd.DataFrame(rows, columns=["position", "words", "word pairs seen in training", "surprise (nats per word)"])
