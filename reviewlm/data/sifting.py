"""Which rows are a customer's review, and why the others are not."""

from collections import Counter
from collections.abc import Collection, Iterator
from functools import partial

import numpy as np
import pandas as pd

from reviewlm.data import columns, named, reading, repeats, values, where
from reviewlm.data.columns import SPLITS
from reviewlm.errors import InputError
from reviewlm.hardware.cores import ahead, in_processes
from reviewlm.settings import Settings
from reviewlm.text import notices

# Working columns: the reason, or "" for a review; whether it is a copy, even without text; and if it lost a notice.
WHY, COPY, TRIMMED = " why", " copy", " trimmed"
VALUE = " value"  # the tidy cell of the setting `condition`
NO_TEXT, PLACEHOLDER = "without text", "with only the shop's own text"
REPEATED, TOTAL = "repeated", "with totals"
HELD = 2**29  # bytes of cells; a file with more is read again, and not kept in memory
SEARCHED = 10_000  # texts of a block, for the shop's wordings
_COUNT = r"[\s:=(]*[\d.,]*\s*(?:reviews?|rows?|ratings?|records?|responses?)?\)?"
_TOTAL = rf"(?:(?:grand |sub-?)?total(?:s|e| général)?|totaal|sum(?:me)?|gesamt\w*|итого|合[计計]){_COUNT}"
_MEAN = rf"(?:average|avg|mean|count|durchschnitt|mittelwert|moyenne|promedio){_COUNT}"


class Sieve:
    """A first pass through the files learns the shop's wordings and finds the copies. `blocks` makes the next.

    It keeps four bytes for each cell. Our own film reviews and tokenised text are prepared corpora, and stay whole.
    """

    def __init__(self, settings: Settings, *, survey: bool = True) -> None:
        self.settings, self.learnt = settings, frozenset[str]()
        self.origins: list[reading.Origin] = []
        self._held: list[pd.DataFrame] | None = None
        self._copies: np.ndarray | None = None
        self._as_they_are = set(settings.data) <= named.MOVIES.keys() or settings.tokenizer == "whitespace"
        if survey and not self._as_they_are and (learnt := self._survey()):
            self.learnt, self._held = learnt, None
            self._survey()

    def blocks(self) -> Iterator[pd.DataFrame]:
        """The customer's own `text`, perhaps `split`, the working columns and the user's; numbered throughout."""
        for block in self._held or self._read():
            is_copy = np.zeros(len(block), bool) if self._copies is None else self._copies[block.index]
            yield block.assign(**{COPY: is_copy, WHY: block[WHY].mask(is_copy & (block[WHY] == ""), REPEATED)})

    def _read(self) -> Iterator[pd.DataFrame]:
        self.origins.clear()
        rows, tests = 0, where.parse(self.settings.where)
        for given in ahead(reading.read(self.settings, self.origins)):
            self.text_column = given.origin.text_column  # of the latest block
            block = _under_our_names(given, self.settings, tests).set_axis(range(rows, rows := rows + len(given.cells)))
            if self._as_they_are:
                yield block.assign(**{WHY: np.where(_are_empty(block["text"]), NO_TEXT, ""), TRIMMED: False})
            else:
                yield block.assign(**sifted(block["text"], block.drop(columns="text"), self.learnt))

    def _survey(self) -> frozenset[str]:
        """Find the copies, and return what else seems to be the shop's."""
        held, prints, size, searched = list[pd.DataFrame](), [], 0, 0
        some, found = dict[str, None](), Counter[tuple[str, str]]()
        for block in ahead(self._read()):
            size += block.memory_usage(deep=True).sum()
            held = [*held, block] if size <= HELD else []
            prints.append(repeats.fingerprints(block.drop(columns=[WHY, TRIMMED, VALUE], errors="ignore")))
            weight = 1 if searched < 4 * SEARCHED else 4  # far down, a smaller sample tells as much
            texts = block["text"].sample(min(len(block), SEARCHED // weight), random_state=0).tolist()
            found.update({key: weight * n for key, n in notices.candidates(texts).items()})
            some |= dict.fromkeys(texts[: max(0, SEARCHED - searched)])
            searched += weight * len(texts)
        self._held, self._copies = held, repeats.copies(prints, varied=repeats.are_varied(some))
        return notices.learn(found, searched)


def sifted(texts: pd.Series, others: pd.DataFrame, learnt: Collection[str]) -> pd.DataFrame:
    """For each row: the customer's own `text`, `WHY` there is none, and whether it is `TRIMMED`."""
    texts = texts.fillna("").astype("string")
    own = pd.Series(in_processes(partial(notices.own_words, learnt=learnt), texts.tolist()), texts.index, "string")
    reasons = {TOTAL: _are_totals(texts, others), NO_TEXT: _are_empty(texts), PLACEHOLDER: own == ""}
    why = np.select([applies.to_numpy(bool) for applies in reasons.values()], list(reasons), "")
    return pd.DataFrame({"text": own.where(why == "", ""), WHY: why, TRIMMED: (own != texts).astype(bool)})


def _under_our_names(block: reading.Block, settings: Settings, tests: list[where.Test]) -> pd.DataFrame:
    def named_by(setting: str) -> pd.Series:
        name = columns.choose(list(block.first), getattr(settings, setting), setting=setting, file=block.origin.name)
        return columns.cells(block.cells, name)

    ours, taken = {"text": block.texts}, [block.origin.text_column]
    if settings.split_column:
        ours["split"] = split = named_by("split_column").fillna("").str.strip().str.lower()
        taken.append(split.name)
        if wrong := sorted(set(split) - set(SPLITS)):
            raise InputError(
                f"Column {split.name!r} of {block.origin.name} holds {wrong[0][:40]!r}. Use only {', '.join(SPLITS)}."
            )
    if settings.condition:
        ours[VALUE] = values.tidy(named_by("condition"))
    for test in tests:
        ours[where.WANTED] = ours.get(where.WANTED, True) & test.passes(block)
    others = block.cells.drop(columns=taken, errors="ignore")
    return pd.DataFrame(ours).join(others.set_axis(columns.unique(others, taken=columns.OURS), axis="columns"))


def _are_empty(texts: pd.Series) -> pd.Series:
    return texts.fillna("").str.strip().str.lower().isin(values.EMPTY)


def _are_totals(texts: pd.Series, others: pd.DataFrame) -> pd.Series:
    """The label stands in place of the text, or beside a text that is a number or empty.

    "Average" is also a review and a rating, so it counts only next to a total, or in the first column of the last row.
    """
    plain = texts.str.strip().mask(lambda text: text.str.len() > 100, "long").str.lower()
    is_total, is_mean = (plain.str.fullmatch(label).astype(bool) for label in (_TOTAL, _MEAN))
    bare = others[plain.str.fullmatch(_COUNT).astype(bool)]
    for position, name in enumerate(bare if len(bare) else []):
        cells = bare[name].astype("string").str.strip().str.lower().reindex(plain.index).fillna("")
        is_total |= cells.str.fullmatch(_TOTAL).astype(bool)
        is_mean |= (says_mean := cells.str.fullmatch(_MEAN).astype(bool))
        is_total |= says_mean & (position == 0) & (np.arange(len(plain)) == len(plain) - 1)
    return is_total | (is_mean & (is_total.shift(1, fill_value=False) | is_total.shift(-1, fill_value=False)))
