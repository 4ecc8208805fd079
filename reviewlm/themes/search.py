"""Which themes some low ratings have: problems of the catalogue, crowds that it does not know, and the user's own."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from reviewlm.themes import CATALOGUE
from reviewlm.themes import clauses as text
from reviewlm.themes.crowds import FEWEST, Centres, Mask, crowds
from reviewlm.themes.model import SURE, Embed, Reader, Themes, nearest
from reviewlm.themes.modes import drawn
from reviewlm.themes.naming import title

RAREST, FIRM = 0.003, 0.3  # the share of all reviews, and of a theme's, that must surely have it
MEAN = 0.9  # scales a crowd's centre, which lies nearer to any clause than one example does
CLAIMS = 0.72  # the cosine from which a user's example stands for a crowd
SEARCHED = 3_333  # low ratings


def find(
    low: pd.Series,
    others: pd.Series,
    embed: Embed,
    most: int,
    *,
    own: Mapping[str, Sequence[str]] = {},
    mask: Mask = list,
) -> Themes:
    """Up to the `most` themes of the `low` ratings, and the user's `own`, by examples. Those under "" are dropped.

    The `others` show what is no complaint. A clause that `mask` changes is no name.
    """
    products = text.product_words(pd.concat([others, low]).sample(frac=1, random_state=0))
    reader = Reader(embed, text.learn_weights(low, others), products)
    table, vectors = reader(low := low.sample(min(len(low), SEARCHED), random_state=0))
    examples = pd.Series(CATALOGUE["problems"] | {"": CATALOGUE["outcomes"] + CATALOGUE["neutral"]}).explode()
    known = list(zip(examples.index, reader.vectors(examples.tolist()), strict=True))
    found = crowds(reader, low, others, known, mask)
    problems = [problem for problem, _ in known + found]
    centres = np.array([vector for _, vector in known] + [MEAN * centre for _, centre in found])

    clauses = nearest(table, vectors, centres, problems)
    fits = clauses.groupby(["problem", clauses.index])["fits"].max()
    sizes, sure = fits.groupby(level=0).size(), (fits >= SURE).groupby(level=0).sum()
    firm = sizes[sure >= (FIRM * sizes).clip(lower=max(FEWEST, RAREST * len(low)))]
    themes = Themes(reader, centres, problems, {problem: title(problem) for problem in firm.nlargest(most).index})
    return _with(themes, own, [crowd for crowd in found if crowd[0] not in examples.index], vectors)


def _with(themes: Themes, own: Mapping[str, Sequence[str]], new: Centres, vectors: np.ndarray) -> Themes:
    """An example that is a problem, or as good as a `new` crowd, gives that the user's name. Any other is a centre."""
    names, added = dict(themes.names), dict[str, np.ndarray]()
    for name, examples in sorted(own.items(), key=lambda item: bool(item[0])):
        for example, vector in zip(examples, themes.reader.vectors(examples), strict=True):
            alike = (clause for clause, centre in new if centre @ vector >= CLAIMS)
            names[problem := example if example in themes.problems else next(alike, example)] = name
            if name and problem not in themes.problems:  # its neighbours even out a sentence's own turns of phrase
                added[problem] = drawn(vector, vectors)
    centres, names = np.array([*themes.centres, *added.values()]), {key: name for key, name in names.items() if name}
    return Themes(themes.reader, centres, [*themes.problems, *added], names, len(added))
