"""Where a text seems to hold a personal detail. Each kind is found by a library or a model that is made for it."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import phonenumbers
from linkify_it import LinkifyIt
from linkify_it.tlds import TLDS

from reviewlm import pretrained

NAME, ADDRESS, EMAIL, LINK, NUMBER = "name", "address", "e-mail", "link", "number"
SURE = 0.6  # of a named entity
# What the libraries leave: an address that touches other signs or is spelt out against robots, a handle, and an
# order's or a card's number.
_MAILBOX, _AT, _DOT = r"(?<![\w.+-])\w[\w.'+-]{0,63}+ ?", r"[\[({<]at[\])}>]", r"[\[({<]dot[\])}>]"
_PROVIDERS = "gmail|googlemail|yahoo|hotmail|outlook|icloud|aol|proton|protonmail|gmx"
_LOOSE_ADDRESS = re.compile(
    rf"(?i){_MAILBOX}(?:(?:{_AT}|@| ?\bat ) ?[\w-]++(?: ?(?:{_DOT}|\bdot (?=(?:com?|net|org|edu|uk)\b)) ?\w++)+"
    rf"|{_AT} ?[\w.-]+\w|@ ?[\w-]++(?:\.[a-z]{{2,}}+)+|(?:\bat |@ ?)(?:{_PROVIDERS})(?:[.,] ?com?\b|(?:\.[a-z]+)+))"
    r"|(?<!\w)@[^\W\d]\w\w+|(?<![\w.+-])\w[\w.+-]{2,63}+@[a-z]{3,}"
)
_LONG_NUMBER = re.compile(r"\+?\(?\d(?:(?:[ ()./\u2010-\u2015-]{0,4}\d){8,}|(?:[ ()./\u2010-\u2015-]{0,2}\d){6,})")
_DAY = r"(?:\d\d?(?:\.\d\d?\.|/\d\d?/|-\d\d?-)\d{4}|\d{4}-\d\d-\d\d)"
_DATES = re.compile(rf"\(?(?:(?:(?:19|20)\d\d[ ./-]{{0,3}}){{2}}|{_DAY}(?: ?[–-] ?{_DAY})?)(?:[ .(]+\d\d?)?")
# Around the places that the model finds: a house's number before or after its street, and a postcode.
_HOUSE = re.compile(r"(?i)(?:\b(?:flat|apt\.?|unit|suite) \w+,? )?(?<![\w.,$])\d{1,5}[a-z]?,? (?:[nsew]{1,2}\.? )?$")
_NUMBERED = re.compile(
    r"(?i)\b(?:\w{0,40}(?:stra(?:ss|ß)e|str\.|weg|platz|gasse|allee|straat|laan|gatan|vej)"
    r"|(?:calle|avenida|rua|ul\.|ulica) (?:[^\W\d]+,? ){0,3}?[^\W\d]+),? \d{1,4}[a-z]?\b"
)
_POSTCODE = re.compile(
    r"(?i)(?:,? (?:[a-z]{1,2}\d[a-z\d]? ?\d[a-z][a-z\d]|\d{4,6}(?:-\d{4})?|(?:flat|apt\.?|unit) \d+)\b)*"
)


class Detail(NamedTuple):
    start: int
    end: int
    kind: str


def contacts(text: str) -> Iterator[Detail]:
    """E-mail and web addresses, and phone and other long numbers."""
    for link in _links().match(text) or ():
        yield Detail(link.index, link.last_index, EMAIL if link.schema == "mailto:" else LINK)
    yield from (Detail(*found.span(), EMAIL) for found in _LOOSE_ADDRESS.finditer(text))
    phones = phonenumbers.PhoneNumberMatcher(text, "US", phonenumbers.Leniency.POSSIBLE)
    spans = [(phone.start, phone.end) for phone in phones] + [found.span() for found in _LONG_NUMBER.finditer(text)]
    yield from (Detail(start, end, NUMBER) for start, end in spans if not _DATES.fullmatch(text[start:end]))


def entities(texts: Sequence[str], model: str, device: str) -> list[list[Detail]]:
    """For each text: names, and street addresses, which run from a house's number over the places after it."""
    known = _found(model)
    if len(known) > 100_000:
        known.clear()
    if new := sorted(set(texts) - known.keys(), key=lambda text: (len(text), text)):
        found = pretrained.name_finder(model, device)(new)
        known.update({text: _named(text, some) for text, some in zip(new, found, strict=True)})
    return [known[text] for text in texts]


def _named(text: str, found: list[dict[str, Any]]) -> list[Detail]:
    def past_postcode(end: int) -> int:
        return code.end() if (code := _POSTCODE.match(text, end)) else end

    names = [one for one in found if one["entity_group"] in ("PER", "PERSON") and one["score"] >= SURE]
    places = [(one["start"], one["end"]) for one in found if one["entity_group"] in ("LOC", "LOCATION")]
    streets = [street.span() for street in _NUMBERED.finditer(text)]
    streets += [
        (house.start(), end) for start, end in places if (house := _HOUSE.search(text, max(0, start - 30), start))
    ]
    addresses = []
    for start, end in streets:
        for first, last in places:
            end = last if first - len(" Road, ") <= past_postcode(end) < last else end
        addresses.append(Detail(start, past_postcode(end), ADDRESS))
    return addresses + [Detail(one["start"], one["end"], NAME) for one in names]


@cache
def _found(model: str) -> dict[str, list[Detail]]:
    """The stages of a report show the same words again and again."""
    return {}


@cache
def _links() -> LinkifyIt:
    return LinkifyIt().tlds([tld.lower() for tld in TLDS], True)
