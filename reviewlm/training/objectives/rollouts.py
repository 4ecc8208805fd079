"""A model's own continuations of real reviews, and what they earn. Reviews are padded ids (B, 1 + T)."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor

from reviewlm.decoding.hypotheses import FREE, Policy
from reviewlm.decoding.sampling import Sample, sample
from reviewlm.lstm.model import LSTM
from reviewlm.lstm.vocabulary import EOR, PAD, UNK, Vocabulary

BANNED = (PAD, UNK)  # or a model could earn BLEU by writing `<UNK>`
FEWEST_LEFT = 5  # words to write; a lone full stop would earn a perfect BLEU


@dataclass(frozen=True)
class Attempt:
    """The model was given a real review's cluster and prefix. It went on with `written`, and the author with `real`."""

    cluster: int
    prefix: str
    written: str
    real: str


Reward = Callable[[Sequence[Attempt]], Sequence[float]]
Loss = Callable[..., Tensor]  # the formula of an objective, for which a notebook may give its own


@dataclass(frozen=True)
class Task:
    """Continue a real review after its `opening` words, up to `max_words` in all, for a reward."""

    reward: Reward
    vocabulary: Vocabulary
    max_words: int
    opening: int = 0

    def given(self, real: Tensor) -> Tensor:
        """How many words (B,) of each review are its opening."""
        return most_given(real).clamp(max=self.opening)

    def roll_out(self, model: LSTM, real: Tensor, given: Tensor, temperature: float = 1) -> Tensor:
        """Sample a continuation of the first `given` (B,) words of each review."""
        positions = torch.arange(max(self.max_words + 2, real.shape[1]), device=real.device)
        forced = widen(real, len(positions)).where(positions <= given[:, None], FREE)
        forced.scatter_(1, given.clamp(min=self.max_words)[:, None] + 1, EOR)
        return sample(Policy(model, BANNED, rules=()), forced, Sample(temperature=temperature).choose)[0].clone()

    def chosen(self, written: Tensor, given: Tensor) -> Tensor:
        """Which targets (B, T) of a roll-out the model chose: not the given words, nor an `<EOR>` at the limit."""
        positions = torch.arange(written.shape[1] - 1, device=written.device)
        return (positions >= given[:, None]) & (positions < self.max_words) & (written[:, 1:] != PAD)

    def rewards(self, written: Tensor, real: Tensor, given: Tensor) -> Tensor:
        text, first_start = self.vocabulary.decode, len(self.vocabulary)
        attempts = [
            Attempt(ours[0] - first_start, text(ours[1 : n + 1]), text(ours[n + 1 :]), text(theirs[n + 1 :]))
            for ours, theirs, n in zip(written.tolist(), real.tolist(), given.tolist(), strict=True)
        ]
        return torch.tensor([float(value) for value in self.reward(attempts)], device=written.device)


def most_given(reviews: Tensor) -> Tensor:
    """The longest prefix of each review that leaves enough to write."""
    return ((reviews != PAD).sum(1) - 2 - FEWEST_LEFT).clamp(min=0)


def widen(reviews: Tensor, width: int) -> Tensor:
    return torch.nn.functional.pad(reviews, (0, width - reviews.shape[1]), value=PAD)


@contextmanager
def without_dropout(model: LSTM) -> Iterator[None]:
    """So that the model whose gradient is taken is the very one that sampled."""
    training = model.training
    model.eval()
    try:
        yield
    finally:
        model.train(training)
