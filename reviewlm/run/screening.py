"""The screen for a run's reviews."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from reviewlm.corpus import named, roles
from reviewlm.privacy.screen import Screen
from reviewlm.run import formats
from reviewlm.settings import ScreenSettings
from reviewlm.text.original import running_text

_OF_A_PRODUCT = re.compile(r"(?i)^(?:product|item|app|business|hotel|brand|manufacturer)[ _.-]?(?:name|title)?$")


def of_reviews(reviews: pd.DataFrame, written: Iterable[str], settings: Mapping[str, Any], device: str) -> Screen:
    """`reviews` have their cleaned `text` and the user's columns. Of the run's `settings`, any may be missing."""
    data, meant = settings.get("data", [""]), roles.meant(reviews, settings.get("product_column") or "product")
    columns = [name for name in reviews if name == meant or _OF_A_PRODUCT.match(name)]
    return Screen(
        map(running_text, written),
        ScreenSettings(**{key: settings[key] for key in settings.keys() & {"name_model"}}).name_model,
        device,
        openings=reviews["text"],
        products=[str(value) for name in columns for value in reviews[name].dropna().unique()],
        public=all(map(named.is_name, [data] if isinstance(data, str) else data)),
    )


def of_run(folder: Path, settings: Mapping[str, Any], device: str) -> Screen:
    """It knows the held-out reviews too, or it would tip the privacy test in their favour."""
    return of_reviews(formats.read_corpus(folder), formats.read_originals(folder), settings, device)
