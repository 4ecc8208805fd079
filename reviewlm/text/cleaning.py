"""Raw review text to its cleaned form: lower-case tokens with one space between them."""

import html
import itertools
import sys
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

import regex

from reviewlm.errors import InputError

MAX_MARKS = 1_000  # accents on one letter; putting them in order takes the square of their number
_TOO_MANY_MARKS = regex.compile(rf"(?<![\p{{M}}\uff9e\uff9f])[\p{{M}}\uff9e\uff9f]{{{MAX_MARKS + 1}}}")
# A tag starts with a letter and any attribute has a value, so "<3" and "<a week, >2 hours" survive.
_MARKUP = regex.compile(
    r"""
      <[|｜][\w▁-]++[|｜]> | <(?:start|end)_of_\w++> | (?-i:\[(?:CLS|SEP|PAD|UNK|MASK|[BE]OS)\])   # a language model's
    | <(?<name>[a-z]++)> | \[(?<name>[a-z][a-z0-9]*+)(?:=[^\[\]]*+)?\]          # perhaps a word, as in "I <love> it"
    | <!--[^<>]*+> | </?[a-z][a-z0-9:]*+(?:\s++[\w:-]++\s*+=\s*+(?:"[^"<]*+"|'[^'<]*+'|[^\s<>]++))*+\s*+/?>
    | \[/[a-z][a-z0-9]*+\] | \[\*\]                                             # BBCode, as on Steam
    | \[\[(?:ASIN|VIDEOID):\w++(?<label>[^\[\]]*+)\]\]                          # Amazon's links
    | (?<=\])\(https?://[^()\s]*+\)                                             # Markdown's
    | \x1b\[[0-9;]*+m                                                           # a terminal's colour code
    """,
    regex.IGNORECASE | regex.VERBOSE,
)
_CLOSED = regex.compile(r"([<\[])/([a-z][a-z0-9]*+)\s*+[>\]]", regex.IGNORECASE)
# Those that are tags even if they are never closed.
_TAGS = {
    "<": "a b i u s p br hr em ul ol li dl dt dd tr td th tt div img pre sub sup wbr unk eor pad bos eos sos span font "
    "html head body meta table tbody thead center strong strike blockquote",
    "[": "br hr url",
}
_OPEN_TAGS = {(bracket, name) for bracket, names in _TAGS.items() for name in names.split()}
_ITEM = regex.compile(r"(?<![^\s(])(\d\d?)\.(?=\s*+[\p{L}\"'(]|\s++\S)")
_BEFORE_A_LIST = regex.compile(r"(?r)(?:^|[\n\r:.!?;(-]|\s\s)\s*\Z")
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
CHARACTER = regex.compile(rf"{_UNSPACED}\p{{M}}*+")
_SPELLING = str.maketrans(
    dict.fromkeys("‘’‚‛ʼ´`′\x91\x92", "'") | dict.fromkeys("™®©\u00ad\ufe0f", "") | {"\x85": "..."}
)
_SPELT = regex.compile(f"[{''.join(map(chr, _SPELLING))}]")
_TOKEN = regex.compile(
    r"""
      (?:mrs?|ms|dr|prof|jr|sr|st|vs|approx)\.      # abbreviations, whose stop ends no sentence
    | (?:[a-z]\.){2,}+(?![\p{L}\p{N}])              # u.s., e.g.
    | (?:https?://|www\.)[^\s<>"()\[\]]*[\p{L}\p{N}/]                           # a link
    | [a-z0-9][\w+-]{0,63}+(?:\.[\w+-]++){0,4}+@[\w-]++(?:\.[a-z]{2,}+)++       # an address
    | [\p{L}\p{N}]                                  # a word in any script, which may hold
      (?: [\p{L}\p{M}\p{N}\u200c]                   #   letters, accents and digits,
        | ['-](?=[\p{L}\p{N}])                      #   don't, well-made,
        | (?<=\d)[.,:/](?=\d)                       #   3.5, 1,000, 8/10,
        | \.(?:co\.(?:uk|jp|nz|za)|com\.au)\b       #   example.co.uk,
        | \.(?=(?:com|org)\b)                       #   example.com
      )*+
    | (?<ellipsis>\.{2,}+)
    | (?<stop>\p{Sentence_Terminal})\p{Sentence_Terminal}*+     # "?!!" is one stop
    | [,;:%&/+\p{Currency_Symbol}]
    | (?<emoji>(?=\p{Extended_Pictographic})\X)
    """,
    regex.VERBOSE,
)
MEASURE = (
    r"(?:\d[ -]?(?:in|mi|m|g|l|gen|pt|pk|ct)|(?<!\p{L})(?:ft|oz|fl|lbs?|sq|cu|yds?|qts?|gal|tsp|tbsp|[mck]m|[mk]g|ml"
    r"|hrs?|mins?|secs?|wks?|mos?|yrs?|pcs?|pkg|doz|deg))"
)
# These end a sentence as often as not, so what follows decides.
_INNER_STOP = regex.compile(
    rf"""\.(?:
      (?=\)?[,;:/-]|\)?\ ?[\p{{Ll}}&]|\ \(\p{{Ll}}|\ \p{{Lu}}{{2,4}}\ \p{{Ll}})
      (?<=(?i:{MEASURE}|\b(?:etc|esp|incl|excl|dept|inc|ltd|corp|misc|avg|qty|ea|eg|ie|ave|blvd))\.)
    | (?=\ ?[\#$]?\d++(?!\ stars?\b))
      (?<=(?i:\b(?:ft|lbs?|hrs?|nos?|nr|vol|pp?|pg|ch|fig|ep|pt|op|ver|v|gen|rs|min|max|sz|est|ca
                  |jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec))\.)
    )""",
    regex.VERBOSE,
)
STOP = regex.compile(r"\p{Sentence_Terminal}")
_CONTENT = regex.compile(r"[\p{L}\p{N}\p{Extended_Pictographic}]")
_WORDS = regex.compile(r"(?:\p{Currency_Symbol} ?|[^ ])++")  # a sign is read with the price after it

