"""A point for each replicate."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simstudy.core.errors import InputError, unknown
from simstudy.performance.replicates import reference_among
from simstudy.report.plots import marks
from simstudy.report.plots.legends import Entry, key
from simstudy.report.plots.panels import Grid, GridShape, facets, remark
from simstudy.report.plots.selection import METHOD, At, Methods, SelectedCell, Selection, select_fits
from simstudy.report.plots.theme import REFERENCE, Width, style
from simstudy.report.plots.ticks import few_ticks
from simstudy.report.restyling import ByName, restyled

if TYPE_CHECKING:
    from simstudy.performance.results import Results

_SHAPE = GridShape(aspect=0.95, columns=4, sharex=False, sharey=False)
_SOLID: dict[str, Any] = {"color": "black", "linewidth": 0.7, "zorder": 3}
_DASHED: dict[str, Any] = _SOLID | {"linestyle": (0, (4, 2))}


@style()
def se_against_estimate(
    results: "Results",
    *,
    estimand: str | None = None,
    methods: Methods = None,
    at: At = None,
    row: str | None = None,
    col: str | None = None,
    ax: Any = None,
    labels: ByName = None,
    colors: ByName = None,
    width: Width = None,
) -> Figure:
    """Each replicate's SE against its estimate, with the truth and the empirical SE.

    There is a panel for each method and scenario. Where the truth varies by replicate, the errors are drawn.

    Parameters
    ----------
    results
        From `run`, `open_results` or `summarize`.
    estimand
        One name; by default the first that has what is shown.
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
    view = select_fits(results, "se", estimand, methods, at)
    grid = facets(view, [], _SHAPE, ax, width, row, col)
    errors, entries = marks.truth_varies(grid.view), {}
    for panel, (cell,) in grid.panels:
        found = view.replicates(cell)
        x = found.error if errors else found.estimate
        if not _points(panel, grid, cell, x, found.se):
            continue
        if np.isfinite(x).sum() > 1:
            panel.axhline(np.nanstd(x, ddof=1), gid="empirical_se", **_SOLID)
            entries["SD of the errors" if errors else "Empirical SE"] = key(**_SOLID)
        if np.isfinite(cell.truth):
            panel.axvline(0 if errors else cell.truth, gid="truth", **_DASHED)
            entries["No error" if errors else "True value"] = key(**_DASHED)
    _same_scales(grid)
    across = marks.of_estimand(
        view, "Estimate minus true value" if errors else view.labels.measure("estimate")
    )
    return grid.finish(across, view.labels.measure("se"), list(entries.items()))


@style()
def method_against_method(
    results: "Results",
    of: str = "estimate",
    *,
    reference: str | None = None,
    estimand: str | None = None,
    methods: Methods = None,
    at: At = None,
    row: str | None = None,
    col: str | None = None,
    ax: Any = None,
    labels: ByName = None,
    colors: ByName = None,
    width: Width = None,
) -> Figure:
    """Each method against the reference on the same data sets; a panel for each method and scenario.

    Parameters
    ----------
    results
        From `run`, `open_results` or `summarize`.
    of
        "estimate", "se", "p" or a prediction metric.
    reference
        The method that the others are compared with; by default the study's.
    estimand
        One name; by default the first that has what is shown.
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
    view, reference = _compared(results, of, reference, estimand, methods, at)
    grid = facets(view, [], _SHAPE, ax, width, row, col)
    for panel, cell, ours, theirs in _pairs(grid, of, reference):
        if _points(panel, grid, cell, theirs, ours):
            ends = np.nanmin([ours, theirs]), np.nanmax([ours, theirs])
            panel.update_datalim(np.c_[ends, ends])
            panel.axline((ends[0], ends[0]), slope=1, gid="equality", **_SOLID)
    _same_scales(grid)
    grid.shown = [METHOD]
    quantity = marks.of_estimand(view, view.labels.measure(of))
    across, up = (f"{quantity}: {name}" for name in (view.labels.name(reference), _compared_name(grid)))
    return grid.finish(across, up, [("Equality", key(**_SOLID))])


@style()
def bland_altman(
    results: "Results",
    of: str = "estimate",
    *,
    reference: str | None = None,
    estimand: str | None = None,
    methods: Methods = None,
    at: At = None,
    row: str | None = None,
    col: str | None = None,
    ax: Any = None,
    labels: ByName = None,
    colors: ByName = None,
    width: Width = None,
) -> Figure:
    """Each method minus the reference against the mean of the two, with 95% limits of agreement.

    Parameters
    ----------
    results
        From `run`, `open_results` or `summarize`.
    of
        "estimate", "se", "p" or a prediction metric.
    reference
        The method that the others are compared with; by default the study's.
    estimand
        One name; by default the first that has what is shown.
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
    view, reference = _compared(results, of, reference, estimand, methods, at)
    grid = facets(view, [], _SHAPE, ax, width, row, col)
    for panel, cell, ours, theirs in _pairs(grid, of, reference):
        differences = ours - theirs
        if _points(panel, grid, cell, (ours + theirs) / 2, differences):
            mean = differences.mean()
            panel.axhline(0, **REFERENCE)
            panel.axhline(mean, gid="mean", **_SOLID)
            if len(differences) > 1:
                for sign in (-1, 1):
                    panel.axhline(mean + sign * marks.Z * differences.std(ddof=1), gid="limit", **_DASHED)
    _same_scales(grid)
    grid.shown = [METHOD]
    entries: list[Entry] = [("Mean difference", key(**_SOLID)), ("95% limits of agreement", key(**_DASHED))]
    across = marks.of_estimand(view, view.labels.measure(of)) + ": mean of the two methods"
    return grid.finish(across, f"{_compared_name(grid)} minus {view.labels.name(reference)}", entries)


