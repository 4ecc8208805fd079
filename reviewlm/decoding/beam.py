"""Batched beam search, of fixed or of variable width."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, ClassVar

import torch
from annotated_types import Ge, Le
from torch import Tensor

from reviewlm.decoding.choice import likeliest
from reviewlm.decoding.hypotheses import Hypotheses, Hypothesis, Policy
from reviewlm.lstm.vocabulary import EOR

MAX_WIDTH = 1_000


@dataclass(frozen=True)
class Beam:
    """It holds `beam_width` hypotheses, less one for each that has ended."""

    draws: ClassVar[bool] = False
    narrowest: ClassVar[int] = 5  # by default; it is as wide as the number of reviews wanted

    beam_width: Annotated[int, Ge(1), Le(MAX_WIDTH)] | None = None
    length_penalty: Annotated[float, Ge(0), Le(10)] = 0

    def kept(self, totals: Tensor, ended: Tensor) -> Tensor:
        """Which of each beam's ranked continuations (P, width) stay, when so many (P, 1) have ended."""
        return torch.arange(width := totals.shape[1], device=totals.device) < width - ended

    def __call__(self, policy: Policy, forced: Tensor, n: int, rng: object = None) -> list[list[Hypothesis]]:
        results, width = [], self.beam_width or min(max(n, self.narrowest), MAX_WIDTH)
        for batch in forced.split(max(1, 2 * policy.model.reviews_at_once(forced.shape[1]) // width)):
            found: list[list[Hypothesis]] = [[] for _ in batch]
            for ended in _search(self, policy, batch, width, n):
                for origin, *review in zip(*(column.tolist() for column in ended), strict=True):
                    found[origin].append(Hypothesis(*review))
            results += [sorted(finished, key=lambda one: -(one.score or 0))[:n] for finished in found]
        return results


@dataclass(frozen=True)
class VariableBeam(Beam):
    """It holds all that are within `beam_threshold` nats of the step's best, and `beam_width` at most."""

    narrowest = 50

    beam_threshold: Annotated[float, Ge(0)] = 3

    def kept(self, totals: Tensor, ended: Tensor) -> Tensor:
        return totals >= totals[:, :1] - self.beam_threshold


@torch.inference_mode()
def _search(beam: Beam, policy: Policy, forced: Tensor, width: int, n: int) -> Iterator[list[Tensor]]:
    """After each word, the hypotheses that have just ended: their origins, ids, log-likelihoods and scores.

    A search stops when its beam is empty, or none in it could still be among the `n` best.
    """
    hypotheses, model = Hypotheses(policy, forced), policy.model
    longest = (forced == EOR).int().argmax(1).to(model.device, torch.float64)[:, None]  # (P, 1)
    finished, best_scores = torch.zeros_like(longest), longest.new_full((len(forced), n), -torch.inf)
    while len(hypotheses):
        totals, parents, words, log_p = _best_continuations(hypotheses, len(forced), width)  # each (P, width)
        kept = totals.isfinite() & beam.kept(totals, finished)
        hypotheses.keep(parents[kept])
        hypotheses.append(words[kept], log_p[kept])

        ended, alive = kept & (words == EOR), kept & (words != EOR)
        scores = (totals / (hypotheses.ids.shape[1] - 1) ** beam.length_penalty).where(ended, -torch.inf)
        columns = hypotheses.origin, hypotheses.ids, hypotheses.log_likelihood, scores[kept]
        yield [column[ended[kept]] for column in columns]

        finished += ended.sum(1, keepdim=True)
        best_scores = torch.cat([best_scores, scores], 1).topk(n).values
        # A log-likelihood only falls, so no hypothesis can score more than its present one at the greatest length.
        hopeful = (alive & (totals / longest**beam.length_penalty > best_scores[:, -1:])).any(1, keepdim=True)
        hypotheses.keep((alive & hopeful)[kept].nonzero().squeeze(1))


def _best_continuations(hypotheses: Hypotheses, beams: int, width: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The `width` likeliest of each beam, a word longer: their total, parent, new word and its log-probability.

    Hypotheses lie in the order of their beams. Where there are fewer continuations, the total is minus infinity.
    """
    next_words = hypotheses.next_words()
    log_p, words = likeliest(next_words, each := min(width, next_words.shape[1]))  # (N, each)
    first = torch.searchsorted(hypotheses.origin, torch.arange(beams, device=words.device))  # of each beam
    slots = torch.arange(len(hypotheses), device=words.device) - first[hypotheses.origin]
    table = hypotheses.total.new_full((beams, width, each), -torch.inf)
    table[hypotheses.origin, slots] = hypotheses.total[:, None] + log_p
    totals, places = table.flatten(1).topk(width)
    parents, choices = (first[:, None] + places // each).clamp(max=len(hypotheses) - 1), places % each
    return totals, parents, words[parents, choices], log_p[parents, choices]
