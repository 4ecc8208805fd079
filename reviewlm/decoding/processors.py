"""Logits processors, and those that bar words. Each is a pure function: bind its options with `functools.partial`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from reviewlm.lstm.vocabulary import EOR, PAD


@dataclass(frozen=True)
class Step:
    """What a processor may read, of B reviews that are about to get their next word."""

    words: Tensor  # (B, T), so far
    conditions: Tensor  # (B,)
    left: Tensor  # (B,), the positions before each has to end
    own: Tensor | None = None  # for guidance: the log-probabilities (B, V) that the rules have left,
    null: Tensor | None = None  # and those of the model unsteered


LogitsProcessor = Callable[[Step, Tensor], Tensor]  # scores (B, V) to new scores; minus infinity bars a word
Processors = Sequence[LogitsProcessor]


def apply(processors: Processors, step: Step, scores: Tensor) -> Tensor:
    for processor in processors:
        scores = processor(step, scores)
    return scores


def bar(step: Step, scores: Tensor, ids: Sequence[int]) -> Tensor:
    return scores.index_fill(1, step.words.new_tensor(ids), -torch.inf)


def no_blank(step: Step, scores: Tensor) -> Tensor:
    return scores if step.words.shape[1] else bar(step, scores, [EOR])


def no_repeat(step: Step, scores: Tensor, n: int) -> Tensor:
    """No run of `n` words may stand twice."""
    return scores.scatter(1, would_repeat(step.words, n), -torch.inf) if 0 < n <= step.words.shape[1] else scores


def would_repeat(words: Tensor, n: int) -> Tensor:
    """For each row of words, those that would complete one of its n-grams again, among `<PAD>`s."""
    grams, latest = words.unfold(1, n, 1), words[:, None, words.shape[1] - n + 1 :]  # (B, G, n) and (B, 1, n - 1)
    return grams[:, :, -1].where((grams[:, :, :-1] == latest).all(2), PAD)
