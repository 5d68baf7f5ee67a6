"""A measure against a factor."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.transforms import ScaledTranslation

from simstudy.core.errors import InputError
from simstudy.core.spec import factors_in
from simstudy.report.plots import marks
from simstudy.report.plots.legends import key
from simstudy.report.plots.panels import Grid, facets, method_lines, remark
from simstudy.report.plots.selection import (
    DECILE,
    ESTIMAND,
    METHOD,
    At,
    Estimands,
    Methods,
    SelectedCell,
    Selection,
    is_numeric,
    select,
    values,
)
from simstudy.report.plots.theme import GRID, REFERENCE, Width, style
from simstudy.report.plots.ticks import category_ticks, level_ticks, log_suits, log_x
from simstudy.report.restyling import ByName, restyled

if TYPE_CHECKING:
    from simstudy.performance.results import Results


@style()
def measure(
    results: "Results",
    measure: str = "bias",
    x: str | None = None,
    *,
    estimand: Estimands = None,
    methods: Methods = None,
    at: At = None,
    row: str | None = None,
    col: str | None = None,
    share_y: bool = True,
    log: bool | None = None,
    ax: Any = None,
    labels: ByName = None,
    colors: ByName = None,
    width: Width = None,
) -> Figure:
    """A measure against a factor, with 95% Monte Carlo intervals: a line a method, a panel for the rest.

    Parameters
    ----------
    results
        From `run`, `open_results` or `summarize`.
    measure
        The name of a performance measure.
    x
        A factor, an estimand's "time", a method's varied setting, or "decile" (of true risk). By default the
        one that explains most of the differences.
    estimand
        A name, or a list for panels; by default the first that has what is shown.
    methods
        A name or a list, in the order to draw. "forest" stands for all its variants.
    at
        A level, or a list of levels, by factor, as in `{"size": 500}`; by default all.
    row
        The factor of the rows of panels, or "estimand" or "method"; by default chosen to fit the page.
    col
        The factor of the columns of panels.
    share_y
        Give all panels one y axis.
    log
        Whether x has a log scale; by default its levels decide.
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
    view = select(results, measure, estimand, methods, at, along=x)
    x = best_x(view, row, col) if x is None else view.dim(x)
    shown = [x] if METHOD in (row, col) else [x, METHOD]
    is_nested = _is_nested(view, x, view.varying(*shown))
    shape = method_lines(view)._replace(sharex=not is_nested, sharey=share_y)
    grid = facets(view, shown, shape, ax, width, row, col)
    view = grid.view
    joined = is_numeric(view.dims[x]) and len(view.dims[x]) > 1
    everywhere = sorted(view.dims[x]) if joined else view.dims[x]
    extra = 0.0 if is_nested else _x_axis(grid, grid.axes, x, everywhere, joined, log)
    # Methods stand a little apart, so that neither equal values nor intervals hide each other.
    room = 72 * grid.size[0] / len(everywhere) * (0.2 if joined else 0.7)
    step = (
        0 if x == METHOD or METHOD not in shown else min(1.5 if joined else 7, room / len(view.dims[METHOD]))
    )
    for panel, cells in grid.panels:
        levels = everywhere
        if is_nested:
            levels = [level for level in everywhere if any(cell.at.get(x) == level for cell in cells)]
            extra = max(extra, _x_axis(grid, [panel], x, levels, joined, log))
        places = dict(zip(levels, levels if joined else range(len(levels)), strict=True))
        for (name,), series in view.groups([METHOD], cells).items():
            shift = step * (view.dims[METHOD].index(name) - (len(view.dims[METHOD]) - 1) / 2)
            if x in series[0].at:
                _series(panel, view, {cell.at[x]: cell for cell in series}, places, joined, shift)
            else:
                _level_line(panel, view, series[0])
        if (ideal := marks.ideal(view)) is not None:
            panel.axhline(ideal, gid="reference", **REFERENCE)
            panel.update_datalim([(0, ideal)], updatex=False)
        if np.isnan(values(cells)).all():
            remark(panel, "No values")
        panel.grid(axis="y", **GRID)
        panel.autoscale_view()
    if grid.own:
        grid.figure.set_figheight(grid.figure.get_figheight() + extra)
    if np.isnan(values(view.cells)).all():
        for panel in grid.axes:
            panel.set_yticks([])
    entries = [] if x == METHOD or METHOD not in shown else marks.method_entries(view, lines=joined)
    if marks.shows_truth(view):
        entries.append(("True value", key(**marks.TRUTH.points(), markersize=14)))
    plain = x in results.outline.factors or x in results.outline.labels
    across = (
        ""
        if x in (METHOD, ESTIMAND)
        else "Decile of true risk"
        if x == DECILE and not plain
        else view.labels.name(x)
    )
    return grid.finish(across, marks.measure_label(view), entries)


