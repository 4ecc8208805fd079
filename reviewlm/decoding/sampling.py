"""Batched sampling. With `top_k=1` it is greedy decoding."""

import torch
from torch import Tensor

from reviewlm.decoding.choice import pick
from reviewlm.decoding.guidance import Guidance, start
from reviewlm.decoding.step import Rules
from reviewlm.device import tuning
from reviewlm.model.protocol import LanguageModel
from reviewlm.text.vocabulary import EOR, PAD


@torch.inference_mode()
def sample(
    model: LanguageModel,
    scripts: Tensor,
    rules: Rules = Rules(),
    *,
    guidance: Guidance | None = None,
    top_k: int = 0,
    top_p: float = 1,
    temperature: float = 1,
    rng: torch.Generator | None = None,
) -> tuple[Tensor, Tensor]:
    """A review for each script (B, T), as ids (B, T) padded with `<PAD>`; and its log-likelihood (B,).

    `rng` is on the CPU. Each review gets its own draws beforehand, so its words do not depend on the batching.
    """
    tuned, length = tuning(model.device), scripts.shape[1]
    reviews = torch.full_like(scripts, PAD, device=model.device)
    totals = torch.zeros(len(scripts), dtype=torch.float64, device=model.device)
    parts = (whole.split(model.reviews_at_once(length)) for whole in (scripts, reviews, totals))
    for batch, written, total in zip(*parts, strict=True):
        draws = (1 - torch.rand(len(batch), length - 1, generator=rng)).to(model.device)
        drafts, ended = start(model, batch, rules, guidance), torch.zeros_like(total, dtype=torch.bool)
        for position in range(1, length):
            log_p = drafts.next_words()
            words = pick(log_p, draws[drafts.origin, position - 1], top_k=top_k, top_p=top_p, temperature=temperature)
            drafts.append(words.masked_fill(ended, PAD), log_p.gather(1, words[:, None])[:, 0].masked_fill_(ended, 0))
            ended |= words == EOR
            if position % tuned.words_between_checks == 0 or position == length - 1:  # finished reviews leave
                written[drafts.origin, : position + 1], total[drafts.origin] = drafts.ids, drafts.log_likelihood
                going = (~ended).nonzero().squeeze(1)
                if len(going) == 0:
                    break
                if len(going) < len(ended):
                    drafts.keep(going)
                    ended = ended[going]
    return reviews, totals
