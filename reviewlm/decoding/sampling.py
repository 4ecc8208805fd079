"""Batched sampling."""

from collections.abc import Sequence

import torch
from torch import Tensor

from reviewlm.decoding.logits import Logits
from reviewlm.device import tuning
from reviewlm.model.lstm import LSTM
from reviewlm.text.vocabulary import EOR, PAD

GROUPS = 128  # into which `likeliest` deals the vocabulary


def likeliest(logits: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Equals `logits.topk(k)`, which is slow on a wide row.

    Deal the words into groups. The k best words lie in the k groups with the highest maxima, or among those left over.
    """
    depth, left_over = divmod(logits.shape[1], GROUPS)
    if k > GROUPS // 4 or depth < 8:
        return logits.topk(k)
    dealt = depth * GROUPS
    best_groups = logits[:, :dealt].unflatten(1, (depth, GROUPS)).amax(1).topk(k, sorted=False).indices  # (B, k)
    members = (best_groups[:, :, None] + torch.arange(0, dealt, GROUPS, device=logits.device)).flatten(1)
    rest = torch.arange(dealt, dealt + left_over, device=logits.device).expand(len(logits), -1)
    candidates = torch.cat([members, rest], 1)
    values, places = logits.gather(1, candidates).topk(k)
    return values, candidates.gather(1, places)


def pick(logits: Tensor, top_k: int, temperature: float, draws: Tensor) -> Tensor:
    """One id per row of logits (B, V), among its `top_k` likeliest or all if that is 0. Overwrites `logits`.

    It is the word at which the cumulative probability reaches the row's draw, a uniform number in (0, 1].
    """
    ids = None
    if 0 < top_k < logits.shape[1]:
        logits, ids = likeliest(logits, top_k)
    if temperature != 1:  # shifted first, so that a temperature near zero cannot overflow
        logits.sub_(logits.amax(1, keepdim=True)).div_(max(temperature, 1e-6))
    cumulative = torch.softmax(logits, 1, out=logits).cumsum_(1)
    choice = torch.searchsorted(cumulative, draws[:, None] * cumulative[:, -1:])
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
    """One review of at least a word for each start token (B,), as ids (B, max_words) padded with `<PAD>`.

    `rng` is on the CPU. Each review gets its own draws beforehand, so its words do not depend on the batching.
    """
    tuned, logits_of, batches = tuning(model.device), Logits(*model.softmax_layer()), []
    barred = [torch.tensor([PAD, *banned, *more], device=model.device) for more in ([EOR], [])]  # first word, later
    for tokens in starts.to(model.device).split(tuned.reviews_at_once):
        draws = (1 - torch.rand(len(tokens), max_words, generator=rng)).to(model.device)
        reviews, state = tokens.new_full((len(tokens), max_words), PAD), model.initial_state(len(tokens))
        rows, ended = torch.arange(len(tokens), device=model.device), torch.zeros_like(tokens, dtype=torch.bool)
        for position in range(max_words):
            hidden, state = model.step(tokens, state)
            logits = logits_of(hidden).index_fill_(1, barred[position > 0], -torch.inf)
            tokens = pick(logits, top_k, temperature, draws[rows, position])
            ended |= tokens == EOR
            reviews[rows, position] = tokens.masked_fill(ended, PAD)
            if (position + 1) % tuned.words_between_checks == 0:  # finished reviews leave the batch
                going = (~ended).nonzero().squeeze(1)
                if len(going) == 0:
                    break
                rows, tokens, ended = rows[going], tokens[going], ended[going]
                state = [(h[going], c[going]) for h, c in state]
        batches.append(reviews)
    return torch.cat(batches)
