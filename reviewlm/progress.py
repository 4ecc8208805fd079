"""Progress bars: a widget in JupyterLab, a text bar when `reviewlm report` runs the notebook."""

import os
import sys
from collections.abc import Iterable, Sized
from typing import TypeVar

Item = TypeVar("Item")

# Set for the kernels of `reviewlm report`: the seconds between two updates of a text bar.
TEXT_BAR_INTERVAL = "REVIEWLM_TEXT_BAR_INTERVAL"
STAGE = "REVIEWLM_STAGE"  # that such a kernel is running


def text_bars() -> dict[str, str]:
    """The environment in which bars are text. A log gets fewer updates than a terminal."""
    return {TEXT_BAR_INTERVAL: "0.5" if sys.stderr.isatty() else "30"}


def progress(items: Iterable[Item], label: str) -> Iterable[Item]:
    """Iterate over `items` behind a bar that shows the time left, if that is known. An empty `label` means no bar."""
    if not label:
        return items
    import tqdm.auto

    if interval := os.environ.get(TEXT_BAR_INTERVAL):
        layout = "      {desc} {percentage:3.0f}% |{bar:24}| {remaining} left"
        layout = layout if isinstance(items, Sized) else "      {desc} {n:,} steps, {elapsed} so far"
        layout += f" in {stage}" if (stage := os.environ.get(STAGE)) else ""
        pace = {"mininterval": float(interval), "miniters": 1}
        return tqdm.tqdm(items, label, leave=False, bar_format=layout, smoothing=0, **pace)
    return tqdm.auto.tqdm(items, label, leave=False, smoothing=0)
