"""Reading given reviews: ids (B, 1 + T) that run from a start token to `<EOR>`, padded with `<PAD>`."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_sequence

from reviewlm.model.lstm import LSTM
from reviewlm.model.softmax import target_log_probabilities
from reviewlm.text.vocabulary import PAD

WORDS_AT_ONCE = 16_384


def hidden_states(model: LSTM, reviews: Tensor) -> Tensor:
    """The state (B, T, H) from which each word is predicted; zero at the padding."""
    inputs, lengths = reviews[:, :-1], (reviews[:, 1:] != PAD).sum(1).cpu()
    numbered = torch.arange(inputs.numel(), device=inputs.device).view_as(inputs)
    places = pack_padded_sequence(numbered, lengths, batch_first=True, enforce_sorted=False)
    hidden = model(PackedSequence(inputs.flatten()[places.data], places.batch_sizes))  # (N, H)
    return hidden.new_zeros(inputs.numel(), hidden.shape[1]).index_copy(0, places.data, hidden).view(*inputs.shape, -1)


def log_probabilities(model: LSTM, hidden: Tensor, targets: Tensor, banned: Sequence[int] = ()) -> Tensor:
    """Of the targets (B, T), among the words that are not `banned`; zero where the target is `<PAD>`."""
    (weight, bias), counted = model.softmax_layer(), targets != PAD
    bias = bias.index_fill(0, targets.new_tensor(banned), -torch.inf)
    log_p = target_log_probabilities(hidden[counted], weight, bias, targets[counted])
    return log_p.new_zeros(targets.shape).masked_scatter(counted, log_p)


def word_scores(model: LSTM, reviews: Tensor) -> Tensor:
    """The log-probability (B, T) of each word and of `<EOR>`, given those before it."""
    return log_probabilities(model, hidden_states(model, reviews), reviews[:, 1:])


@torch.inference_mode()
def read_all(model: LSTM, starts: Sequence[int], texts: Sequence[Sequence[int]]) -> Iterator[tuple[int, Tensor]]:
    """The number of each text, which ends in `<EOR>`, and its `word_scores` (S, T) after each start token."""
    by_length = sorted(range(len(texts)), key=lambda number: len(texts[number]))
    while by_length:
        length = len(texts[by_length[-1]])
        batch = [by_length.pop() for _ in range(min(len(by_length), 1 + WORDS_AT_ONCE // (len(starts) * length)))]
        words = pad_sequence([torch.tensor(texts[number]) for number in batch], batch_first=True, padding_value=PAD)
        openings = torch.tensor(starts).repeat(len(batch))[:, None]
        reviews = torch.cat([openings, words.repeat_interleave(len(starts), 0)], 1).to(model.device)
        scores = torch.cat([word_scores(model, part) for part in reviews.split(1 + WORDS_AT_ONCE // length)])
        for number, rows in zip(batch, scores.cpu().double().split(len(starts)), strict=True):
            yield number, rows[:, : len(texts[number])]
