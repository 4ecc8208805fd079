"""A review as its author wrote it, cut where its cleaned form was cut."""

import itertools
from collections.abc import Mapping

import regex

from reviewlm.text.cleaning import CHARACTER, clean, located_tokens, lowered, without_markup
from reviewlm.text.spelling import spell

SENTENCE_END = regex.compile(r"""\p{Sentence_Terminal}["”»')]*$""")
_CLOSING = regex.compile(r"""["”»)\]]*""")
_TOKENISED = regex.compile(r" [.,!?](?: |$)")
_WINDOWS_1252 = str.maketrans("\x93\x94\x96\x97", "“”–—")


def running_text(text: str) -> str:
    """On one line, without markup."""
    text = without_markup(text)
    return " ".join((text if text.isascii() else text.translate(_WINDOWS_1252)).split())


def closed(text: str) -> str:
    """With a stop at its end."""
    return text if SENTENCE_END.search(text) else text.rstrip(",;:") + "."


def as_written(original: str, cleaned: str, spellings: Mapping[str, str]) -> str:
    """The part of `original` that `cleaned` stands for, with its capitals, quote marks and brackets.

    An original that came in lower case with spaces before its stops is not as it was written, and is spelt back.
    """
    text = running_text(original)
    if CHARACTER.search(cleaned) and all(len(CHARACTER.findall(token)) < 2 for token in cleaned.split()):
        return spell(cleaned.split(), spellings)  # its tokens are characters, and not those that are located below
    if text == text.lower() and _TOKENISED.search(text):
        return spell(clean(cleaned).split(), spellings) or text
    lower = lowered(text.replace("İ", "I"))  # the one letter that would become two, and shift the places
    kept = list(itertools.islice(located_tokens(lower), len(clean(cleaned).split())))
    return text[: _CLOSING.match(text, kept[-1][1]).end()] if kept else text
