"""Classifier-free guidance (Ho and Salimans, 2022; for text, Sanchez et al., 2023), for any decoder."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from reviewlm.decoding.step import Drafts, Rules
from reviewlm.model.lstm import LSTM
from reviewlm.text.vocabulary import EOR


@dataclass(frozen=True)
class Guidance:
    """A word scores log p(w | cluster) + (strength - 1) (log p(w | cluster) - log p(w | null)).

    The other fields make up for what that does to the text. At their defaults they do nothing.
    """

    strength: float
    enough: float = 0  # nats of evidence for the cluster, by which guidance has faded away
    plausible: float = 0  # a word must be at least this share as likely as the likeliest
    shortest: int = 1  # words before which a review may not end
    tilt: Tensor | None = None  # (V,), added to the scores


def start(model: LSTM, scripts: Tensor, rules: Rules, guidance: Guidance | None) -> Drafts:
    return Drafts(model, scripts, rules) if guidance is None else GuidedDrafts(model, scripts, rules, guidance)


class GuidedDrafts(Drafts):
    """Reads each draft twice: under its own cluster, and under the null cluster."""

    def __init__(self, model: LSTM, scripts: Tensor, rules: Rules, guidance: Guidance) -> None:
        super().__init__(model, scripts, rules)
        self._guidance, self._null_state = guidance, self._state
        self._tilt = None if guidance.tilt is None else guidance.tilt.to(model.device)
        self._evidence = torch.zeros_like(self.total)  # log p(draft | cluster) - log p(draft | null)
        self._own_total = torch.zeros_like(self.total)

    @property
    def log_likelihood(self) -> Tensor:
        return self._own_total

    def next_words(self) -> Tensor:
        """Guided log-probabilities (B, V). They sum to 1 over the words that may come next."""
        guidance, first = self._guidance, self.ids.shape[1] == 1
        null = torch.full_like(self.origin, self._model.null_start)
        self._own, self._rows = super().next_words(), torch.arange(len(self), device=null.device)
        self._null, self._null_state = self._predict(null if first else self.ids[:, -1], self._null_state, null)

        left = (1 - self._evidence / guidance.enough).clamp(0, 1) if guidance.enough else torch.ones_like(self.total)
        push = ((guidance.strength - 1) * left).to(self._own.dtype)[:, None]
        scores = torch.sub(self._own, self._null).mul_(push).add_(self._own)
        if self._tilt is not None:
            scores += self._tilt
        allowed = self._own
        if self.ids.shape[1] <= guidance.shortest:  # unless nothing else is allowed
            allowed = allowed.clone()
            allowed[:, EOR].masked_fill_(allowed[:, EOR + 1 :].amax(1).isfinite(), -torch.inf)
        least = allowed.amax(1, keepdim=True) + math.log(guidance.plausible) if guidance.plausible else -torch.inf
        return scores.masked_fill_(allowed <= least, -torch.inf).log_softmax(1)

    def append(self, words: Tensor, log_p: Tensor) -> None:
        super().append(words, log_p)
        own, null = self._own[self._rows, words], self._null[self._rows, words]
        written = own.isfinite()  # a finished draft is padded
        self._own_total = self._own_total + own.where(written, 0)
        self._evidence = self._evidence + (own - null).where(written, 0)

    def keep(self, rows: Tensor) -> None:
        super().keep(rows)
        self._rows, self._own_total, self._evidence = self._rows[rows], self._own_total[rows], self._evidence[rows]
        self._null_state = [(h[rows], c[rows]) for h, c in self._null_state]