def _compared(
    results: "Results", of: str, reference: str | None, estimand: str | None, methods: Methods, at: At
) -> tuple[Selection, str]:
    """The cells of the methods other than the reference, where the reference has one too."""
    view = select_fits(results, of, estimand, methods, at)
    everyone = select_fits(results, of, view.estimand, None, at)
    names = everyone.dims[METHOD]
    if reference is None:
        # Two methods that are named are compared with each other.
        among = view.dims[METHOD] if len(view.dims[METHOD]) > 1 else names
        reference = reference_among(among, results.outline.performance.reference)
    if reference not in names:
        raise InputError(f"reference for {view.estimand!r}: {unknown('method', reference, names)}")
    paired = {(cell.scenario, cell.estimand) for cell in everyone.cells if cell.method == reference}
    cells = [
        cell for cell in view.cells if cell.method != reference and (cell.scenario, cell.estimand) in paired
    ]
    if not cells:
        raise InputError(f"there is no method to compare with {reference!r} for {view.estimand!r}")
    return replace(view, cells=cells), reference


def _compared_name(grid: Grid) -> str:
    names = grid.view.dims[METHOD]
    return grid.view.labels.name(names[0]) if len(names) == 1 else "each method"


def _pairs(
    grid: Grid, of: str, reference: str
) -> Iterator[tuple[Axes, SelectedCell, np.ndarray, np.ndarray]]:
    """On the replicates that both methods completed."""
    for panel, (cell,) in grid.panels:
        ours, theirs = (
            marks.quantity(grid.view.replicates(one), of) for one in (cell, cell._replace(method=reference))
        )
        both = np.isfinite(ours) & np.isfinite(theirs)
        yield panel, cell, ours[both], theirs[both]


def _points(ax: Axes, grid: Grid, cell: SelectedCell, x: np.ndarray, y: np.ndarray) -> bool:
    """Draws every point, and tells whether there is any."""
    both = np.isfinite(x) & np.isfinite(y)
    if both.any():
        ax.plot(
            x[both], y[both], label=cell.method, **marks.cloud(grid.view.looks[cell.method], int(both.sum()))
        )
        few_ticks(ax, grid.size[0])
    else:
        remark(ax, "No values")
        ax.set(xticks=[], yticks=[])
    return bool(both.any())


def _same_scales(grid: Grid) -> None:
    """The methods of a scenario share their scales. Scenarios do not, as their truths differ."""
    alike: dict[tuple[int, str], list[Axes]] = {}
    for ax, (cell,) in grid.panels:
        if ax.lines:
            alike.setdefault((cell.scenario, cell.estimand), []).append(ax)
    for axes in alike.values():
        corners = np.vstack([ax.dataLim.get_points() for ax in axes])
        for ax in axes:
            ax.update_datalim(corners)
            ax.autoscale_view()
