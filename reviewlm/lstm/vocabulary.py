"""The words that a model knows, and their ids."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

SPECIAL_TOKENS = ("<PAD>", "<EOR>", "<UNK>")
PAD, EOR, UNK = range(len(SPECIAL_TOKENS))


@dataclass(frozen=True)
class Vocabulary:
    """The `Tokenizer` for cleaned text. Ids run: the special tokens, then the words from the most frequent down."""

    words: tuple[str, ...]

    @classmethod
    def build(cls, texts: Iterable[str], size: int) -> Self:
        """The `size` most frequent words of `texts`. Ties go to the word that was seen first."""
        counts = Counter(word for text in texts for word in text.split() if word not in SPECIAL_TOKENS)
        return cls(tuple(word for word, _ in counts.most_common(size)))

    def __len__(self) -> int:
        return len(self._tokens)

    def __contains__(self, word: object) -> bool:
        return word in self._ids

    def token(self, token_id: int) -> str:
        return self._tokens[token_id] if token_id < len(self) else f"<SOR {token_id - len(self)}>"

    def encode(self, text: str) -> list[int]:
        return [self._ids.get(word, UNK) for word in text.split()]

    def decode(self, ids: Iterable[int]) -> str:
        return " ".join(self.token(i) for i in ids if i not in (PAD, EOR))

    def read(self, typed: str) -> tuple[list[str], list[int]]:
        return typed.split(), self.encode(typed)

    def write(self, typed: str, ids: Sequence[int]) -> str:
        new = self.decode(ids)
        return typed + " " * bool(new and typed[-1:].strip()) + new

    def cleaned(self, typed: str, ids: Sequence[int]) -> str:
        return " ".join([*(self.read(typed)[0] if typed else ()), *self.decode(ids).split()])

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


def rare_words(training: Iterable[str]) -> frozenset[str]:
    """The words that only one review holds, however often it was posted: a typo, say, or a surname."""
    holders = Counter(word for text in set(training) for word in set(text.split()))
    return frozenset(word for word, n in holders.items() if n == 1)
