"""How likely a model finds given reviews."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from reviewlm.decoding.sampling import batches
from reviewlm.hardware import cores
from reviewlm.lstm.protocol import LanguageModel
from reviewlm.lstm.vocabulary import PAD

WORDS_AT_ONCE = 16_384


@torch.inference_mode()
def read_all(
    model: LanguageModel, conditions: Sequence[int], texts: Sequence[Sequence[int]]
) -> Iterator[tuple[int, Tensor]]:
    """The number of each text, which ends in `<EOR>`, and its `word_scores` (S, T) under each condition."""
    by_length = sorted(range(len(texts)), key=lambda number: len(texts[number]))
    while by_length:
        length = len(texts[by_length[-1]])
        at_once = min(1 + WORDS_AT_ONCE // length, model.reviews_at_once(length))
        batch = [by_length.pop() for _ in range(min(len(by_length), 1 + WORDS_AT_ONCE // (len(conditions) * length)))]
        words = pad_sequence([torch.tensor(texts[number]) for number in batch], batch_first=True, padding_value=PAD)
        pairs = torch.tensor(conditions).repeat(len(batch)), words.repeat_interleave(len(conditions), 0)
        parts = zip(*(whole.to(model.device).split(at_once) for whole in pairs), strict=True)
        scores = torch.cat([model.word_scores(*part) for part in parts])
        for number, rows in zip(batch, scores.cpu().double().split(len(conditions)), strict=True):
            yield number, rows[:, : len(texts[number])]


def sample_loss(model: LanguageModel, reviews: Tensor) -> float:
    """The cross entropy per token of a few padded reviews (B, 1 + T)."""
    reviews = reviews.to(model.device)
    conditions, words = reviews[:, 0] - model.outputs, reviews[:, 1:]
    halves = batches(model, conditions, words.shape[1])
    totals = cores.side_by_side(
        lambda rows: model.word_scores(conditions[rows], words[rows]).sum(), halves, model.device
    )
    return float(-sum(totals) / (words != PAD).sum())
