"""Panels in rows, for figures that are not of a study's results."""

from math import ceil
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simstudy.report.plots.labels import literal, wrap
from simstudy.report.plots.theme import WIDTHS, new_figure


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
