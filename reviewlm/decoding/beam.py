"""Batched beam search, of fixed or of variable width."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor

from reviewlm.decoding.choice import likeliest
from reviewlm.decoding.guidance import Guidance, start
from reviewlm.decoding.hypotheses import Hypotheses, Rules
from reviewlm.lstm.protocol import LanguageModel
from reviewlm.text.vocabulary import EOR

Number = TypeVar("Number", float, Tensor)


@dataclass(frozen=True)
class Beam:
    """Without a `threshold`, the beam holds `width` hypotheses, less one for each that has ended.

    With one, it holds all that are within so many nats of the step's best, and `width` at most.
    """

    width: int
    threshold: float | None = None
    length_penalty: float = 0

    def score(self, log_likelihood: Number, length: int | Number) -> Number:
        """What finished hypotheses are ranked by. `length` counts the words and `<EOR>`."""
        return log_likelihood / length**self.length_penalty


@dataclass(frozen=True)
class Hypothesis:
    ids: list[int]  # from the start token to `<EOR>`
    log_likelihood: float
    score: float  # from the guided probabilities, if there is guidance


def beam_search(
    model: LanguageModel, forced: Tensor, beam: Beam, n: int, rules: Rules = Rules(), guidance: Guidance | None = None
) -> list[list[Hypothesis]]:
    """For each row of `forced`, the `n` best reviews that the beam finds, or as many as it does; the best first."""
    results = []
    for batch in forced.split(max(1, 2 * model.reviews_at_once(forced.shape[1]) // beam.width)):
        found: list[list[Hypothesis]] = [[] for _ in batch]
        for kept in steps(model, batch, beam, n, rules, guidance):
            ended = kept.ids[:, -1] == EOR
            columns = (column[ended].tolist() for column in (kept.origin, kept.ids, kept.log_likelihood, kept.total))
            for prompt, ids, log_likelihood, total in zip(*columns, strict=True):
                found[prompt].append(Hypothesis(ids, log_likelihood, beam.score(total, len(ids) - 1)))
        results += [sorted(finished, key=lambda one: -one.score)[:n] for finished in found]
    return results


@torch.inference_mode()
def steps(
    model: LanguageModel, forced: Tensor, beam: Beam, n: int, rules: Rules = Rules(), guidance: Guidance | None = None
) -> Iterator[Hypotheses]:
    """The hypotheses in all the beams after each word, those that have just ended included.

    A search stops when its beam is empty, or none in it could still be among the `n` best.
    """
    hypotheses, ranks = start(model, forced, rules, guidance), torch.arange(beam.width, device=model.device)
    longest = (forced == EOR).int().argmax(1).to(model.device, torch.float64)[:, None]  # (P, 1)
    room = torch.full_like(longest, beam.width)
    best_scores = longest.new_full((len(forced), n), -torch.inf)
    while len(hypotheses):
        totals, parents, words, log_p = _best_continuations(hypotheses, len(forced), beam.width)  # each (P, width)
        kept = totals.isfinite() & (ranks < room)
        if beam.threshold is not None:
            kept &= totals >= totals[:, :1] - beam.threshold
        hypotheses.keep(parents[kept])
        hypotheses.append(words[kept], log_p[kept])
        yield hypotheses

        ended, alive = kept & (words == EOR), kept & (words != EOR)
        if beam.threshold is None:
            room -= ended.sum(1, keepdim=True)
        scores = beam.score(totals, hypotheses.ids.shape[1] - 1).where(ended, -torch.inf)
        best_scores = torch.cat([best_scores, scores], 1).topk(n).values
        # A log-likelihood only falls, so no hypothesis can score more than its present one at the greatest length.
        hopeful = (alive & (beam.score(totals, longest) > best_scores[:, -1:])).any(1, keepdim=True)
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
