"""What the figures of a cohort share."""

from math import ceil
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simstudy.cohorts.tables import p_text
from simstudy.report.numbers import evenly_spaced
from simstudy.report.plots.labels import literal, wrap
from simstudy.report.plots.theme import REFERENCE, WIDTHS, new_figure

Drawn = tuple[str, str, Figure]
DOTS: dict[str, Any] = {"linestyle": "none", "marker": "o", "markeredgewidth": 0, "rasterized": True}
_MOST_DOTS = 5000


def panels(
    count: int, height: float = 2.2, across: int | None = None, **shared: Any
) -> tuple[Figure, list[Axes]]:
    """`height` is that of a row. By default up to four panels stand in one."""
    across = across or (count if count <= 4 else 3 if count in (5, 6, 9) else 4)
    rows = ceil(count / across)
    figure = new_figure("single" if across == 1 else "double", rows * height + 0.3)
    axes = list(figure.subplots(rows, across, squeeze=False, **shared).flat)
    for place in range(count, len(axes)):
        axes[place - across].tick_params(labelbottom=True)
        axes[place].remove()
    return figure, axes[:count]


def title(ax: Axes, text: str) -> None:
    across = ax.get_subplotspec().get_geometry()[1]  # type: ignore[union-attr]
    width = WIDTHS["single" if across == 1 else "double"] / across - 0.3
    ax.set_title(wrap(literal(text), width))


def label_axes(figure: Figure, x: str, y: str) -> None:
    """Once for all panels."""
    y = wrap(literal(y), figure.get_figheight() - 0.5)
    if len(figure.axes) == 1:
        figure.axes[0].set(xlabel=wrap(literal(x), 2.8), ylabel=y)
    else:
        figure.supxlabel(literal(x))
        figure.supylabel(y, multialignment="center")


def diagonal(ax: Axes, top: float) -> None:
    """A square panel from 0 to `top`, with the line of equality."""
    top = max(top, 1e-6)
    ax.plot([0, top], [0, top], **REFERENCE)
    ax.set(xlim=(0, top), ylim=(0, top), box_aspect=1)
    ax.locator_params(nbins=5, steps=[1, 2, 5, 10])


def thinned_positions(values: np.ndarray, most: int = _MOST_DOTS) -> np.ndarray:
    """The positions of at most `most` values, evenly spread over their order, with both ends."""
    return np.argsort(values, kind="stable")[evenly_spaced(len(values), most)]


def p_phrase(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p_text(p)}"
