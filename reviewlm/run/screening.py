"""The screen for a run's reviews."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import pandas as pd

from reviewlm.data import columns, named
from reviewlm.data.columns import usual
from reviewlm.privacy.screen import Screen
from reviewlm.settings import Settings
from reviewlm.text.original import running_text


def of_reviews(
    reviews: pd.DataFrame,
    written: Iterable[str],
    settings: Mapping[str, Any],
    device: str,
    our_words: Collection[str] = (),
    **options: Any,
) -> Screen:
    """`reviews` have their cleaned `text` and the user's columns. Of the run's `settings`, any may be missing.

    They must include the held-out ones, or the screen would tip the privacy test in their favour.
    """
    data, chosen = settings.get("data", [""]), settings.get("product_column")
    named_ones = columns.matching(list(reviews), chosen) if chosen else []
    products = {*usual(reviews, "id"), *usual(reviews, "product"), *named_ones}
    return Screen(
        map(running_text, written),
        Settings(**{key: settings[key] for key in settings.keys() & {"name_model"}}).name_model,
        device,
        openings=reviews["text"],
        products=[str(value) for name in products for value in reviews[name].dropna().unique()],
        our_words=our_words,
        public=all(map(named.is_name, [data] if isinstance(data, str) else data)),
        **options,
    )
