"""What is understood of a file, without a run."""

from os import PathLike
from typing import Any

import pandas as pd

from reviewlm.data import prepare, roles, where
from reviewlm.settings import from_preset


def read_reviews(*paths: str | PathLike, details: bool = False, **settings: Any) -> pd.DataFrame:
    """Each review's cleaned `text`; with `details`, its text as it was written, rating, low, date and product.

    `attrs["summary"]` says which columns were taken, and what became of the rows.
    """
    chosen = from_preset("standard", {"max_reviews": 0, **settings, "data": list(map(str, paths))})
    corpus = prepare.load(where.spelt_out(chosen))
    found, table = roles.Details(corpus.reviews), corpus.reviews[["text"]]
    if details:
        table = corpus.raw.to_frame("text").join(found.table(found.roles(chosen, chosen.data)))
    table.attrs["summary"] = f"{corpus.summary()}\n{found.described(chosen, chosen.data)}"
    return table
