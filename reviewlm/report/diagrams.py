"""The chapter's two drawings."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch

from reviewlm.report.figures import GREY, INK, WIDTH

Point = tuple[float, float]


def recurrence() -> Figure:
    """Figure 4.1: a recurrent network as a loop, and the same loop unrolled in time."""
    figure, axes = _canvas(height=2.3, right=10, top=2.4)
    for x, time in ((1, "t"), (5, "t-1"), (7, "t"), (9, "t+1")):
        _column(axes, x, f"$x_{{{time}}}$", "RNN", f"$y_{{{time}}}$", maths=True)
    _arrow(axes, (1.42, 1.15), (1.42, 0.85), bend=-2.2)
    axes.text(2.0, 1, "$h_t$", va="center", parse_math=True, size=11)
    axes.text(3.0, 1, "=", ha="center", va="center", size=18, color=GREY)
    for x, label in ((4, ""), (6, "$h_{t-1}$"), (8, "$h_t$")):
        _across(axes, x, 0.55, label)
    _arrow(axes, (9.45, 1), (10, 1))
    return figure


def many_to_many(inputs: Sequence[str], targets: Sequence[str]) -> Figure:
    """Figure 4.2: at each step, the prediction is compared with the next input."""
    figure, axes = _canvas(height=3.0, right=2 * len(inputs) + 1.3, top=3.3)
    for step, (word, target) in enumerate(zip(inputs, targets, strict=True)):
        x = 2.3 + 2 * step
        _column(axes, x, word, "LSTM", "softmax")
        _across(axes, x - 1, 0.45, f"$h_{step}, c_{step}$")
        axes.plot([x, x], [2.2, 2.75], color=GREY, linestyle=":")
        axes.text(x, 2.95, target, ha="center", va="center", size=11)
    for y, label in ((0, "input"), (2, "prediction"), (2.95, "target")):
        axes.text(0, y, label, va="center", color=GREY)
    return figure


def _canvas(height: float, right: float, top: float) -> tuple[Figure, Axes]:
    figure, axes = plt.subplots(figsize=(WIDTH, height))
    axes.set(xlim=(0, right), ylim=(-0.3, top))
    axes.axis("off")
    return figure, axes


def _column(axes: Axes, x: float, below: str, cell: str, above: str, maths: bool = False) -> None:
    box = {"boxstyle": "round,pad=0.7", "facecolor": "#e1eef7", "edgecolor": "#0173b2"}
    axes.text(x, 1, cell, ha="center", va="center", bbox=box, size=11)
    for y, text in ((0, below), (2, above)):
        axes.text(x, y, text, ha="center", va="center", parse_math=maths, size=11)
    _arrow(axes, (x, 0.2), (x, 0.68))
    _arrow(axes, (x, 1.32), (x, 1.8))


def _across(axes: Axes, x: float, reach: float, label: str) -> None:
    _arrow(axes, (x - reach, 1), (x + reach, 1))
    axes.text(x, 1.14, label, ha="center", parse_math=True, size=11)


def _arrow(axes: Axes, start: Point, end: Point, bend: float = 0) -> None:
    style = f"arc3,rad={bend}"
    axes.add_patch(
        FancyArrowPatch(start, end, arrowstyle="-|>", mutation_scale=12, connectionstyle=style, color=INK, lw=1)
    )
