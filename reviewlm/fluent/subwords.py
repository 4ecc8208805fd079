"""The tokens of a pretrained language model, numbered as the words of a `Vocabulary` are."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import regex

from reviewlm.lstm.vocabulary import EOR, PAD, SPECIAL_TOKENS, UNK
from reviewlm.networks.tokenizer import Tokenizer
from reviewlm.text.cleaning import MEASURE, STOP, clean
from reviewlm.text.original import SENTENCE_END, running_text

_OPENS = regex.compile(r" ?[\p{L}\p{N}¡¿\ufffd]")  # the last is part of a character that is split in bytes
_INITIAL = regex.compile(rf"""(?:(?:^|[\s.(]|\s["“'])(?:[A-Za-z]|Mrs?|Ms|Dr|Prof|St|vs)|{MEASURE})\.$""")
_UNCLOSED = regex.compile(r"""\s["“][^\s"”][^"”]{0,150}$|\([^)]{0,150}$""")  # any longer, it will hardly be closed


class Subwords:
    """A `Tokenizer` for text as people write it.

    Ids run: the special tokens; those that several training reviews hold, which are `common`, from the most frequent
    down; the library's others; then the start tokens. Line breaks and the library's own special tokens have none.
    """

    def __init__(self, library: Tokenizer, common: Sequence[int], cleaning: Mapping[str, Any]) -> None:
        self.library, self.common, self.cleaning = library, list(common), cleaning
        pieces = library.decode_each([[token] for token in range(len(library))])
        breaks = {token for token, piece in enumerate(pieces) if "\n" in piece or "\r" in piece}
        others = set(range(len(pieces))) - breaks - {*library.special, *common}
        theirs, specials = [*common, *sorted(others)], len(SPECIAL_TOKENS)
        self.known = specials + len(common)
        self.order = np.array([0] * specials + theirs)  # the library's id for each of ours
        self.ours = np.full(len(pieces), UNK)  # and the reverse
        self.ours[theirs] = range(specials, len(self.order))
        self.breaks = np.array(sorted(breaks | {*library.end}))  # in the library's ids
        self.pieces = [*SPECIAL_TOKENS, *(pieces[token] for token in theirs)]
        self.opens = np.array([bool(_OPENS.match(piece)) for piece in self.pieces])
        self.closes = np.array([bool(SENTENCE_END.search(piece)) and ".." not in piece for piece in self.pieces])

    @classmethod
    def build(cls, library: Tokenizer, texts: Iterable[str], cleaning: Mapping[str, Any]) -> "Subwords":
        """From distinct training reviews."""
        holders = Counter(token for text in texts for token in dict.fromkeys(library.encode(" " + text)))
        common = [token for token, n in holders.most_common() if n > 1 and token not in library.special]
        return cls(library, common, cleaning)

    def __len__(self) -> int:
        return len(self.order)

    def token(self, token_id: int) -> str:
        return self.pieces[token_id]

    def encode(self, text: str) -> list[int]:
        """After a space, as a review stands in a prompt."""
        return self.ours[self.library.encode(" " + text)].tolist()

    def read(self, typed: str) -> tuple[list[str], list[int]]:
        ids = self.encode(running_text(typed)) if clean(typed, max_words=1) else []
        return [self.pieces[token] for token in ids], ids

    def write(self, typed: str, ids: Sequence[int]) -> str:
        # Some libraries drop the space before a text's first token, so the new ones follow another.
        lead, new = self.library.encode("a"), [self.order[token] for token in ids if token not in (PAD, EOR)]
        text = self.library.decode([*lead, *new]).lstrip()[1:]
        text = regex.sub(r"\s+", " ", text.replace("\ufffd", ""))  # which stands for half a character
        if typed[-1:].isspace():  # the model read it without its last space, and may go on with a comma
            return typed + text[1:] if text.startswith(" ") else typed.rstrip() + text
        return typed + text if typed else text.lstrip()

    def sentences(self, ids: Sequence[int]) -> int:
        """How many a text has that ends in a stop; 0 if that is an abbreviation's, or stands in a quote or brackets."""
        text = "".join(self.pieces[token] for token in ids)
        if _INITIAL.search(text) or _UNCLOSED.search(text):
            return 0
        return max(1, sum(bool(STOP.fullmatch(token)) for token in clean(text).split()))

    def rare_among(self, theirs: np.ndarray) -> tuple[int, ...]:
        """Of the library's ids in a prompt, those that only one training review holds. They might be copied."""
        ids = np.unique(self.ours[theirs])
        return tuple(ids[(ids >= self.known) & ~self.closes[ids]].tolist())

    def cleaned(self, typed: str, ids: Sequence[int]) -> str:
        return clean(self.write(typed, ids), **self.cleaning)
