"""What a synthetic review might give away: a real review's wording, or a person's details."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice

import phonenumbers
import regex
from linkify_it import LinkifyIt

from reviewlm import pretrained
from reviewlm.corpus.attributes import FEWEST_REVIEWS
from reviewlm.evaluation import novelty
from reviewlm.text.cleaning import clean

COPIED_RUN, COPIED_LIKENESS = 10, 0.8  # a near copy shares so many words in a row with a real review, or is so like it
_CAPITALISED = regex.compile(r"\p{Lu}[\w'’-]*+(?: \p{Lu}[\w'’-]*+)*+")
_NUMBER = regex.compile(r"\d(?:[ ()./-]{0,2}\d){6,}")  # of any country's telephone, or of an order or a card
_PUNCTUATION = regex.compile(r"(?<!\S)\p{P}++(?!\S)")
_HANDLE = regex.compile(r"(?<!\w)@\p{L}\w\w")
_DATE = regex.compile(r"(?:19|20)\d\d[ ./-]{1,2}(?:19|20)\d\d|\d\d?([./-])\d\d?\1\d{4}|\d{4}-\d\d-\d\d")


@dataclass
class Screen:
    """Finds the reviews that are not fit to share."""

    real: Sequence[str]  # distinct, whole and cleaned
    name_model: str  # empty to look for no names
    device: str = "auto"
    splitting: str = "words"  # the setting `tokenizer`
    seen: set[str] = field(default_factory=set)  # cleaned, and joined by each review that passes

    def faults(self, texts: Sequence[str]) -> list[str]:
        """For each text as it is written, why it must go, or ""."""
        cleaned = [clean(text, tokenizer=self.splitting) for text in texts]
        copied = novelty.shared_runs(cleaned, self.real) >= COPIED_RUN
        copied |= novelty.closest(_bare(cleaned), _bare(self.real))[1] >= COPIED_LIKENESS
        faults = []
        for text, plain, is_copy in zip(texts, cleaned, copied, strict=True):
            fault = "near copy" if is_copy else "repeat" if plain in self.seen else self.detail(text)
            self.seen.update([] if fault else [plain])
            faults.append(fault)
        return faults

    def detail(self, text: str) -> str:
        """The kind of a personal detail in the text, or "". A name that many reviews hold, such as Alexa, is none."""
        links = LinkifyIt().match(text) or ()
        if _HANDLE.search(text) or any(link.schema or not self._is_common(link.raw) for link in links):
            return "e-mail or web address"
        numbers = phonenumbers.PhoneNumberMatcher(text, "US", phonenumbers.Leniency.POSSIBLE)
        if numbers.has_next() or any(not _DATE.fullmatch(digits) for digits in _NUMBER.findall(text)):
            return "phone or other long number"
        if not self.name_model or all(map(self._is_common, _CAPITALISED.findall(text))):  # which spares the model
            return ""
        found = pretrained.name_finder(self.name_model, self.device)(text)
        names = (text[one["start"] : one["end"]] for one in found if one["entity_group"] in ("PER", "PERSON"))
        return "" if all(map(self._is_common, names)) else "name"

    def _is_common(self, phrase: str) -> bool:
        words = f" {clean(phrase, tokenizer=self.splitting)} "
        return len(list(islice((1 for text in self.real if words in f" {text} "), FEWEST_REVIEWS))) == FEWEST_REVIEWS


def _bare(cleaned: Sequence[str]) -> list[str]:
    """Without punctuation, since a copy with another stop at its end is still a copy."""
    return [_PUNCTUATION.sub("", text).strip() or text for text in cleaned]
