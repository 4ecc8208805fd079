"""Between text and a model's ids: what `Generator` asks for, and the word-level models' answer."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from reviewlm.text.cleaning import tokenise
from reviewlm.text.spelling import spell
from reviewlm.text.vocabulary import Vocabulary

MAX_WORDS = 10_000  # in a prefix or a scored text


class Tokenizer(Protocol):
    """Each keeps its first ids for `SPECIAL_TOKENS`, so that the decoders need not be told."""

    def read(self, text: str) -> tuple[list[str], list[int]]:
        """The tokens of a text as somebody typed it, and their ids. None if it holds no word."""

    def write(self, typed: str, ids: Sequence[int]) -> str:
        """What was typed, and after it the text of these ids."""

    def cleaned(self, typed: str, ids: Sequence[int]) -> str:
        """The same in the cleaned form, which the judge and the measures read."""


@dataclass(frozen=True)
class Words:
    vocabulary: Vocabulary
    splitting: str  # the setting `tokenizer`
    spellings: Mapping[str, str] | None  # None writes words in their cleaned form

    def read(self, text: str) -> tuple[list[str], list[int]]:
        words = self._split(text)
        return words, self.vocabulary.encode(" ".join(words))

    def write(self, typed: str, ids: Sequence[int]) -> str:
        words = self.vocabulary.decode(ids).split()
        if self.spellings is not None and self.splitting != "whitespace":
            return typed + spell(words, self.spellings, typed)
        return typed + " " * bool(words and typed[-1:].strip()) + " ".join(words)

    def cleaned(self, typed: str, ids: Sequence[int]) -> str:
        return " ".join([*self._split(typed), *self.vocabulary.decode(ids).split()])

    def _split(self, text: str) -> list[str]:
        """As the training reviews were tokenised, but uncut.

        Any of the model's own tokens at the end stay as they are: the tokeniser would drop a second full stop that the
        model wrote, and so give the review another score.
        """
        words = text.split(maxsplit=MAX_WORDS)
        if self.splitting == "whitespace":
            return words
        typed = max(
            (n for n, word in enumerate(words, 1) if word != "<UNK>" and word not in self.vocabulary), default=0
        )
        head = " ".join(words[:typed]).replace("<UNK>", "UNK")  # which is no HTML tag
        return [*itertools.islice(tokenise(head, self.splitting), MAX_WORDS + 1), *words[typed:]]
