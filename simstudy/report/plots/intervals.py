"""The zip plot of Morris, White and Crowther (2019)."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from simstudy.performance.measures import measured
from simstudy.performance.replicates import ReplicateFits
from simstudy.report.numbers import evenly_spaced
from simstudy.report.plots.legends import Entry, key
from simstudy.report.plots.marks import Z, of_estimand
from simstudy.report.plots.panels import GridShape, facets, remark
from simstudy.report.plots.selection import At, Estimands, Methods, select_fits
from simstudy.report.plots.theme import Width, style
from simstudy.report.plots.ticks import few_ticks
from simstudy.report.restyling import ByName, restyled

if TYPE_CHECKING:
    from simstudy.performance.results import Results

_MOST = 1000  # intervals in a panel: more than a printer resolves
_COLOURS = {"Covers": "#9DB0C3", "Misses": "#5B2A4A"}
_NOMINAL: dict[str, Any] = {"color": "black", "linewidth": 0.7, "linestyle": (0, (4, 2))}
_BAND: dict[str, Any] = {"color": "#DDAA33", "alpha": 0.45, "linewidth": 0}


@style()
def zip_plot(
    results: "Results",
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
    """Each replicate's interval about the truth, ranked by how nearly it misses.

    There is a panel for each method and scenario, whose colour changes at the coverage. Of over 1000
    intervals, 1000 at evenly spaced ranks are drawn.

    Parameters
    ----------
    results
        From `run`, `open_results` or `summarize`.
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
    view = select_fits(results, "estimate", estimand, methods, at)
    grid = facets(view, [], GridShape(aspect=0.95), ax, width, row, col)
    settings = results.outline.performance
    ranked = [_ranked(view.replicates(cell)) for _, (cell,) in grid.panels]
    frame = _frame(np.concatenate([np.r_[lower, upper] for _, lower, upper, _ in ranked]))
    for (panel, (cell,)), intervals in zip(grid.panels, ranked, strict=True):
        coverage = measured("coverage", view.replicates(cell), settings.mcse == "jackknife")
        if coverage.n_used:
            _zip(panel, *intervals, frame)
            margin = Z * np.nan_to_num(coverage.mcse)
            ends = np.clip([coverage.value - margin, coverage.value + margin], 0, 1)
            panel.axhspan(*100 * ends, gid="coverage", zorder=0.8, **_BAND)
            panel.axvline(0, color="black", linewidth=0.5)
            panel.axhline(100 * settings.level, gid="reference", **_NOMINAL)
        else:
            remark(panel, "No intervals,\nor no truth")
        panel.set(xlim=frame, ylim=(0, 100), yticks=[0, 25, 50, 75, 100])
        few_ticks(panel, grid.size[0])
    entries: list[Entry] = [(name, key(color=colour, linewidth=3)) for name, colour in _COLOURS.items()]
    entries += [("Nominal level", key(**_NOMINAL)), ("Coverage ± 1.96 MCSE", Patch(**_BAND))]
    across = of_estimand(view, f"{100 * settings.level:.6g}% interval") + ", minus the true value"
    return grid.finish(across, "Centile of |z|", entries)


def _ranked(found: ReplicateFits) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Centiles, limits less the truth, and misses.

    The rank is that of the error over the arm of the interval that points to the truth. For Wald intervals
    this orders as |z| does; for any interval it puts the misses on top.
    """
    covers = found.covers(found.truth)
    used = ~np.isnan(covers)
    lower, upper = ((limit - found.truth)[used] for limit in found.interval)
    error, misses = found.error[used], covers[used] == 0
    with np.errstate(all="ignore"):
        nearness = np.abs(error / np.where(error > 0, error - lower, upper - error))
    order = np.lexsort((np.where(error == 0, 0, nearness), misses))
    ranks = evenly_spaced(len(order), _MOST)
    drawn = order[ranks]
    return 100 * (ranks + 0.5) / max(len(order), 1), lower[drawn], upper[drawn], misses[drawn]


def _frame(limits: np.ndarray) -> tuple[float, float]:
    """All limits, except that a few huge intervals run off the edge rather than flatten the rest."""
    limits = np.r_[0, limits[np.isfinite(limits)]]
    low, high = np.quantile(limits, [0.02, 0.98])
    low, high = min(0, max(limits.min(), 2 * low - high)), max(0, min(limits.max(), 2 * high - low))
    pad = 0.03 * (high - low or 1)
    return low - pad, high + pad


def _zip(
    ax: Axes,
    y: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    misses: np.ndarray,
    frame: tuple[float, float],
) -> None:
    lower, upper = (np.nan_to_num(limit, neginf=frame[0], posinf=frame[1]) for limit in (lower, upper))
    thickness = np.clip(100 / len(y), 0.25, 1.2)
    for (name, colour), rows in zip(_COLOURS.items(), (~misses, misses), strict=True):
        look = {"color": colour, "linewidth": thickness, "label": name, "zorder": 1}
        ax.hlines(y[rows], lower[rows], upper[rows], rasterized=len(y) > 200, **look)
        # An interval of no width, as with no events, would not show.
        point = rows & (lower == upper)
        ax.plot(lower[point], y[point], "o", color=colour, markersize=1, rasterized=len(y) > 200)
