"""Which rows are a review that the file has already, as when a scraper's pages overlap.

A copy may differ from its original, in the day of the crawl or the product's variant. And two customers may well write
the same few words. So the same text makes a copy only where chance is the worse explanation.
"""

import zlib
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd
import regex

from reviewlm.data import columns
from reviewlm.data.where import WANTED

LONG, MOST = 40, 20  # two customers do not hit on a text of so many characters; but more rows than this share a phrase
VARIED = 0.2  # of their size, zlib leaves about 0.4 of what people write, and 0.1 of texts that a form puts together
UNLIKELY = 0.3  # twins that a row can expect by chance; the rows with fewer show how often the file repeats itself
_IS_LONG = " long"
# By another customer or with another rating, a text is another review.
_FIRM = regex.compile(
    r"(?:reviews?)?(?:(?:author|user|reviewer|customer|guest|buyer|profile|nick|display|autor|auteur|kunde)"
    r"(?:display|user)?(?:name|id)?|(?:star|overall|user)?(?:rating|stars?|score)|overall|bewertung|sterne|note)"
    r"|name|label|sentiment|split|\w*email\w*|order(?:id|number|no)|reviewid"
)
_OF_THE_CRAWL = regex.compile(
    r"crawl|scrap|fetch|retriev|extracted|collected|exported|downloaded|harvest|snapshot|date(?:seen|added)|lastseen"
    r"|helpful|votes|likes|thumbs|variant|variation|^page|page$|^unnamed|^(?:position|rank|index|row|offset|cursor)$"
)


def fingerprints(block: pd.DataFrame) -> pd.DataFrame:
    """A number in place of each cell that could tell one review from another, and 0 for an empty one."""

    def hashed(cells: pd.Series) -> pd.Series:
        text = cells.astype("string").fillna("").str.strip()
        return pd.util.hash_pandas_object(text, index=False, categorize=False) * (text != "").to_numpy(bool)

    names = [name for name in block if name != "text" and not _OF_THE_CRAWL.search(columns.plain(name))]
    others = {name: hashed(block[name]).astype(np.uint32) for name in names}
    is_long = (block["text"].str.len() >= LONG).astype(bool)
    return pd.DataFrame({"text": hashed(block["text"]), _IS_LONG: is_long, **others})


def are_varied(texts: Iterable[str]) -> bool:
    """Whether the long ones among these distinct texts are each somebody's own."""
    long = [text[:500] for text in texts if len(text) >= LONG]
    joined = "\n".join(long).encode()
    return len(long) > 2 and len(zlib.compress(joined, 1)) > VARIED * len(joined)


def copies(blocks: list[pd.DataFrame], *, varied: bool) -> np.ndarray:
    """For each row of these `fingerprints`, whether it is a copy of an earlier one."""
    names = list(dict.fromkeys(name for block in blocks for name in block))
    table = pd.concat([block.reindex(columns=names, fill_value=np.uint32(0)) for block in blocks], ignore_index=True)
    is_long, others = table.pop(_IS_LONG).to_numpy(), [name for name in table if name != "text"]
    rows, text = np.arange(len(table)), _first(table, ["text"])
    if (text == rows).all():
        return text != rows

    from scipy.sparse import coo_array  # a small file seldom gets this far, and would wait for it
    from scipy.sparse.csgraph import connected_components

    firm = [name for name in others if name == WANTED or _FIRM.fullmatch(columns.plain(name))]
    is_own = is_long & (np.bincount(text)[text] <= MOST) & varied
    links = [np.where(is_own, _first(table, ["text", *firm]), rows)]

    # The copies of long texts show which columns may change. Short ones are taken to be copied in the same ways.
    found = np.flatnonzero(links[0] != rows)[:20_000]
    differs = table[others].iloc[found].to_numpy() != table[others].iloc[links[0][found]].to_numpy()
    seen = Counter(frozenset(np.array(others)[row]) for row in differs).most_common(5)
    ways = [way for way, n in seen if n >= len(found) / 20]
    if is_own.mean() < 0.05:  # too few to show it, so any one column may
        ways += [frozenset([name]) for name in others[:20] if name not in firm]
    links.append(_beyond_chance(text, _first(table, others)))
    left = np.flatnonzero(links[-1] == rows)
    for changed in set(filter(None, ways)):
        context = _first(table.iloc[left], [name for name in others if name not in changed])
        links.append(rows.copy())
        links[-1][left] = left[_beyond_chance(text[left], context)]

    ends = np.tile(rows, len(links)), np.concatenate(links)
    graph = coo_array((np.ones(len(ends[0]), bool), ends), (len(rows), len(rows)))
    return pd.Series(connected_components(graph, directed=False)[1]).duplicated().to_numpy()


def _beyond_chance(text: np.ndarray, context: np.ndarray) -> np.ndarray:
    """The first row with the same text and other columns, if a copy is likelier than a second customer; else its own.

    By chance, each other row with this text has these other columns as often as the rows with other texts do. That
    is too low for "Great taste" among groceries. So the bar falls steeply where copies are rare, and do little harm.
    """
    rows, first = np.arange(len(text)), _first(pd.DataFrame({"text": text, "context": context}), ["text", "context"])
    is_first = first == rows
    alike = np.bincount(context[is_first], minlength=len(rows))[context] - 1
    unlike = is_first.sum() - np.bincount(text[is_first])[text]
    by_chance = (np.bincount(text)[text] - 1) * (alike + 0.02) / np.maximum(unlike, 1)
    telling = by_chance < UNLIKELY
    repeated = ((~is_first - by_chance) * telling).sum() / max(telling.sum(), 1)
    return np.where(by_chance < 2 * max(repeated, 0) ** 2, first, rows)


def _first(table: pd.DataFrame, names: list[str]) -> np.ndarray:
    """For each row, the first that has the same in these columns."""
    if not names:
        return np.zeros(len(table), int)
    codes = pd.factorize(pd.util.hash_pandas_object(table[names], index=False))[0]
    return np.flatnonzero(~pd.Series(codes).duplicated())[codes]
