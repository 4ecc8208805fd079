"""Which themes some low ratings have: problems of the catalogue, and crowds of clauses that it does not know."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from reviewlm.themes import CATALOGUE
from reviewlm.themes import clauses as text
from reviewlm.themes.model import FITS, SURE, Embed, Reader, Themes, nearest
from reviewlm.themes.modes import drawn, modes, unit
from reviewlm.themes.naming import title, typical_clauses

CLEAR = 0.3  # log-odds above which a clause helps to find a crowd
OUTCOME, OUTCOMES_CROWD = 0.62, 0.57  # the cosine with an outcome from which a clause, or a crowd, names no problem
KNOWN = 0.62  # the cosine with an example from which a crowd is its problem
FEWEST, RAREST = 3, 0.003  # reviews that surely have a theme, and their share of all
FIRM = 0.3  # the share of a theme's reviews that must surely have it
CROWD, NAMED = 0.007, 0.3  # the share of all reviews, and of a crowd's clauses, that must be near its name
AKIN = 0.5  # the cosine from which two crowds are one theme
MEAN = 0.9  # scales a crowd's centre, which lies nearer to any clause than one example does
CLAIMS = 0.72  # the cosine from which a user's example stands for a crowd
SEARCHED = 10_000  # clauses among which the themes are found

Mask = Callable[[list[str]], list[str]]
Crowds = list[tuple[str, np.ndarray]]  # the problem and the centre of each


def find(
    low: pd.Series,
    others: pd.Series,
    embed: Embed,
    most: int,
    *,
    own: Mapping[str, Sequence[str]] = {},
    mask: Mask = list,
) -> Themes:
    """Up to the `most` themes of the `low` ratings, and the user's `own`, each of which has some examples.

    The `others` show what is no complaint. A clause that `mask` changes is no name.
    """
    products = text.product_words(pd.concat([others, low]).sample(frac=1, random_state=0))
    reader = Reader(embed, text.learn_weights(low, others), products)
    table, vectors = reader(read := low.sample(min(len(low), SEARCHED // 3), random_state=0))
    listed = CATALOGUE["problems"] | {"": CATALOGUE["outcomes"] + CATALOGUE["neutral"]}
    known = reader.vectors([example for examples in listed.values() for example in examples])
    problems = [problem for problem, examples in listed.items() for _ in examples]
    crowds = _crowds(reader, table, vectors, list(zip(problems, known, strict=True)), mask)
    problems += [problem for problem, _ in crowds]
    centres = np.array([*known, *(MEAN * centre for _, centre in crowds)])

    fits = (
        nearest(table, vectors, centres, problems).set_index("problem", append=True)["fits"].groupby(level=[1, 0]).max()
    )
    sizes, sure = fits.groupby(level=0).size(), (fits >= SURE).groupby(level=0).sum()
    firm = sizes[sure >= (FIRM * sizes).clip(lower=max(FEWEST, RAREST * len(read)))]
    names = {problem: title(problem) for problem in firm.nlargest(most).index}
    return _with(Themes(reader, centres, problems, names), own, crowds, vectors)


def _crowds(reader: Reader, table: pd.DataFrame, vectors: np.ndarray, known: Crowds, mask: Mask) -> Crowds:
    """Those that name one problem: a `known` one, or else the typical clause of the largest crowd like them."""
    plain = reader.plain(table["clause"].tolist())
    is_specific = ((plain @ reader.outcomes.T).max(1) < OUTCOME) & text.has_content(table["clause"], reader.products)
    kept = np.flatnonzero(is_specific & (table["sounds"] >= CLEAR * bool(reader.weights)))[:SEARCHED]
    table, vectors, plain = table.iloc[kept].reset_index(names="review"), vectors[kept], plain[kept]
    if table.empty:
        return []
    centres = modes(vectors, table.groupby("review")["review"].transform("size").to_numpy(np.float32) ** -0.5)
    likeness = centres @ np.array([vector for _, vector in known]).T
    least, found, new = max(FEWEST, CROWD * table["review"].nunique()), Crowds(), {}
    for place, some in nearest(table, vectors, centres, range(len(centres))).groupby("problem"):
        if (
            some["review"].nunique() < least
            or (reader.outcomes @ unit(plain[some.index].mean(0))).max() > OUTCOMES_CROWD
        ):
            continue
        if likeness[place].max() >= KNOWN:
            found.append((known[likeness[place].argmax()][0], centres[place]))
        else:
            new[place] = some
    typical = typical_clauses(new, reader.products, mask)
    for (place, clause), vector in zip(typical.items(), reader.vectors(list(typical.values())), strict=True):
        is_named = vectors[new[place].index] @ vector >= FITS
        if is_named.mean() >= NAMED and new[place]["review"][is_named].nunique() >= least:
            alike = (head for head, centre in dict(found[::-1]).items() if head and centre @ centres[place] >= AKIN)
            found.append((next(alike, clause), centres[place]))
    return found


def _with(themes: Themes, own: Mapping[str, Sequence[str]], crowds: Crowds, vectors: np.ndarray) -> Themes:
    """An example that is a problem, or as good as a crowd, gives that the user's name. Any other is a new centre."""
    names, added = dict(themes.names), dict[str, np.ndarray]()
    for name, examples in own.items():
        for example, vector in zip(examples, themes.reader.vectors(examples), strict=True):
            alike = (clause for clause, centre in crowds if centre @ vector >= CLAIMS)
            names[problem := example if example in themes.problems else next(alike, example)] = name
            if problem not in themes.problems:  # a sentence has its own turns of phrase, which its neighbours even out
                added[problem] = drawn(vector, vectors)
    return Themes(
        themes.reader, np.array([*themes.centres, *added.values()]), [*themes.problems, *added], names, len(added)
    )
