"""The one style: sizes, fonts, and figures that need neither pyplot nor a display."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real
from typing import Any

import matplotlib.style
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from simstudy.core.errors import InputError, unknown
from simstudy.report.plots.looks import LOOKS

Width = str | float | None
WIDTHS = {"single": 3.35, "double": 6.9}  # inches: columns of 85 and 175 mm
GREY = "0.4"
GRID: dict[str, Any] = {"color": "0.92", "linewidth": 0.5}
REFERENCE: dict[str, Any] = {"color": GREY, "linewidth": 0.6, "linestyle": "-", "zorder": 1.5}

# These are read when a file is written, not when an artist is made.
FILE_SETTINGS: dict[Any, Any] = {
    "pdf.fonttype": 42,
    "ps.fonttype": 42,
    "svg.hashsalt": "simstudy",
    "savefig.dpi": 300,
}
_SETTINGS = FILE_SETTINGS | {
    "font.family": "DejaVu Sans",  # ships with matplotlib, so figures are the same everywhere
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.titlepad": 4,
    "axes.titley": 1.0,  # nothing stands above an axes, and looking for it slows every draw
    "figure.titlesize": 8,
    "figure.labelsize": 8,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "legend.fontsize": 7.5,
    "legend.frameon": False,
    "legend.handlelength": 2.8,
    "legend.columnspacing": 1.4,
    "legend.labelspacing": 0.35,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.prop_cycle": cycler(color=[look.color for look in LOOKS]),
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.8,
    "lines.markeredgewidth": 0.7,
    "image.cmap": "cividis",
}


@contextmanager
def style() -> Iterator[None]:
    """The style, as `with style():` or `@style()`. The user's rcParams come back afterwards."""
    with matplotlib.style.context(_SETTINGS, after_reset=True):
        yield


class StyledFigure(Figure):
    """Keeps the style when it is drawn later, and shows in a notebook."""

    def draw(self, renderer: Any) -> None:
        with style():  # ticks are made only now
            super().draw(renderer)

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with rc_context(FILE_SETTINGS):
            super().savefig(*args, **kwargs)

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=130)
        return image.getvalue()


def inches(width: str | float) -> float:
    if isinstance(width, Real) and 1 <= float(width) <= 50:
        return float(width)
    if not isinstance(width, str) or width not in WIDTHS:
        raise InputError(unknown("width", width, [*WIDTHS, "a number of inches from 1 to 50"]))
    return WIDTHS[width]


def new_figure(width: str | float = "single", height: float = 2.7) -> Figure:
    """An empty figure; `height` is in inches. Call it, and draw, inside `style()`."""
    return StyledFigure((inches(width), height), layout="constrained")
