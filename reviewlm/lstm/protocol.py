"""All that decoding, guidance and scoring ask of a model."""

from typing import Protocol, Self

import torch
from torch import Tensor


class DecoderState(Protocol):
    """What a model remembers of a batch of reviews that it is writing."""

    def step(self, words: Tensor | None) -> Tensor:
        """Read a word (B,) of each review, or None at their start. Gives the next one's log-probabilities (B, V)."""

    def null_step(self, words: Tensor | None) -> Tensor:
        """The same for the model unsteered. Guidance calls it after each `step`; other decoders never do."""

    def reorder(self, rows: Tensor) -> None:
        """Go on with these reviews only. One that is named twice is copied."""


class LanguageModel(Protocol):
    """A distribution over the next token, given a condition and the tokens so far. A condition is a cluster's id."""

    @property
    def device(self) -> torch.device: ...

    @property
    def outputs(self) -> int:
        """V, the number of tokens that it can predict."""

    @property
    def context(self) -> float:
        """The most tokens that a review may have."""

    def reviews_at_once(self, length: int) -> int:
        """How many reviews of so many tokens to write in one batch."""

    def start(self, conditions: Tensor) -> DecoderState: ...

    def word_scores(self, conditions: Tensor, words: Tensor) -> Tensor:
        """The log-probability of each of the words (B, T), given those before it; zero at `<PAD>`."""

    def eval(self) -> Self: ...
