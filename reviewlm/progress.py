"""Progress bars. They are text everywhere, and leave nothing behind when they end."""

import os
import sys
from collections.abc import Iterable, Sized
from typing import Any, TypeVar

Item = TypeVar("Item")

# Set for the kernels of `reviewlm report`: the seconds between two updates of a bar, which then goes to stderr.
TEXT_BAR_INTERVAL = "REVIEWLM_TEXT_BAR_INTERVAL"
STAGE = "REVIEWLM_STAGE"  # that such a kernel is running


def text_bars() -> dict[str, str]:
    """The environment in which bars go to stderr. A log gets fewer updates than a terminal."""
    return {TEXT_BAR_INTERVAL: "0.5" if sys.stderr.isatty() else "30"}


def progress(items: Iterable[Item], label: str) -> Iterable[Item]:
    """Iterate over `items` behind a bar that shows the time left, if that is known. An empty `label` means no bar."""
    if not label:
        return items
    from tqdm import tqdm

    layout = "      {desc} {percentage:3.0f}% |{bar:24}| {remaining} left"
    layout = layout if isinstance(items, Sized) else "      {desc} {n:,} steps, {elapsed} so far"
    layout += f" in {stage}" if (stage := os.environ.get(STAGE)) else ""
    options: dict[str, Any] = {"mininterval": float(os.environ.get(TEXT_BAR_INTERVAL, 0.5)), "miniters": 1}
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if hasattr(shell, "kernel") and TEXT_BAR_INTERVAL not in os.environ:
        options |= {"file": _CellLine(), "position": 0, "ascii": False}
    return tqdm(items, label, leave=False, bar_format=layout, smoothing=0, **options)


class _CellLine:
    """A file whose last write shows below a cell. It starts and ends as an output without data.

    A notebook would save a stream or a widget, and nbval would compare it.
    """

    def __init__(self) -> None:
        from IPython.display import display

        self._output = display({}, raw=True, display_id=True)

    def write(self, text: str) -> None:
        self._output.update({"text/plain": text.strip()} if text.strip() else {}, raw=True)
