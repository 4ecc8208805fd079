"""The look that all figures share."""

import io
from collections.abc import Iterable

import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.image import imread

WIDTH = 9.0  # inches: the width of the page's text
DPI, PAGE_DPI = 140, 90  # pixels to an inch, as saved and as shown
INK, GREY = "#1f2933", "#7b8794"
# From seaborn's colour-blind palette. The spare ones are far from these.
_COLOURS = {"wide": "#0173b2", "narrow": "#de8f05", "narrow-zero": "#029e73", "steered": "#cc78bc", "fluent": "#d55e00"}
_SPARE_COLOURS = ("#332288", "#882255", "#117733", "#56b4e9", "#000000")


def colours(models: Iterable[str]) -> dict[str, str]:
    """By name: those of the built-in models, of `real` reviews, and a different one for each other of these."""
    own = [name for name in models if name not in _COLOURS]
    spare = [*_SPARE_COLOURS, *sns.color_palette("husl", len(own)).as_hex()]
    return _COLOURS | {"real": GREY} | dict(zip(own, spare, strict=False))


def use_theme() -> None:
    sns.set_theme(
        style="whitegrid",
        palette="colorblind",
        font="DejaVu Sans",  # comes with matplotlib, so figures are the same everywhere
        font_scale=0.85,
        rc={
            "figure.figsize": (WIDTH, 3.6),
            "figure.constrained_layout.use": True,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "grid.color": "#e8ebee",
            "text.color": INK,
            "legend.frameon": False,
            "text.parse_math": False,  # a "$" in a cluster's name is a dollar sign
            "pdf.fonttype": 42,
        },
    )


def render(figure: Figure) -> tuple[bytes, bytes]:
    """The figure as PNG and as PDF. It is cut to what it holds, which long labels can push past its edge."""
    png, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", dpi=DPI, bbox_inches="tight")
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None}, bbox_inches="tight")
    return png.getvalue(), pdf.getvalue()


def shown_width(png: bytes) -> int:
    """In a page's pixels, so that the letters of all figures are of one size."""
    return round(imread(io.BytesIO(png)).shape[1] * PAGE_DPI / DPI)
