"""Batched beam search, of fixed or of variable width."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor

from reviewlm.decoding.choice import likeliest
from reviewlm.decoding.guidance import Guidance, start
from reviewlm.decoding.step import Drafts, Rules
from reviewlm.model.protocol import LanguageModel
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
    model: LanguageModel, scripts: Tensor, beam: Beam, n: int, rules: Rules = Rules(), guidance: Guidance | None = None
) -> list[list[Hypothesis]]:
    """For each script, the `n` best reviews that the beam finds, or as many as it does; the best first."""
    results = []
    for batch in scripts.split(max(1, 2 * model.reviews_at_once(scripts.shape[1]) // beam.width)):
        found: list[list[Hypothesis]] = [[] for _ in batch]
        for drafts in steps(model, batch, beam, n, rules, guidance):
            ended = drafts.ids[:, -1] == EOR
            columns = (
                column[ended].tolist() for column in (drafts.origin, drafts.ids, drafts.log_likelihood, drafts.total)
            )
            for script, ids, log_likelihood, total in zip(*columns, strict=True):
                found[script].append(Hypothesis(ids, log_likelihood, beam.score(total, len(ids) - 1)))
        results += [sorted(finished, key=lambda one: -one.score)[:n] for finished in found]
    return results


@torch.inference_mode()
def steps(
    model: LanguageModel, scripts: Tensor, beam: Beam, n: int, rules: Rules = Rules(), guidance: Guidance | None = None
) -> Iterator[Drafts]:
    """The hypotheses in all the beams after each word, those that have just ended included.

    A script's search stops when its beam is empty, or none in it could still be among the `n` best.
    """
    drafts, ranks = start(model, scripts, rules, guidance), torch.arange(beam.width, device=model.device)
    longest = (scripts == EOR).int().argmax(1).to(model.device, torch.float64)[:, None]  # (P, 1)
    room = torch.full_like(longest, beam.width)
    best_scores = longest.new_full((len(scripts), n), -torch.inf)
    while len(drafts):
        totals, parents, words, log_p = _best_continuations(drafts, len(scripts), beam.width)  # each (P, width)
        kept = totals.isfinite() & (ranks < room)
        if beam.threshold is not None:
            kept &= totals >= totals[:, :1] - beam.threshold
        drafts.keep(parents[kept])
        drafts.append(words[kept], log_p[kept])
        yield drafts

        ended, alive = kept & (words == EOR), kept & (words != EOR)
        if beam.threshold is None:
            room -= ended.sum(1, keepdim=True)
        scores = beam.score(totals, drafts.ids.shape[1] - 1).where(ended, -torch.inf)
        best_scores = torch.cat([best_scores, scores], 1).topk(n).values
        # A log-likelihood only falls, so no hypothesis can score more than its present one at the greatest length.
        hopeful = (alive & (beam.score(totals, longest) > best_scores[:, -1:])).any(1, keepdim=True)
        drafts.keep((alive & hopeful)[kept].nonzero().squeeze(1))


def _best_continuations(drafts: Drafts, scripts: int, width: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Each script's `width` likeliest drafts of one word more: their total, parent, new word and its log-probability.

    Drafts lie in the order of their scripts. Where there are fewer continuations, the total is minus infinity.
    """
    next_words = drafts.next_words()
    log_p, words = likeliest(next_words, each := min(width, next_words.shape[1]))  # (N, each)
    first = torch.searchsorted(drafts.origin, torch.arange(scripts, device=words.device))  # draft of each script
    slots = torch.arange(len(drafts), device=words.device) - first[drafts.origin]
    table = drafts.total.new_full((scripts, width, each), -torch.inf)
    table[drafts.origin, slots] = drafts.total[:, None] + log_p
    totals, places = table.flatten(1).topk(width)
    parents, choices = (first[:, None] + places // each).clamp(max=len(drafts) - 1), places % each
    return totals, parents, words[parents, choices], log_p[parents, choices]
