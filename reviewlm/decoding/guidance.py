"""Classifier-free guidance (Ho and Salimans, 2022; for text, Sanchez et al., 2023), for any decoder."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from reviewlm.decoding.hypotheses import Hypotheses, Rules
from reviewlm.lstm.protocol import LanguageModel
from reviewlm.text.vocabulary import EOR, PAD

COMMON = 100  # ids, and so the most frequent words, that may be repeated at no cost
FIRST_WORD = 0.15  # times `plausible`, at a free start: a review can open in many ways
EARLY = 10  # words; a review with fewer is often one that somebody has written before


@dataclass(frozen=True)
class Guidance:
    """A word scores log p(w | cluster) + (strength - 1) (log p(w | cluster) - log p(w | null)).

    The other fields make up for what that does to the text. At their defaults they do nothing.
    """

    strengths: Tensor  # (k,)
    plausible: float = 0  # a word must be at least this share as likely as the likeliest
    patience: float = 0  # taken off the score of an early end; with any, guidance never makes the end likelier
    repetition: float = 0  # taken off the score of a word that the review already holds
    logit_bias: Tensor | None = None  # (V,), added to the scores
    stutter: float = 10  # times the price of a repeat, for any word that stands twice in a row
    own_end: bool = False  # whether the end keeps the model's own chance, which barring words would otherwise raise
    always: bool = False  # whether these hold when a strength of 1 is asked for
    free_start: bool = False  # whether the first word is unsteered. With no bias, it would mostly be a keyword.


def start(model: LanguageModel, forced: Tensor, rules: Rules, guidance: Guidance | None) -> Hypotheses:
    return Hypotheses(model, forced, rules) if guidance is None else GuidedHypotheses(model, forced, rules, guidance)


class GuidedHypotheses(Hypotheses):
    """Reads each hypothesis twice: under its own cluster, and under the null cluster."""

    def __init__(self, model: LanguageModel, forced: Tensor, rules: Rules, guidance: Guidance) -> None:
        super().__init__(model, forced, rules)
        self._guidance, self._own_total = guidance, torch.zeros_like(self.total)
        self._pushes = guidance.strengths.to(model.device)[self._conditions, None] - 1  # (B, 1)
        self._weakened = guidance.always and bool((guidance.strengths < 1).any())  # so that 0 steers in no way
        self._logit_bias = None if guidance.logit_bias is None else guidance.logit_bias.to(model.device)

    @property
    def log_likelihood(self) -> Tensor:
        return self._own_total

    def next_words(self) -> Tensor:
        """Guided log-probabilities (B, V). The probabilities of the words that may come next sum to 1."""
        guidance, own = self._guidance, super().next_words()
        self._own, self._rows = own, torch.arange(len(self), device=own.device)
        contrast = self._state.null_step(self._last).neg_().add_(own)
        if guidance.patience:
            contrast[:, EOR].clamp_(max=0)
        pushes, is_free = self._pushes[self.origin], guidance.free_start and self.ids.shape[1] == 1
        pushes = torch.full_like(pushes, -1) if is_free else pushes
        scores = contrast.mul_(pushes).add_(own)
        measure = own  # of what is plausible
        if self._weakened or is_free:
            measure = scores.where((pushes < 0) & own.isfinite(), own)
        if self._logit_bias is not None:
            scores += self._logit_bias
        delay = guidance.patience * (self.ids.shape[1] <= EARLY)
        scores[:, EOR] -= delay
        if guidance.repetition:
            words = self.ids[:, 1:]
            scores.scatter_(1, words, scores.gather(1, words) - guidance.repetition * (words >= COMMON))
            scores.scatter_(1, words[:, -1:], scores.gather(1, words[:, -1:]) - guidance.stutter * guidance.repetition)
        plausible = guidance.plausible * (FIRST_WORD if is_free else 1)
        if not guidance.own_end:
            return _among_plausible(scores, measure, plausible)
        end, measure[:, EOR] = own[:, EOR].clone(), -torch.inf
        log_p = _among_plausible(scores, measure, plausible)
        stuck = log_p[:, PAD].isnan()  # no word may come, so the end is certain
        odds = (end - (-end.expm1()).log() - delay).masked_fill_(stuck, torch.inf)
        log_p[stuck] = -torch.inf
        log_p += F.logsigmoid(-odds)[:, None]
        log_p[:, EOR], own[:, EOR] = F.logsigmoid(odds), end
        return log_p

    def append(self, words: Tensor, log_p: Tensor) -> None:
        super().append(words, log_p)
        self._own_total = self._own_total + self._own[self._rows, words].nan_to_num(neginf=0)  # at `<PAD>`

    def keep(self, rows: Tensor) -> None:
        super().keep(rows)
        self._rows, self._own_total = self._rows[rows], self._own_total[rows]


def _among_plausible(scores: Tensor, own: Tensor, share: float) -> Tensor:
    least = own.amax(1, keepdim=True) + math.log(share) if share else -torch.inf
    return torch.log_softmax(scores.masked_fill_(own <= least, -torch.inf), 1, out=scores)
