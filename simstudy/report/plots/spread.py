"""How estimates spread, and how Monte Carlo error falls as replicates are added."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from simstudy.performance.measures import measured
from simstudy.performance.replicates import ReplicateFits
from simstudy.performance.results import require_code
from simstudy.report.numbers import evenly_spaced
from simstudy.report.plots import marks
from simstudy.report.plots.legends import Entry, key
from simstudy.report.plots.looks import Look
from simstudy.report.plots.panels import facets, method_lines, method_rows, remark, row_remark
from simstudy.report.plots.selection import METHOD, At, Estimands, Methods, select, select_fits
from simstudy.report.plots.theme import GRID, REFERENCE, Width, style
from simstudy.report.plots.ticks import few_ticks, log_x, row_ticks
from simstudy.report.restyling import ByName, restyled

if TYPE_CHECKING:
    from simstudy.performance.results import Results

_MOST = 1000  # points in a strip
_BOX: dict[str, Any] = {"fill": False, "edgecolor": "black", "linewidth": 0.6, "zorder": 3}
_MEAN: dict[str, Any] = {"markerfacecolor": "white", "color": "black", "marker": "o", "linestyle": "none"}
_TRUTH: dict[str, Any] = {"color": "black", "linewidth": 0.8, "linestyle": (0, (3, 1.5)), "zorder": 2.5}


@style()
def distribution(
    results: "Results",
    of: str = "estimate",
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
    """A strip of each method's estimates, with their quartiles and mean, and the truth; a panel a scenario.

    Where the truth varies by replicate, the errors are drawn. Of over 1000 values, 1000 at evenly spaced
    ranks are drawn, the extremes among them.

    Parameters
    ----------
    results
        From `run`, `open_results` or `summarize`.
    of
        "estimate", "se", "p" or a prediction metric.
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
    view = select_fits(results, of, estimand, methods, at)
    shape, names = method_rows(view, row=0.3)
    grid = facets(view, [METHOD], shape, ax, width, row, col)
    errors = of == "estimate" and marks.truth_varies(grid.view)
    entries: list[Entry] = [("Mean", key(**_MEAN)), ("Quartiles", Rectangle((0, 0), 1, 1, **_BOX))]
    truths = False
    for panel, cells in grid.panels:
        for cell in cells:
            y, found = view.dims[METHOD].index(cell.method), view.replicates(cell)
            _strip(
                panel,
                found.error if errors else marks.quantity(found, of),
                y,
                cell.method,
                view.looks[cell.method],
            )
            if of == "estimate" and np.isfinite(cell.truth):
                panel.plot([0 if errors else cell.truth] * 2, [y - 0.5, y + 0.5], gid="truth", **_TRUTH)
                truths = True
        row_ticks(panel, names)
        few_ticks(panel, grid.size[0])
    entries += [("No error" if errors else "True value", key(**_TRUTH))] * truths
    across = marks.of_estimand(view, "Estimate minus true value" if errors else view.labels.measure(of))
    return grid.finish(across, "", entries)


def _strip(ax: Axes, values: np.ndarray, y: int, name: str, look: Look) -> None:
    values = np.sort(values[np.isfinite(values)])
    if not len(values):
        row_remark(ax, y)
        return
    drawn = values[evenly_spaced(len(values), _MOST)]
    jitter = np.random.default_rng(0).uniform(-0.33, 0.33, len(drawn))
    ax.plot(drawn, y + jitter, label=name, **marks.cloud(look, len(drawn)))
    lower, median, upper = np.quantile(values, [0.25, 0.5, 0.75])
    ax.add_patch(Rectangle((lower, y - 0.2), upper - lower, 0.4, gid=f"quartiles {name}", **_BOX))
    ax.plot([median] * 2, [y - 0.2, y + 0.2], color="black", linewidth=0.6, zorder=3)
    ax.plot([values.mean()], [y], gid=f"mean {name}", markersize=3.2, zorder=4, **_MEAN)


@style()
def mcse_against_replicates(
    results: "Results",
    measure: str = "bias",
    *,
    target: float | None = None,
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
    """A measure's MCSE after each number of replicates; a panel a scenario.

    Parameters
    ----------
    results
        From `run`, `open_results` or `summarize`.
    measure
        The name of a performance measure.
    target
        An MCSE at which to draw a line.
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
    require_code(results, [measure], "the MCSE after fewer replicates of")
    grid = facets(view, [METHOD], method_lines(view), ax, width, row, col)
    jackknife = results.outline.performance.mcse == "jackknife"
    most = max(results.outline.scenarios[cell.scenario].replicates for cell in grid.view.cells)
    fewest = int(np.clip(most // 10, 2, 20))
    for panel, cells in grid.panels:
        for place, cell in enumerate(cells):
            found = view.replicates(cell)
            total = len(found.failed)
            counts = np.unique(np.geomspace(min(fewest, total), total, 25).round().astype(int))
            errors = [
                measured(measure, _first(found, count), jackknife, results.outline).mcse for count in counts
            ]
            marked = list(range(len(counts) - 1 - place % min(5, len(counts)), -1, -5))
            panel.plot(counts, errors, label=cell.method, markevery=marked, **view.looks[cell.method].both())
        if not any(np.isfinite(cell.mcse) for cell in cells):
            remark(panel, "No values")
        if target is not None:
            panel.axhline(target, gid="reference", **REFERENCE)
        log_x(panel, most / fewest * (1 if grid.size[0] > 1.3 else 3))
        panel.update_datalim([(fewest, 0), (most, 0)])
        panel.grid(axis="y", **GRID)
    for panel, _ in grid.panels:
        panel.autoscale_view()
    for panel, _ in grid.panels:
        panel.set_ylim(bottom=0)
    entries = marks.method_entries(grid.view) + ([("Target", key(**REFERENCE))] if target is not None else [])
    return grid.finish("Replicates", f"MCSE: {marks.measure_label(grid.view)}", entries)


def _first(found: ReplicateFits, count: int) -> ReplicateFits:
    rows = np.arange(count)
    return replace(found.take(rows), reference=found.reference and found.reference.take(rows))
