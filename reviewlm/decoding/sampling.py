"""Batched sampling."""

from collections.abc import Sequence

import torch
from torch import Tensor

from reviewlm.model.lstm import LSTM
from reviewlm.text.vocabulary import EOR, PAD


def pick(logits: Tensor, top_k: int, temperature: float, rng: torch.Generator) -> Tensor:
    """Draw one id per row of logits (B, V) from its `top_k` likeliest, or from all if that is 0."""
    ids = None
    if 0 < top_k < logits.shape[1]:
        logits, ids = logits.topk(top_k)
    # Shifted first, so that a temperature near zero cannot overflow.
    probabilities = ((logits - logits.amax(1, keepdim=True)) / max(temperature, 1e-6)).softmax(1)
    choice = torch.multinomial(probabilities, 1, generator=rng)
    return (choice if ids is None else ids.gather(1, choice)).squeeze(1)


@torch.inference_mode()
def sample(
    model: LSTM,
    starts: Tensor,
    *,
    max_words: int,
    top_k: int,
    temperature: float,
    rng: torch.Generator,
    banned: Sequence[int] = (),
) -> Tensor:
    """One review of at least a word for each start token (B,), as ids (B, max_words) padded with `<PAD>`."""
    reviews = starts.new_full((len(starts), max_words), PAD)
    unfinished = torch.arange(len(starts), device=starts.device)
    tokens, state = starts, model.initial_state(len(starts))
    for position in range(max_words):
        logits, state = model.step(tokens, state)
        logits[:, [PAD, *banned] if position else [PAD, EOR, *banned]] = -torch.inf
        tokens = pick(logits, top_k, temperature, rng)
        going = (tokens != EOR).nonzero().squeeze(1)
        if len(going) == 0:
            break
        unfinished, tokens, state = unfinished[going], tokens[going], [(h[going], c[going]) for h, c in state]
        reviews[unfinished, position] = tokens
    return reviews
