"""The one screen between the real reviews and all that is passed on: pages, cluster names and generated text."""

import operator
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property, lru_cache

import numpy as np

from reviewlm.kept import Arrays
from reviewlm.privacy import copies, recognisers
from reviewlm.privacy.concordance import EDGE, UNKNOWN, WORD, Concordance
from reviewlm.privacy.copies import Copies
from reviewlm.privacy.recognisers import LINK, NAME, Detail

GLANCE, LOOK = 2, 7  # uses of a word that are read at first; and if one of those is in a detail
ASSISTANTS = ("Alexa", "Siri", "Cortana", "Bixby")  # products that are spoken of as people

Phrase = tuple[int, ...]

_concordance = lru_cache(1)(Concordance)  # the stages in one kernel all have the same reviews


class Screen:
    """`real` reviews are as they were written, and `openings` as the models learnt them.

    The name of one of the `products` is no detail, and neither is one of `our_words` alone. `public` reviews have
    nothing to hide but their wording. `kept` may have the index of copies, so that it need not be made.
    """

    def __init__(
        self,
        real: Iterable[str],
        name_model: str,
        device: str = "auto",
        *,
        openings: Iterable[str] = (),
        products: Iterable[str] = (),
        our_words: Collection[str] = (),
        public: bool = False,
        kept: Callable[[Callable[[], Arrays]], Arrays] = operator.call,
    ) -> None:
        self._texts, self._openings, self._model, self._device, self.public = real, openings, name_model, device, public
        self._products = f"| {' | '.join(map(copies.words, {*products, *ASSISTANTS}))} |"
        self._our_words, self._kept = our_words, kept
        self._kinds: dict[Phrase, str] = {}  # of the detail in which a phrase mostly stands, or ""

    def copies(self, texts: Sequence[str]) -> np.ndarray:
        """Whether each text is a real review, or nearly."""
        return self._copies(texts)

    def details(self, texts: Sequence[str]) -> list[list[Detail]]:
        """The personal details in each text, whether they are real or made up."""
        if self.public:
            return [[] for _ in texts]
        named = recognisers.entities(texts, self._model, self._device) if self._model else [[] for _ in texts]
        return [
            [one for one in (*recognisers.contacts(text), *names) if self._is_personal(text, one)]
            for text, names in zip(texts, named, strict=True)
        ]

    def repeats(self, texts: Sequence[str]) -> list[list[Detail]]:
        """The words of each text that the real reviews use mostly in a personal detail.

        This needs no context, which a keyword or word salad lacks; and it looks a word up only once.
        """
        if self.public:
            return [[] for _ in texts]
        phrases = list(map(self._phrases, texts))
        self._look_up({phrase for some in phrases for phrase, *_ in some} - self._kinds.keys())
        found = ([Detail(a, b, kind) for phrase, a, b in some if (kind := self._kinds[phrase])] for some in phrases)
        return [
            [one for one in some if not self._is_product(text, one)] for text, some in zip(texts, found, strict=True)
        ]

    def mask(self, texts: Sequence[str], *, quoted: bool = False) -> list[str]:
        """With a word such as [name] in place of each detail of a real review.

        A text that is `quoted` from a customer loses every detail, since it may come from outside the run's sample.
        """
        worded = [text for text in texts if quoted or any(map(str.isalpha, text))]

        def is_real(words: str) -> bool:
            return quoted or not self._real.texts or UNKNOWN not in self._real.encode(words)

        found = {
            text: again + [one for one in own if is_real(text[one.start : one.end])]
            for text, own, again in zip(worded, self.details(worded), self.repeats(worded), strict=True)
        }
        return [masked(text, found.get(text, [])) for text in texts]

    def mask_words(self, texts: Sequence[str]) -> list[str]:
        """The same by `repeats` alone, for keywords, and for sentences of ours that borrow a word from the reviews."""
        return list(map(masked, texts, self.repeats(texts)))

    def _is_product(self, text: str, detail: Detail) -> bool:
        """A product's whole name, or two words of it: a driver may be Mike, though a bread is Baker Mike's."""
        words = copies.words(text[detail.start : detail.end])
        before, after = WORD.findall(text[: detail.start].lower())[-1:], WORD.findall(text[detail.end :].lower())[:1]
        parts = [f"| {words} |", *(f" {word} {words} " for word in before), *(f" {words} {word} " for word in after)]
        return any(part in self._products for part in parts + [f" {words} "] * (" " in words))

    def _is_personal(self, text: str, detail: Detail) -> bool:
        phrase = tuple(self._real.encode(words := text[detail.start : detail.end]))
        if self._is_product(text, detail):
            return False
        if detail.kind == NAME and phrase:
            is_word = len(phrase) == 1 and words.islower() and self._real.is_ordinary(phrase[0])
            return not (len(words) < 2 or is_word or self._real.is_thing(phrase))
        if detail.kind == LINK and words.count(".") == 1 and "/" not in words:
            # As in amazon.com, or where the space after a stop is missing, its first word is also used alone.
            following = self._real.ids[self._real.places(phrase[:1]) + 1]
            return not words.partition(".")[2].istitle() and not set(following) - {phrase[1], EDGE}
        return True

    def _phrases(self, text: str) -> list[tuple[Phrase, int, int]]:
        """Its words but the shortest, and each pair that a real review has in capitals, as Hope Silver."""
        words, ids = list(WORD.finditer(text)), self._real.encode(text)
        telling = [len(word[0]) > 2 + word[0].isdigit() and word[0].lower() not in self._our_words for word in words]
        singles = [((i,), *word.span()) for i, word, tells in zip(ids, words, telling, strict=True) if tells]
        pairs = [(tuple(ids[n : n + 2]), words[n].start(), words[n + 1].end()) for n in range(len(ids) - 1)]
        return singles + [pair for pair in pairs if pair[0] in self._real.capitalised_pairs]

    def _look_up(self, phrases: set[Phrase]) -> None:
        real, uses = self._real, {}
        for phrase in phrases:
            places = real.places(phrase)
            if real.capitals[places + 1].mean() >= 0.5 if len(phrase) == 2 else not real.is_ordinary(phrase[0]):
                uses[phrase] = places
        kinds: dict[Phrase, list[str]] = {}
        for n in (GLANCE, LOOK):
            passages = [
                (phrase, *real.context(place, len(phrase)))
                for phrase, places in uses.items()
                if n == GLANCE or any(kinds.get(phrase, ()))
                for place in places[:: -(-len(places) // n) or 1].tolist()
            ]
            kinds = {}
            details = self.details([one[1] for one in passages])
            for (phrase, _, start, end), found in zip(passages, details, strict=True):
                inside = (one.kind for one in found if one.start <= start and end <= one.end)
                kinds.setdefault(phrase, []).append(next(inside, ""))
        mostly = {phrase: max(some) for phrase, some in kinds.items() if some.count("") <= len(some) / 2}
        self._kinds |= dict.fromkeys(phrases, "") | mostly

    @cached_property
    def _real(self) -> Concordance:
        return _concordance(tuple(self._texts))

    @cached_property
    def _copies(self) -> Copies:
        return Copies(**self._kept(lambda: Copies.index(self._real, self._openings)))


def masked(text: str, details: Iterable[Detail]) -> str:
    """Details that overlap or touch get one mask."""
    parts, end = list[str](), 0
    for detail in sorted(details, key=lambda one: (one.start, -one.end)):
        if not parts or text[end : max(end, detail.start)].strip():
            parts += [text[end : detail.start], f"[{detail.kind}]"]
        end = max(end, detail.end)
    return "".join(parts) + text[end:]
