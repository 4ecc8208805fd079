"""Cleaned text back to the way people write: capitals, and no space before a stop."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence

import regex

from reviewlm.text.cleaning import CHARACTER, STOP, tokenise

READ = 1_000  # characters of each review that `usual_spellings` looks at
# A word after a comma or a lower-case word: neither the start of a sentence nor part of a title or of shouting.
_MID_SENTENCE = regex.compile(
    r"(?<=(?:\b\p{Ll}+|,) (?:\p{Lu}\p{Ll}+ )?)\p{L}[\p{L}\p{M}\p{N}]*+(?:['-][\p{L}\p{N}]++)*+"
)
_ENGLISH_I = {"i": "I", "i'm": "I'm", "i've": "I've", "i'd": "I'd", "i'll": "I'll"}


def usual_spellings(raw_texts: Iterable[str], vocabulary: Container[str]) -> dict[str, str]:
    """The words that reviewers mostly write with capitals in mid-sentence, such as DVD, Amazon and German nouns."""
    forms: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for text in raw_texts:
        for form in _MID_SENTENCE.findall(text[:READ].replace("’", "'")):
            if form.lower() in vocabulary:
                forms[form.lower()][form] += 1
    usual = {word: form for word, form in _ENGLISH_I.items() if "the" in vocabulary}
    for word, counts in sorted(forms.items()):
        plain = counts.pop(word, 0)
        if counts.total() > 1 + 1.5 * plain:
            usual.setdefault(word, counts.most_common(1)[0][0])
    return usual


def spell(words: Sequence[str], spellings: Mapping[str, str], typed: str = "") -> str:
    """`words` as running text, to stand directly after `typed`.

    Punctuation that would open a sentence is left out, as the tokeniser leaves it out.
    """
    before = list(tokenise(typed))
    text, last = "", before[-1] if before else ""
    for word in words:
        form, opens = spellings.get(word, word), not last or STOP.fullmatch(last)
        if opens and regex.fullmatch(r"\p{P}+", word):
            continue
        if opens and form.islower():
            form = form[0].upper() + form[1:]
        text += form if _joined(last, word) else f" {form}"
        last = word
    if not typed and not text:
        return "".join(words)
    return text.lstrip() if typed[-1:].isspace() else text


def _joined(last: str, word: str) -> bool:
    if not last or word in (",", ";", ":", "%", "...") or STOP.fullmatch(word):
        return True
    if CHARACTER.fullmatch(last) or CHARACTER.fullmatch(word):
        return True
    if "/" in (last, word):
        return not (last + word).strip("/").isdigit()
    return unicodedata.category(last[0]) == "Sc" and word[0].isdigit()
