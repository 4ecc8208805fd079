"""The words that a model knows, and their ids."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

SPECIAL_TOKENS = ("<PAD>", "<EOR>", "<UNK>")
PAD, EOR, UNK = range(len(SPECIAL_TOKENS))


class Encoder(Protocol):
    """What training asks of a model's tokens, be they words or subwords."""

    def __len__(self) -> int: ...

    def start(self, cluster: int) -> int: ...

    def encode(self, text: str) -> list[int]: ...


@dataclass(frozen=True)
class Vocabulary:
    """Ids run: the special tokens, the words from the most frequent down, then one start token per cluster.

    Start tokens are read but never predicted, so `len(vocabulary)` leaves them out.
    """

    words: tuple[str, ...]

    @classmethod
    def build(cls, texts: Iterable[str], size: int) -> "Vocabulary":
        """The `size` most frequent words of cleaned `texts`. Ties go to the word that was seen first."""
        counts = Counter(word for text in texts for word in text.split() if word not in SPECIAL_TOKENS)
        return cls(tuple(word for word, _ in counts.most_common(size)))

    def __len__(self) -> int:
        return len(SPECIAL_TOKENS) + len(self.words)

    def __contains__(self, word: str) -> bool:
        return word in self._ids

    def start(self, cluster: int) -> int:
        """The id of `<SOR cluster>`."""
        return len(self) + cluster

    def encode(self, text: str) -> list[int]:
        return [self._ids.get(word, UNK) for word in text.split()]

    def token(self, token_id: int) -> str:
        return self._tokens[token_id] if token_id < len(self) else f"<SOR {token_id - len(self)}>"

    def decode(self, ids: Iterable[int]) -> str:
        return " ".join(self.token(i) for i in ids if i not in (PAD, EOR))

    def unknown_rate(self, texts: Iterable[str]) -> float:
        """The share of the words in `texts` that become `<UNK>`."""
        counts = Counter(i for text in texts for i in self.encode(text))
        return counts[UNK] / counts.total()

    @cached_property
    def _tokens(self) -> tuple[str, ...]:
        return SPECIAL_TOKENS + self.words

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {word: i for i, word in enumerate(self.words, len(SPECIAL_TOKENS))}
