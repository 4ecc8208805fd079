"""A cluster's name: the things that its keywords speak of, as a heading would put them. The grammar is English."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from reviewlm.text.plurals import forms, plural

FILLERS = ENGLISH_STOP_WORDS | {"just", "really", "does", "did", "like"}
NAME_WORDS = 3  # keywords from which a name is made
# Each of these is a share of a keyword's uses.
PHRASE = 0.15  # in one phrase, such as "sound quality"
NO_NOUN = 0.1  # as only a verb or an adjective is used
ENDING = 0.45  # at the end of a phrase, where an adjective seldom stands. The first keyword need not.
COUNTED = 0.2  # after "a" or "this", or in the plural
_BEFORE_NO_NOUN = set("i we you they it to very so really too pretty is are was be it's i've not more".split())  # noqa: SIM905
_BEFORE_COUNTED = {"a", "an", "this"}
_VERDICTS = {"good", "great", "best", "excellent", "nice", "love", "ok", "bad", "worst", "awful", "terrible", "works"}

Use = list[str]  # a word, with two on either side


def name(texts: Sequence[str], keywords: Sequence[str], vague: bool, spellings: Mapping[str, str]) -> str:
    """Of cleaned `texts`. A `vague` cluster is of odds and ends, which a few rare words would misdescribe."""
    uses = _uses(texts, keywords[:NAME_WORDS])
    if not uses:
        return "Mixed"
    nouns = [noun for word, some in uses.items() if (noun := _noun(word, some, word == keywords[0]))]
    phrase, share = _phrase(first_uses := uses[keywords[0]], keywords)
    if share > PHRASE:  # "Echo" and "dot" are one subject, though not every Echo is a Dot
        found = [phrase if share > 2 * PHRASE else _noun(keywords[0], first_uses, True) or phrase]
    else:
        found = (nouns if len(nouns) > 1 else list(uses)) if vague else nouns[:2]
    *first, last = [" ".join(spellings.get(word, word) for word in one.split()) for one in found or keywords[:2]]
    listed = f"{', '.join(first)} and {last}" if first else last
    listed = listed if found else "saying " + " or ".join(f"“{word}”" for word in [*first, last])
    return f"Mixed: {listed}" if vague else listed[0].upper() + listed[1:]


def _uses(texts: Sequence[str], words: Sequence[str]) -> dict[str, list[Use]]:
    tokens, uses = " . . ".join(["", *texts, ""]).split(), {word: list[Use]() for word in words}
    of_form = {form: word for word in words for form in forms(word)}
    for place, token in enumerate(tokens):
        if token in of_form:
            uses[of_form[token]].append(tokens[place - 2 : place + 3])
    return uses


def _phrase(uses: list[Use], keywords: Collection[str]) -> tuple[str, float]:
    spans = (use[start:end] for use in uses for start, end in ((1, 3), (2, 4), (0, 3), (2, 5)))
    whole = (span for span in spans if {span[0], span[-1]} <= set(keywords) and span[1:-1] in ([], ["to"], ["of"]))
    counts = Counter(" ".join(span) for span in whole if _VERDICTS.isdisjoint(span))
    return next(((phrase, n / len(uses)) for phrase, n in counts.most_common(1) if n > 1), ("", 0))


def _noun(word: str, uses: list[Use], leads: bool) -> str:
    if word in _VERDICTS or sum(use[1] in _BEFORE_NO_NOUN for use in uses) > NO_NOUN * len(uses):
        return ""
    if not leads and sum(use[3] in FILLERS or not use[3].isalpha() for use in uses) < ENDING * len(uses):
        return ""
    plurals = sum(use[2] == plural(word) for use in uses)
    is_counted = plurals and plurals + sum(use[1] in _BEFORE_COUNTED for use in uses) > COUNTED * len(uses)
    return plural(word) if is_counted else word