# Some tokens, after how many of them each sentence ends, and whether the next has started.
Tokens = tuple[tuple[str, ...], tuple[int, ...], bool]


def clean(text: str, *, tokenizer: str = "words", sentences: int = 0, max_words: int | None = None) -> str:
    """The cleaned form of the first `sentences` sentences (0 keeps all), or "" if there is no word.

    Past `max_words` tokens the text is cut back to its last whole sentence, or cut short if it has none.
    """
    kept, ends, started, limit = list[str](), list[int](), False, sys.maxsize if max_words is None else max_words
    words, read = (text.split(), _as_it_is) if tokenizer == "whitespace" else (_words(text, tokenizer), _known_tokens)
    for word in words:
        tokens, stops, started = read(word, started) if len(word) < 40 else read.__wrapped__(word, started)
        kept += tokens
        if stops:
            ends += [len(kept) - len(tokens) + stop for stop in stops]
            if 0 < sentences <= len(ends):
                break
        if len(kept) > limit:
            break
    if 0 < sentences <= len(ends):
        del kept[ends[sentences - 1] :]
    if len(kept) > limit:
        del kept[max((end for end in ends if end <= limit), default=max_words) :]
    return " ".join(kept)


def tokenise(text: str, tokenizer: str = "words") -> Iterator[str]:
    """Words, emoji and the punctuation that carries meaning. Quote marks, brackets and dashes are left out."""
    return (token for token, _ in located_tokens(" ".join(_words(text, tokenizer))))


def _words(text: str, tokenizer: str) -> list[str]:
    """No token holds a space, so what stands between two can be read by itself, and looked up the next time."""
    text = lowered(without_markup(text))
    text = CHARACTER.sub(r" \g<0> ", text) if tokenizer == "characters" else text
    return text.split(" ") if text.isascii() and "$ " not in text else _WORDS.findall(text)


@lru_cache(2**17)
def _known_tokens(word: str, started: bool) -> Tokens:
    tokens = tuple(token for token, _ in located_tokens(word, started))
    stops = tuple(place for place, token in enumerate(tokens, 1) if STOP.fullmatch(token))
    return tokens, stops, len(tokens) not in stops if tokens else started


@lru_cache(2**17)
def _as_it_is(token: str, started: bool) -> Tokens:
    return (token,), (1,) * bool(STOP.fullmatch(token)), started


def lowered(text: str) -> str:
    """In lower case, and with a space for each stop that ends no sentence, as in "3 ft. long" and "No. 5"."""
    return _INNER_STOP.sub(" ", text).lower()


def without_markup(text: str) -> str:
    """What a reader would see, with one form for each character."""
    if not (text := html.unescape(text)).isascii() and _TOO_MANY_MARKS.search(text.translate(_SPELLING)):
        raise InputError(f"The text {text[:20]!a}... has more than {MAX_MARKS:,} accents in a row. Leave it out.")
    if "<" in text or "[" in text or "](" in text or "\x1b" in text:  # one of which stands in all `_MARKUP`
        text = _without_tags(text)
    if "`" in text or not text.isascii():
        text = unicodedata.normalize("NFKC", _SPELT.sub(lambda sign: sign[0].translate(_SPELLING), text))
    return _with_bracketed_items(text) if "1." in text else text


def _without_tags(text: str) -> str:
    tags = {(bracket, name.lower()) for bracket, name in _CLOSED.findall(text)}

    def seen(markup: regex.Match) -> str:
        tag = markup[0][0], (markup["name"] or "").lower()
        return markup[0] if tag[1] and tag not in tags and tag not in _OPEN_TAGS else markup["label"] or " "

    return _MARKUP.sub(seen, text)


def lacks_spaces(cleaned: str) -> bool:
    """Whether most of it is in long runs of a script that puts no space between its words."""
    return sum(map(len, regex.findall(_UNSPACED + "{5,}", cleaned))) > len(cleaned) / 3


def _with_bracketed_items(text: str) -> str:
    """Turn the 1. 2. 3. of a list into 1) 2) 3), so that they end no sentence."""
    runs: list[list[int]] = [[]]
    for item in _ITEM.finditer(text):
        if item[1] == "1" and _BEFORE_A_LIST.search(text[max(0, item.start() - 9) : item.start()]):
            runs.append([item.end()])
        elif runs[-1] and int(item[1]) == len(runs[-1]) + 1:
            runs[-1].append(item.end())
    ends = [end for run in runs if len(run) > 1 for end in run]
    return ")".join(text[start : end - 1] for start, end in itertools.pairwise([0, *ends, len(text) + 1]))


def located_tokens(text: str, sentence_started: bool = False) -> Iterator[tuple[str, int]]:
    """Each token of a lower-case text without markup, and where it ends."""
    for match in _TOKEN.finditer(text):
        token = match["stop"] or ("..." if match["ellipsis"] else match[0])
        # Punctuation cannot open a sentence, so ". . ." counts as one stop. A price can.
        if sentence_started or _CONTENT.match(token) or _opens_price(match):
            yield token, match.end()
            sentence_started = not match["stop"]


def _opens_price(match: regex.Match) -> bool:
    following = match.string[match.end() : match.end() + 2].lstrip()
    return unicodedata.category(match[0][0]) == "Sc" and following[:1].isdigit()
