"""A measure with a row for each method."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure

from simstudy.report.plots import marks
from simstudy.report.plots.legends import key
from simstudy.report.plots.panels import facets, method_rows, row_remark
from simstudy.report.plots.selection import METHOD, At, Estimands, Methods, select
from simstudy.report.plots.theme import GRID, REFERENCE, Width, style
from simstudy.report.plots.ticks import few_ticks, row_ticks
from simstudy.report.restyling import ByName, restyled

if TYPE_CHECKING:
    from simstudy.performance.results import Results


@style()
def lollipop(
    results: "Results",
    measure: str = "bias",
    *,
    estimand: Estimands = None,
    methods: Methods = None,
    at: At = None,
    row: str | None = None,
    col: str | None = None,
    ax: Any = None,
    labels: ByName = None,
    colors: ByName = None,
    width: Width = None,
) -> Figure:
    """A stick from the ideal value (else 0) to each method's measure, with its 95% Monte Carlo interval.

    Parameters
    ----------
    results
        From `run`, `open_results` or `summarize`.
    measure
        The name of a performance measure.
    estimand
        A name, or a list for panels; by default the first that has what is shown.
    methods
        A name or a list, in the order to draw. "forest" stands for all its variants.
    at
        A level, or a list of levels, by factor, as in `{"size": 500}`; by default all.
    row
        The factor of the rows of panels, or "estimand"; by default chosen to fit the page.
    col
        The factor of the columns of panels.
    ax
        An axes, or an array with one for each panel; by default a new figure.
    labels
        Display text by name, besides the study's.
    colors
        By method, any colour that matplotlib knows.
    width
        "single" (85 mm), "double" (175 mm) or inches.

    Returns
    -------
    matplotlib.figure.Figure
    """
    results = restyled(results, labels, colors)
    view = select(results, measure, estimand, methods, at)
    shape, names = method_rows(view)
    grid = facets(view, [METHOD], shape, ax, width, row, col)
    ideal, truth = marks.ideal(grid.view), marks.shows_truth(grid.view)
    for panel, cells in grid.panels:
        for cell, *limits in zip(cells, *marks.limits(view, cells), strict=True):
            y, look = view.dims[METHOD].index(cell.method), view.looks[cell.method]
            if not np.isfinite(cell.value):
                row_remark(panel, y)
                continue
            start = cell.truth if truth else ideal or 0
            panel.plot([start, cell.value], [y, y], color=look.color, linewidth=0.7, gid="stick")
            panel.plot(limits, [y, y], color=look.color, gid=f"interval {cell.method}", **_INTERVAL)
            panel.plot([cell.value], [y], label=cell.method, markersize=4.5, **look.points())
            if truth:
                panel.plot([start], [y], gid="truth", **_TRUTH)
        if not truth:
            panel.axvline(ideal or 0, gid="reference", **REFERENCE)
        row_ticks(panel, names)
        few_ticks(panel, grid.size[0])
        panel.grid(axis="x", **GRID)
    return grid.finish(marks.measure_label(grid.view), "", [("True value", key(**_TRUTH))] if truth else [])


_TRUTH: dict[str, Any] = {"color": "black", "marker": "|", "markersize": 11, "linestyle": "none"}
_INTERVAL: dict[str, Any] = {"marker": "|", "markersize": 6, "linestyle": "none"}
