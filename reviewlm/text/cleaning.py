"""Raw review text to its cleaned form: lower-case tokens with one space between them."""

import html
import unicodedata
from collections.abc import Iterator

import regex

# A tag starts with a letter and any attribute has a value, so "<3" and "<a week, >2 hours" survive.
_MARKUP = regex.compile(
    r"""<!--[^<>]*+>|</?[a-z][a-z0-9:]*+(?:\s++[\w:-]++\s*+=\s*+(?:"[^"<]*+"|'[^'<]*+'|[^\s<>]++))*+\s*+/?>"""
    r"|\x1b\[[0-9;]*+m",  # a terminal's colour code
    regex.IGNORECASE,
)
_SPELLING = str.maketrans(
    dict.fromkeys("‘’‚‛ʼ´`′\x91\x92", "'") | dict.fromkeys("™®©\u00ad\ufe0f", "") | {"\x85": "..."}
)
_TOKEN = regex.compile(
    r"""
      (?:mrs?|ms|dr|prof|jr|sr|st|vs|approx)\.      # abbreviations, whose stop ends no sentence
    | (?:[a-z]\.){2,}+(?![\p{L}\p{N}])              # u.s., e.g.
    | [\p{L}\p{N}]                                  # a word in any script, which may hold
      (?: [\p{L}\p{M}\p{N}\u200c]                   #   letters, accents and digits,
        | ['-](?=[\p{L}\p{N}])                      #   don't, well-made,
        | (?<=\d)[.,:/](?=\d)                       #   3.5, 1,000, 8/10,
        | \.(?=(?:com|org)\b)                       #   example.com
      )*+
    | (?<ellipsis>\.{2,}+)
    | (?<stop>\p{Sentence_Terminal})\p{Sentence_Terminal}*+     # "?!!" is one stop
    | [,;:%&/+\p{Currency_Symbol}]
    | (?<emoji>(?=\p{Extended_Pictographic})\X)
    """,
    regex.VERBOSE,
)
STOP = regex.compile(r"\p{Sentence_Terminal}")
_CONTENT = regex.compile(r"[\p{L}\p{N}\p{Extended_Pictographic}]")


def clean(text: str, *, tokenizer: str = "words", sentences: int = 0, max_words: int | None = None) -> str:
    """The cleaned form of the first `sentences` sentences (0 keeps all), or "" if there is no word.

    Past `max_words` tokens the text is cut back to its last whole sentence, or cut short if it has none.
    """
    tokens = tokenise(text) if tokenizer == "words" else text.split()
    kept: list[str] = []
    sentence_ends: list[int] = []
    for token in tokens:
        if len(kept) == max_words:
            kept = kept[: sentence_ends[-1]] if sentence_ends else kept
            break
        kept.append(token)
        if STOP.fullmatch(token):
            sentence_ends.append(len(kept))
            if len(sentence_ends) == sentences:
                break
    return " ".join(kept)


def tokenise(text: str) -> Iterator[str]:
    """Words, emoji and the punctuation that carries meaning. Quote marks, brackets and dashes are left out."""
    return (token for token, _ in located_tokens(without_markup(text).lower()))


def without_markup(text: str) -> str:
    """What a reader would see, with one form for each character."""
    return unicodedata.normalize("NFKC", _MARKUP.sub(" ", html.unescape(text)).translate(_SPELLING))


def located_tokens(text: str) -> Iterator[tuple[str, int]]:
    """Each token of a lower-case text without markup, and where it ends."""
    sentence_started = False
    for match in _TOKEN.finditer(text):
        token = match["stop"] or ("..." if match["ellipsis"] else match[0])
        # Punctuation cannot open a sentence, so ". . ." counts as one stop. A price can.
        if sentence_started or _CONTENT.match(token) or _opens_price(match):
            yield token, match.end()
            sentence_started = not match["stop"]


def _opens_price(match: regex.Match) -> bool:
    following = match.string[match.end() : match.end() + 2].lstrip()
    return unicodedata.category(match[0][0]) == "Sc" and following[:1].isdigit()
