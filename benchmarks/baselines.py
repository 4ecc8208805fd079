"""Plain PyTorch, as a competent user writes it."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pack_padded_sequence

from reviewlm.lstm.model import LSTM
from reviewlm.lstm.vocabulary import EOR, PAD
from reviewlm.training.batches import Sequences

BATCH = 100


class Stock(nn.Module):
    """Padded batches, and logits for the padding too."""

    fused: bool | None = None  # of Adam

    def __init__(self, outputs: int, start_tokens: int, size: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(outputs + start_tokens, size)
        self.lstm = nn.LSTM(size, size, batch_first=True)
        self.output = nn.Linear(size, outputs)

    def forward(self, tokens: Tensor, lengths: Tensor) -> Tensor:
        logits = self.output(self.lstm(self.embedding(tokens[:, :-1]))[0])
        return F.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten(), ignore_index=PAD)


class Packed(Stock):
    """The same with packed sequences and fused Adam."""

    fused = True

    def forward(self, tokens: Tensor, lengths: Tensor) -> Tensor:
        inputs = pack_padded_sequence(self.embedding(tokens[:, :-1]), lengths, batch_first=True, enforce_sorted=False)
        targets = pack_padded_sequence(tokens[:, 1:], lengths, batch_first=True, enforce_sorted=False)
        return self.mean_loss(self.lstm(inputs)[0].data, targets.data)

    def mean_loss(self, hidden: Tensor, targets: Tensor) -> Tensor:
        return F.cross_entropy(self.output(hidden), targets)


def steps(model: Stock, training: Sequences, learning_rate: float = 0.001) -> Iterator[int]:
    """Train on random batches for as long as asked. Yields the words of each."""
    optimizer, rng = torch.optim.Adam(model.parameters(), learning_rate, fused=model.fused), np.random.default_rng(0)
    while True:
        for rows in np.split(rng.permutation(len(training)), range(BATCH, len(training), BATCH)):
            optimizer.zero_grad()
            model(training.padded(rows), torch.from_numpy(training.lengths[rows])).backward()
            optimizer.step()
            yield int(training.lengths[rows].sum())


@torch.no_grad()
def perplexity(model: Stock, validation: Sequences) -> float:
    total = 0.0
    for rows in validation.batches(BATCH, np.random.default_rng(0)):
        lengths = validation.lengths[rows]
        total += model(validation.padded(rows), torch.from_numpy(lengths)).item() * lengths.sum()
    return float(np.exp(total / validation.words))


@torch.no_grad()
def with_weights_of(ours: LSTM) -> Stock:
    """The stock model that computes the same as one of ours that is tied, has no peepholes and starts from zero."""
    (layer,) = ours.layers
    model = Stock(ours.outputs, ours.sizes["start_tokens"], ours.recipe.hidden_size).to(ours.output_bias)
    weights = [ours.table.weight, *layer.w_x.parameters(), layer.w_h, layer.bias, 0 * layer.bias, *ours.softmax_layer()]
    for theirs, weight in zip(model.parameters(), weights, strict=True):
        theirs.copy_(weight)
    return model


@torch.inference_mode()
def sample(model: Stock, starts: Tensor, max_words: int, top_k: int) -> Tensor:
    """A batched loop that keeps its state, and stops when every review has ended. Gives ids padded with `<PAD>`."""
    tokens, state, ended = starts[:, None], None, torch.zeros_like(starts, dtype=torch.bool)
    words: list[Tensor] = []
    while len(words) < max_words and not ended.all():
        hidden, state = model.lstm(model.embedding(tokens), state)
        logits = model.output(hidden[:, 0])
        if top_k:
            logits, ids = logits.topk(top_k)
            tokens = ids.gather(1, torch.multinomial(logits.softmax(1), 1))
        else:
            tokens = torch.multinomial(logits.softmax(1), 1)
        ended |= tokens[:, 0] == EOR
        words.append(tokens[:, 0].masked_fill(ended, PAD))
    return torch.stack(words, 1)
