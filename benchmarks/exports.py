"""Files of any size that look like a shop's export."""

from pathlib import Path

import numpy as np
import pandas as pd

import reviewlm

PRODUCTS, DAYS = 16, 730


def export(source: str, size: int, folder: Path) -> Path:
    """The last reviews of `source`. Where it has too few, the others are the halves of two, and so still distinct."""
    if (path := folder.resolve() / f"{Path(source).name.partition('.')[0]}-{size}.csv").exists():
        return path
    real, rng = reviewlm.read_reviews(source, details=True).iloc[::-1], np.random.default_rng(0)
    texts, pairs = real["text"].tolist(), rng.integers(len(real), size=(max(0, size - len(real)), 2))
    halves = [texts[i][: len(texts[i]) // 2] + texts[j][len(texts[j]) // 2 :] for i, j in pairs.tolist()]
    rows = pd.concat([real.head(size), real.iloc[pairs[:, 0]].assign(text=halves)], ignore_index=True)
    table = rows[["text", "rating", "product"]].assign(date=np.datetime64("2024-01-01") + rng.integers(DAYS, size=size))
    if real["product"].isna().all():
        table["product"] = [f"Product {number}" for number in rng.integers(PRODUCTS, size=size)]
    table.to_csv(partial := path.with_suffix(".part"), index=False, float_format="%g")
    return partial.rename(path)
