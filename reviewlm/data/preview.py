"""What is understood of a file, without a run."""

from os import PathLike
from typing import Any

import pandas as pd

from reviewlm.data import prepare, reading, roles, where
from reviewlm.data.sifting import TRIMMED, WHY, Sieve
from reviewlm.settings import from_preset
from reviewlm.text import notices
from reviewlm.text.cleaning import clean

OPENING = 2_000  # rows
_OF_EACH_ROW = {"text_column", "encoding", "tokenizer", "sentences", "max_words"}  # settings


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


def opening(*paths: str | PathLike, **settings: Any) -> tuple[list[str], str]:
    """The first texts of `read_reviews` on a long file, without reading on; and which columns were taken.

    They stop before a row that the rest of the file could show to be a copy, or to hold a notice of the shop's.
    """
    chosen = from_preset("standard", {**settings, "data": list(map(str, paths))})
    sieve = Sieve(chosen, survey=False)
    if settings.keys() - _OF_EACH_ROW or len(block := next(sieve.blocks())) < reading.BLOCK:
        return [], ""
    top, texts = block.head(OPENING).loc[lambda rows: rows[WHY] == ""], []
    for text, in_doubt in zip(top["text"], top[TRIMMED] | top["text"].str.strip().duplicated(), strict=True):
        if in_doubt or notices.candidates([text]):
            break
        texts.append(clean(text, **chosen.cleaning()))
    return list(
        filter(None, texts)
    ), f"text in column {sieve.text_column!r}\n{roles.described(top, chosen, chosen.data)}"
