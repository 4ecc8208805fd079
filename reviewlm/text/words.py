"""The word-level models' tokens, for text as people type it."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from reviewlm.lstm.vocabulary import Vocabulary
from reviewlm.text.cleaning import tokenise
from reviewlm.text.spelling import spell, usual_spellings

MAX_WORDS = 10_000  # in a prefix or a scored text


@dataclass(frozen=True)
class Words(Vocabulary):
    """A `Vocabulary` that cleans what it reads, and with `spellings` gives capitals and spacing back."""

    splitting: str = "words"  # the setting `tokenizer`
    spellings: Mapping[str, str] | None = None

    def with_spellings(self, originals: Iterable[str]) -> "Words":
        """Those that are usual among these reviews."""
        return replace(self, spellings=usual_spellings(originals, self))

    def spell(self, cleaned: str) -> str:
        return spell(cleaned.split(), self.spellings or {})

    def read(self, typed: str) -> tuple[list[str], list[int]]:
        """As the training reviews were tokenised, but uncut.

        Any of the model's own tokens at the end stay as they are: the tokeniser would drop a second full stop that the
        model wrote, and so give the review another score.
        """
        words = typed.split(maxsplit=MAX_WORDS)
        if self.splitting != "whitespace":
            known = max((n for n, word in enumerate(words, 1) if word != "<UNK>" and word not in self), default=0)
            head = " ".join(words[:known]).replace("<UNK>", "UNK")  # which is no HTML tag
            words = [*itertools.islice(tokenise(head, self.splitting), MAX_WORDS + 1), *words[known:]]
        return words, self.encode(" ".join(words))

    def write(self, typed: str, ids: Sequence[int]) -> str:
        if self.spellings is None or self.splitting == "whitespace":
            return super().write(typed, ids)
        return typed + spell(self.decode(ids).split(), self.spellings, typed)
