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
# What the libraries leave: an address that is spelt out against robots, a handle, and an order's or a card's number.
_SPELT_OUT = re.compile(
    r"(?i)(?<![\w.+-])[\w.+-]++ ?(?:[\[({<]at[\])}>]|@| at ) ?[\w-]++"
    r"(?: ?(?:[\[({<]dot[\])}>]| dot (?=(?:com?|net|org|edu|uk)\b)) ?\w++)+"
    r"|(?<![\w.+-])[\w.+-]++ ?[\[({<]at[\])}>] ?[\w.-]+\w|(?<!\w)@[^\W\d]\w\w+"
)
_LONG_NUMBER = re.compile(r"\+?\(?\d(?:[ ()./-]{0,2}\d){6,}")
_DATES = re.compile(r"\(?(?:(?:(?:19|20)\d\d[ ./-]{0,3}){2}|\d\d?([./-])\d\d?\1\d{4}|\d{4}-\d\d-\d\d)(?:[ .(]+\d\d?)?")
_HOUSE = re.compile(r"(?i)(?<![\w.,$])\d{1,5}[a-z]?,? (?:[nsew]{1,2}\.? )?$")


class Detail(NamedTuple):
    start: int
    end: int
    kind: str


def contacts(text: str) -> Iterator[Detail]:
    """E-mail and web addresses, and phone and other long numbers."""
    for link in _links().match(text) or ():
        yield Detail(link.index, link.last_index, EMAIL if link.schema == "mailto:" else LINK)
    yield from (Detail(*found.span(), EMAIL) for found in _SPELT_OUT.finditer(text))
    phones = phonenumbers.PhoneNumberMatcher(text, "US", phonenumbers.Leniency.POSSIBLE)
    spans = [(phone.start, phone.end) for phone in phones] + [found.span() for found in _LONG_NUMBER.finditer(text)]
    yield from (Detail(start, end, NUMBER) for start, end in spans if not _DATES.fullmatch(text[start:end]))


def entities(texts: Sequence[str], model: str, device: str) -> list[list[Detail]]:
    """For each text, people's names; and street addresses, which are a house's number and the places after it."""
    known = _found(model)
    if len(known) > 100_000:
        known.clear()
    if new := sorted(set(texts) - known.keys(), key=lambda text: (len(text), text)):
        found = pretrained.name_finder(model, device)(new, batch_size=16)
        known.update({text: _named(text, some) for text, some in zip(new, found, strict=True)})
    return [known[text] for text in texts]


def _named(text: str, found: list[dict[str, Any]]) -> list[Detail]:
    details: list[Detail] = []
    for one in found:
        start, end, kind = one["start"], one["end"], one["entity_group"]
        if kind in ("PER", "PERSON") and one["score"] >= SURE:
            details.append(Detail(start, end, NAME))
        elif kind in ("LOC", "LOCATION"):
            if details and details[-1].kind == ADDRESS and start - details[-1].end <= len(" Road, "):
                details[-1] = details[-1]._replace(end=end)
            elif house := _HOUSE.search(text, max(0, start - 12), start):
                details.append(Detail(house.start(), end, ADDRESS))
    return details


@cache
def _found(model: str) -> dict[str, list[Detail]]:
    """The stages of a report show the same words again and again."""
    return {}


@cache
def _links() -> LinkifyIt:
    return LinkifyIt().tlds([tld.lower() for tld in TLDS], True)