def best_x(view: Selection, *taken: str | None) -> str:
    """Numbers come before names, and three levels before two. A power runs along the sample size."""
    candidates, size = view.by_influence(view.varying(METHOD, ESTIMAND, *taken)), _factors_of_size(view)

    def merit(dim: str) -> tuple[bool, ...]:
        levels = view.dims[dim]
        return is_numeric(levels), view.measure == "rejection" and dim in size, len(levels) > 2

    return max(candidates, key=merit, default=METHOD)


def _factors_of_size(view: Selection) -> set[str]:
    data = view.results.outline.study.get("data")
    stated = [data.get("n"), data.get("stop_at_events")] if isinstance(data, dict) else []
    return {"n", "size", *factors_in(stated)}


def _is_nested(view: Selection, x: str, by: list[str]) -> bool:
    """Whether panels have levels of their own. Numbers keep one axis, as long as the panels share any."""
    panels = [{cell.at[x] for cell in cells if x in cell.at} for cells in view.groups(by).values()]
    if x == METHOD or not all(panels) or all(levels == panels[0] for levels in panels):
        return False
    return not (is_numeric(view.dims[x]) and set.intersection(*panels))


def _x_axis(grid: Grid, axes: list[Axes], x: str, levels: list[Any], joined: bool, log: bool | None) -> float:
    """Returns the inches that its labels add."""
    labels = grid.view.labels
    texts = [labels.name(level) if x in (METHOD, ESTIMAND) else labels.level(x, level) for level in levels]
    if log and not (joined and levels[0] > 0):
        raise InputError(f"log=True needs positive numbers on x; the levels of {x} are {levels}")
    logged = joined and (log_suits(levels) if log is None else log)
    extra = 0.0
    for ax in axes:
        if not joined:
            extra = category_ticks(ax, texts, grid.size[0])
            ax.set_xlim(-0.5, len(levels) - 0.5)
            continue
        if logged:
            log_x(ax, levels[-1] / levels[0])
        if len(levels) <= 10:
            level_ticks(ax.xaxis, levels, np.log(levels) if logged else np.array(levels), texts, grid.size[0])
        ax.set_xmargin(0.08)
        ax.update_datalim([(levels[0], 0), (levels[-1], 0)], updatey=False)
    return extra


def _series(
    ax: Axes,
    view: Selection,
    found: dict[Any, SelectedCell],
    places: dict[Any, Any],
    joined: bool,
    shift: float,
) -> None:
    cells = [found[level] for level in places if level in found]
    x = np.array([places[level] for level in places if level in found], float)
    name = cells[0].at[METHOD]
    look = marks.series_look(view, name)
    moved = ax.transData + ScaledTranslation(shift / 72, 0, ax.figure.dpi_scale_trans)
    lower, upper = marks.limits(view, cells)
    bars = np.stack([np.c_[x, lower], np.c_[x, upper]], axis=1)
    ax.add_collection(
        LineCollection(
            list(bars), colors=look.color, linewidths=0.7, transform=moved, gid=f"interval {name}"
        ),
        autolim=False,
    )
    size = 3.8 if len(x) * len(view.dims[METHOD]) <= 30 else 2.8
    drawn = look.both() if joined else look.points()
    ax.plot(x, values(cells), transform=moved, label=name, markersize=size, **drawn)
    ax.update_datalim(np.vstack([np.c_[x, values(cells)], *bars]))
    if marks.shows_truth(view):
        truths = values(cells, "truth")
        ax.plot(x, truths, transform=moved, gid="truth", markersize=14, zorder=3, **marks.TRUTH.points())
        ax.update_datalim(np.c_[x, truths])


def _level_line(ax: Axes, view: Selection, cell: SelectedCell) -> None:
    """A method that does not have the setting on x."""
    if np.isfinite(cell.value):
        look = view.looks[cell.method]
        ax.axhline(cell.value, label=cell.method, clip_on=False, **look.both())
        (lower,), (upper,) = marks.limits(view, [cell])
        if np.isfinite(lower):
            ax.axhspan(lower, upper, color=look.color, alpha=0.15, linewidth=0)
