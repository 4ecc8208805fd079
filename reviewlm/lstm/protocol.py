"""All that training, decoding and saving ask of a model and of its tokens."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Protocol, Self

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from reviewlm.lstm.recipe import Recipe


class Tokenizer(Protocol):
    """Its first ids are `<PAD>`, `<EOR>` and `<UNK>`. The start token of condition k is `len(tokenizer) + k`."""

    def __len__(self) -> int: ...

    def token(self, token_id: int) -> str: ...

    def encode(self, text: str) -> list[int]:
        """Of a text in the form that the model learns."""

    def read(self, typed: str) -> tuple[list[str], list[int]]:
        """The tokens of a text as somebody typed it, and their ids. There are none if it holds no word."""

    def write(self, typed: str, ids: Sequence[int]) -> str:
        """What was typed, and after it the text of these ids."""

    def cleaned(self, typed: str, ids: Sequence[int]) -> str:
        """The same in the cleaned form, which the judge and the measures read."""


class DecoderState(Protocol):
    """What a model remembers of a batch of reviews that it is writing."""

    def step(self, words: Tensor | None) -> Tensor:
        """Read a word (B,) of each review, or None at their start. Gives the next one's log-probabilities (B, V)."""

    def null_step(self, words: Tensor | None, shortlist: Tensor | None = None) -> Tensor:
        """The same unsteered, perhaps only of some ids (B, K). Only guidance calls it, after each `step`."""

    def merit(self, control: float) -> Tensor:
        """Of each review (B,) if it ends here, to rank drafts by. `control` weighs its fit to the condition."""

    def reorder(self, rows: Tensor) -> None:
        """Go on with these reviews only. One that is named twice is copied."""


class LanguageModel(Protocol):
    """A torch module that gives the next token's distribution, from a condition and the tokens so far."""

    recipe: Recipe
    table: nn.Embedding  # of the tokens that it reads
    outputs: int  # V, the number of tokens that it can predict
    grace: int  # tokens beyond a limit on length, in which it may finish its sentence

    @property
    def device(self) -> torch.device: ...

    @property
    def context(self) -> float:
        """The most tokens that a review may have."""

    @property
    def rules(self) -> Sequence[Callable[..., Tensor]]:
        """The logits processors that hold whenever it writes."""

    def reviews_at_once(self, length: int) -> int:
        """How many reviews of so many tokens to write in one batch."""

    def start(self, conditions: Tensor) -> DecoderState: ...

    def word_scores(self, conditions: Tensor, words: Tensor) -> Tensor:
        """The log-probability of each of the words (B, T), given those before it; zero at `<PAD>`."""

    def loss(self, inputs: PackedSequence, targets: Tensor) -> Tensor:
        """What it is trained to minimise, summed over a batch."""

    def saved(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        """A description that names its `kind`, and the tensors. Its class's `restored` takes both."""

    # These are any torch module's.
    def train(self, mode: bool = True) -> Self: ...
    def eval(self) -> Self: ...
    def parameters(self) -> Iterator[nn.Parameter]: ...
    def state_dict(self) -> dict[str, Any]: ...
    def load_state_dict(self, state_dict: Mapping[str, Any]) -> Any: ...
