"""Logits processors, and those that bar words. Each is a pure function: bind its options with `functools.partial`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from reviewlm.lstm.vocabulary import EOR, PAD


@dataclass(frozen=True)
class Step:
    """What a processor may read, of B reviews that are about to get their next word.

    Its scores have a column for each word, or for each of a shortlist. The special tokens keep their own in either.
    """

    words: Tensor  # (B, T), so far
    conditions: Tensor  # (B,)
    left: Tensor  # (B,), the positions before each has to end
    own: Tensor | None = None  # for guidance: the log-probabilities (B, V) that the rules have left,
    null: Tensor | None = None  # and those of the model unsteered
    shortlist: Tensor | None = None  # (B, K), the ids of the columns

    def of_columns(self, table: Tensor) -> Tensor:
        """From a value (V,) for each word, that of each column."""
        return table if self.shortlist is None else table[self.shortlist]

    def holds(self, words: Tensor, scores: Tensor) -> Tensor:
        """Whether each column of the scores is one of its review's `words` (B, N)."""
        if self.shortlist is None:
            return torch.zeros_like(scores, dtype=torch.bool).scatter_(1, words, True)
        if not words.shape[1]:
            return self.shortlist < 0
        ordered = words.sort().values.contiguous()
        return (
            ordered.gather(1, torch.searchsorted(ordered, self.shortlist).clamp_(max=words.shape[1] - 1))
            == self.shortlist
        )

    def without(self, words: Tensor, scores: Tensor) -> Tensor:
        """The scores with these `words` (B, N) barred."""
        if self.shortlist is None:
            return scores.scatter(1, words, -torch.inf)
        return scores.masked_fill(self.holds(words, scores), -torch.inf)


LogitsProcessor = Callable[[Step, Tensor], Tensor]  # scores (B, V) to new scores; minus infinity bars a word
Processors = Sequence[LogitsProcessor]


def apply(processors: Processors, step: Step, scores: Tensor) -> Tensor:
    for processor in processors:
        scores = processor(step, scores)
    return scores


def bar(step: Step, scores: Tensor, ids: Sequence[int]) -> Tensor:
    return step.without(step.words.new_tensor(ids).expand(len(scores), -1), scores)


def no_blank(step: Step, scores: Tensor) -> Tensor:
    return scores if step.words.shape[1] else bar(step, scores, [EOR])


def no_repeat(step: Step, scores: Tensor, n: int) -> Tensor:
    """No run of `n` words may stand twice."""
    return step.without(would_repeat(step.words, n), scores) if 0 < n <= step.words.shape[1] else scores


def would_repeat(words: Tensor, n: int) -> Tensor:
    """For each row of words, those that would complete one of its n-grams again, among `<PAD>`s."""
    grams, latest = words.unfold(1, n, 1), words[:, None, words.shape[1] - n + 1 :]  # (B, G, n) and (B, 1, n - 1)
    return grams[:, :, -1].where((grams[:, :, :-1] == latest).all(2), PAD)
