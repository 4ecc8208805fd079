"""Batched sampling. With `top_k=1` it is greedy decoding."""

import math
from threading import Event

import torch
from torch import Tensor

from reviewlm.decoding.choice import pick
from reviewlm.decoding.guidance import Guidance, start
from reviewlm.decoding.hypotheses import Rules
from reviewlm.hardware import cores
from reviewlm.hardware.device import tuning
from reviewlm.lstm.protocol import LanguageModel
from reviewlm.text.vocabulary import EOR, PAD


@torch.inference_mode()
def sample(
    model: LanguageModel,
    forced: Tensor,
    rules: Rules = Rules(),
    *,
    guidance: Guidance | None = None,
    top_k: int = 0,
    top_p: float = 1,
    temperature: float = 1,
    rng: torch.Generator | None = None,
) -> tuple[Tensor, Tensor]:
    """A review for each row of `forced` (B, T), as ids (B, T) padded with `<PAD>`; and its log-likelihood (B,).

    `rng` is on the CPU. Each review gets its own draws beforehand, so its words do not depend on the batching.
    """
    tuned, length, stop = tuning(model.device), forced.shape[1], Event()
    reviews = torch.full_like(forced, PAD, device=model.device)
    totals = torch.zeros(len(forced), dtype=torch.float64, device=model.device)
    draws = (1 - torch.rand(len(forced), length - 1, generator=rng)).to(model.device)

    def write(rows: Tensor) -> None:
        hypotheses, rows = start(model, forced[rows], rules, guidance), rows.to(model.device)
        ended = torch.zeros_like(rows, dtype=torch.bool)
        for position in range(1, length):
            log_p = hypotheses.next_words()
            words = pick(log_p, draws[rows, position - 1], top_k=top_k, top_p=top_p, temperature=temperature)
            chosen = log_p.gather(1, words[:, None])[:, 0]
            hypotheses.append(words.masked_fill(ended, PAD), chosen.masked_fill_(ended, 0))
            ended |= words == EOR
            if position % tuned.words_between_checks == 0 or position == length - 1:  # finished reviews leave
                going = (~ended).nonzero().squeeze(1)
                if len(going) < len(ended) or position == length - 1:
                    reviews[rows, : position + 1], totals[rows] = hypotheses.ids, hypotheses.log_likelihood
                if len(going) == 0 or stop.is_set():
                    break
                if len(going) < len(ended):
                    hypotheses.keep(going)
                    ended, rows = ended[going], rows[going]

    cores.side_by_side(write, batches(model, forced[:, 0], length), model.device, stop)
    return reviews, totals


def batches(model: LanguageModel, conditions: Tensor, length: int) -> tuple[Tensor, ...]:
    """The rows of each batch. Like conditions stand together, so that a backbone holds few prompts at a time."""
    most = model.reviews_at_once(length)
    workers = cores.workers(model.device) if len(conditions) > most // 2 else 1
    count = workers * math.ceil(len(conditions) / most / workers)
    return conditions.argsort(stable=True).tensor_split(min(count, len(conditions))) if count else ()
