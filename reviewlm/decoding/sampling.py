"""Batched sampling, and greedy decoding."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from threading import Event
from typing import Annotated, Any, ClassVar

import torch
from annotated_types import Ge, Gt, Le
from torch import Tensor

from reviewlm.decoding.choice import pick
from reviewlm.decoding.hypotheses import Hypotheses, Hypothesis, Policy
from reviewlm.hardware import cores
from reviewlm.hardware.device import tuning
from reviewlm.lstm.protocol import LanguageModel
from reviewlm.lstm.vocabulary import EOR, PAD

FEW = 96  # reviews, up to which one batch on all cores is quicker than a batch on each half


class WordByWord(ABC):
    """A decoder that never takes a word back. A new one needs only `choose`."""

    draws: ClassVar[bool] = True

    @abstractmethod
    def choose(self, log_p: Tensor, draws: Tensor) -> Tensor:
        """A column (B,) from each row of log-probabilities (B, V), with a uniform number (B,) in (0, 1] for each."""

    def __call__(self, policy: Policy, forced: Tensor, n: int, rng: torch.Generator) -> list[list[Hypothesis]]:
        return as_hypotheses(*sample(policy, forced, self.choose, rng))


@dataclass(frozen=True)
class Sample(WordByWord):
    top_k: Annotated[int, Ge(0)] = 0
    top_p: Annotated[float, Gt(0), Le(1)] = 1
    temperature: Annotated[float, Gt(0), Le(100)] = 1

    def choose(self, log_p: Tensor, draws: Tensor) -> Tensor:
        return pick(log_p, draws, top_k=self.top_k, top_p=self.top_p, temperature=self.temperature)


@dataclass(frozen=True)
class Greedy(WordByWord):
    draws = False

    def choose(self, log_p: Tensor, draws: Tensor) -> Tensor:
        return pick(log_p, draws, top_k=1)


@torch.inference_mode()
def sample(
    policy: Policy, forced: Tensor, choose: Callable[..., Tensor] = pick, rng: torch.Generator | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """A review for each row of `forced` (B, T), as ids (B, T) padded with `<PAD>`; its log-likelihood; its merit.

    `rng` is on the CPU. Each review gets its own draws beforehand, so its words do not depend on the batching.
    Most reviews end early, so a batch starts with more than could go on to the limit, and stays full for longer. If too
    many do go on, the surplus is written again in smaller batches.
    """
    model = policy.model
    tuned, length, stop = tuning(model.device), forced.shape[1], Event()
    reviews = torch.full_like(forced, PAD, device=model.device)
    totals, merits = torch.zeros(2, len(forced), dtype=torch.float64, device=model.device)
    draws = (1 - torch.rand(len(forced), length - 1, generator=rng)).to(model.device)

    surplus: list[Tensor] = []

    def write(rows: Tensor) -> None:
        hypotheses, rows = Hypotheses(policy, forced[rows]), rows.to(model.device)
        ended = torch.zeros_like(rows, dtype=torch.bool)
        for position in range(1, length):
            log_p, shortlist = hypotheses.candidates(policy.shortlist)
            columns = choose(log_p, draws[rows, position - 1])[:, None]
            words = (columns if shortlist is None else shortlist.gather(1, columns))[:, 0]
            chosen = log_p.gather(1, columns)[:, 0]
            if policy.control is not None:
                merits[rows] = merits[rows].where(ended, hypotheses.merit(policy.control))
            hypotheses.append(words.masked_fill(ended, PAD), chosen.masked_fill_(ended, 0))
            ended |= words == EOR
            if position % tuned.words_between_checks == 0 or position == length - 1:  # finished reviews leave
                going, crowded = (~ended).nonzero().squeeze(1).tensor_split([model.reviews_at_once(position)])
                surplus.append(rows[crowded].cpu())
                if len(going) < len(ended) or position == length - 1:
                    reviews[rows, : position + 1], totals[rows] = hypotheses.ids, hypotheses.log_likelihood
                if len(going) == 0 or stop.is_set():
                    break
                if len(going) < len(ended):
                    hypotheses.keep(going)
                    ended, rows = ended[going], rows[going]

    cores.side_by_side(write, batches(model, forced[:, 0], 1), model.device, stop)
    if surplus and len(again := torch.cat(surplus).sort().values):
        reviews[again] = PAD
        stop.clear()
        cores.side_by_side(
            write, [again[rows] for rows in batches(model, forced[again, 0], length)], model.device, stop
        )
    return reviews, totals, merits


def as_hypotheses(*sampled: Any) -> list[list[Hypothesis]]:
    """What `sample` gives, as a decoder gives it."""
    reviews = zip(*(column.tolist() for column in sampled), strict=True)
    return [[Hypothesis(ids, total, merit=merit)] for ids, total, merit in reviews]


def batches(model: LanguageModel, conditions: Tensor, length: int) -> tuple[Tensor, ...]:
    """The rows of each batch. Like conditions stand together, so that a backbone holds few prompts at a time."""
    most = model.reviews_at_once(length)
    workers = cores.workers(model.device) if len(conditions) > FEW or len(conditions.unique()) > FEW // 3 else 1
    count = workers * math.ceil(len(conditions) / most / workers)
    return conditions.argsort(stable=True).tensor_split(min(count, len(conditions))) if count else ()
