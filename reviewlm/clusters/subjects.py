"""A cluster's name: the things that its keywords speak of, as a heading would put them. The grammar is English."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from reviewlm.clusters.topics import LEAST, Topic
from reviewlm.text.plurals import forms, plural

FILLERS = ENGLISH_STOP_WORDS | {"just", "really", "does", "did", "like"}
NAME_WORDS = 3  # keywords from which a name is made
COVERS, RARE = 0.5, 0.2  # the share of a cluster from which its own words name it, and below which it is mixed
HINTS = 0.2  # the share from which a topic names a mixed one
ADDS = 0.2  # a second subject brings this many more reviews for each of the first's
# Each of these is a share of a keyword's uses.
PHRASE = 0.15  # in one phrase, which then stands for a word that is no noun; twice that, and it stands for any
NO_NOUN = 0.1  # as only a verb or an adjective is used
ENDING = 0.45  # at the end of a phrase, where an adjective seldom stands. The first keyword need not.
COUNTED = 0.2  # after "a" or "this", or in the plural
_BEFORE_NO_NOUN = set("i we you they it to very so really too pretty is are was be it's i've not more".split())  # noqa: SIM905
_BEFORE_COUNTED = {"a", "an", "this"}
_VERDICTS = {"good", "great", "best", "excellent", "nice", "love", "ok", "bad", "worst", "awful", "terrible", "works"}
_VERDICTS |= {"loves", "loved", "product", "item"}  # which say nothing of the subject either

Use = list[str]  # a word, with two on either side


def name(texts: Sequence[str], keywords: Sequence[str], vague: bool, spellings: Mapping[str, str], topic: Topic) -> str:
    """Of cleaned `texts`: their subjects if those cover enough, and else their broad `topic`.

    The keywords of a `vague` cluster are rare in it, and by themselves would misdescribe it.
    """
    found, covered = _subjects(texts, keywords)
    if covered < COVERS and topic.share >= max(HINTS, covered + topic.margin):
        found, vague = list(topic.names), topic.share < LEAST
    elif vague := vague or 0 < covered < RARE:
        found = found if len(found) == 1 and " " in found[0] else list(keywords[:NAME_WORDS])
    *first, last = [" ".join(spellings.get(word, word) for word in one.split()) for one in found or keywords[:2]] or [
        ""
    ]
    listed = f"{', '.join(first)} and {last}" if first else last
    listed = listed if found or not last else "saying " + " or ".join(f"‘{word}’" for word in [*first, last])
    return f"Mixed: {listed}".strip(": ") if vague else listed[0].upper() + listed[1:]


def _subjects(texts: Sequence[str], keywords: Sequence[str]) -> tuple[list[str], float]:
    """A set phrase or up to two nouns, and the share of the texts that hold one of their keywords."""
    uses, words = _uses(texts, keywords[:NAME_WORDS]), [set(text.split()) for text in texts]
    held: dict[str, set[int]] = {}  # by noun, the texts that have it
    for word, some in uses.items():
        noun, own = _noun(word, some, leads := word == keywords[0]), forms(word)
        holders = {place for place, text in enumerate(words) if not own.isdisjoint(text)}
        phrase, share = _phrase(some, keywords) if leads else ("", 0)
        if share > (2 * PHRASE if noun else PHRASE):
            return [phrase], len(holders) / len(texts)
        if noun:
            held[noun] = holders
    if not held:
        return [], 0
    first = next(iter(held))
    second = max(held, key=lambda noun: len(held[noun] - held[first]))
    found = [first, second] if len(held[second] - held[first]) > ADDS * len(held[first]) else [first]
    return found, len(set[int]().union(*map(held.__getitem__, found))) / max(1, len(texts))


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
