"""The nested loop plot of Rücker and Schwarzer (2014): every scenario along one axis."""

from collections.abc import Sequence
from math import ceil
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from simstudy.core.arguments import as_list
from simstudy.core.errors import InputError
from simstudy.report.plots import marks
from simstudy.report.plots.labels import wrap
from simstudy.report.plots.legends import key
from simstudy.report.plots.panels import Grid, Panel, borrowed, given_axes, remark
from simstudy.report.plots.selection import (
    METHOD,
    At,
    Methods,
    SelectedCell,
    Selection,
    select,
    values,
)
from simstudy.report.plots.theme import GREY, GRID, REFERENCE, Width, inches, new_figure, style
from simstudy.report.restyling import ByName, restyled

if TYPE_CHECKING:
    from simstudy.performance.results import Results

_METHODS_A_PANEL = 4
_LINE, _STEPS = 0.12, 0.2  # inches, for a factor's text and its steps


@style()
def nested_loop(
    results: "Results",
    measure: str = "bias",
    *,
    order: Sequence[str] | None = None,
    estimand: str | None = None,
    methods: Methods = None,
    at: At = None,
    ax: Any = None,
    labels: ByName = None,
    colors: ByName = None,
    width: Width = None,
) -> Figure:
    """A step for each scenario, with a 95% Monte Carlo band, over a key to the factors' levels.

    Scenarios that the design leaves out take no room. Many methods are split over panels.

    Parameters
    ----------
    results
        From `run`, `open_results` or `summarize`.
    measure
        The name of a performance measure.
    order
        The factors from the outermost loop in; by default the most influential is outermost.
    estimand
        One name; by default the first that has what is shown.
    methods
        A name or a list, in the order to draw. "forest" stands for all its variants.
    at
        A level, or a list of levels, by factor, as in `{"size": 500}`; by default all.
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
    first = [view.dim(dim) for dim in as_list(order or [])]
    if METHOD in first or len(set(first)) < len(first):
        raise InputError(f"order: found {first}; allowed: factors, each once")
    loops = [dim for dim in first if dim in view.varying()] + view.by_influence(view.varying(METHOD, *first))
    steps = list(view.groups(loops))
    names = view.dims[METHOD]
    if ax is None:
        total = inches(width or ("double" if len(steps) > 12 else "single"))
        texts = _key_texts(view, loops, total - 0.8)
        count = ceil(len(names) / _METHODS_A_PANEL)
        heights = [2.2 if count == 1 else 1.6] * count
        heights[-1] += _key_height(texts)
        figure = new_figure(total, sum(heights) + 0.3 + 0.1 * count)
        axes = list(figure.subplots(count, squeeze=False, height_ratios=heights).flat)
        grid = Grid(
            view, figure, [Panel(one, []) for one in axes], (total - 0.8, heights[-1]), True, [METHOD]
        )
    else:
        axes = given_axes(ax, min(np.size(ax), len(names)) or 1, "at most one a method")
        grid = borrowed(view, [Panel(one, []) for one in axes], [METHOD])
        texts = _key_texts(view, loops, grid.size[0])
    for panel, group in zip(axes, np.array_split(np.arange(len(names)), len(axes)), strict=True):
        for place in group.tolist():
            found = view.groups(loops, view.groups([METHOD])[names[place],])
            _method(panel, view, [found[step][0] if step in found else None for step in steps], place)
        _frame(panel, view, len(steps), min(0.6, _key_height(texts) / grid.size[1]) * (panel is axes[-1]))
    _key(axes[-1], view, loops, steps, texts, min(0.6, _key_height(texts) / grid.size[1]))
    entries = marks.method_entries(view)
    if marks.shows_truth(view):
        entries.append(("True value", key(color="black", linewidth=0.6)))
    grid.finish("", marks.measure_label(view), entries)
    axes[-1].set_xlabel(f"{len(steps)} scenarios, in nested order" if loops else "")
    return grid.figure


def _method(ax: Axes, view: Selection, found: list[SelectedCell | None], place: int) -> None:
    name = view.dims[METHOD][place]
    absent = SelectedCell({}, 0, "", name, np.nan, np.nan, 0, np.nan)
    cells, look = [cell or absent for cell in found], view.looks[name]
    edges, heights = np.arange(len(cells) + 1), values(cells)
    if np.isnan(heights).all():
        return
    lower, upper = (np.repeat(limit, 2) for limit in marks.limits(view, cells))
    ax.fill_between(np.repeat(edges, 2)[1:-1], lower, upper, color=look.color, alpha=0.18, linewidth=0)
    ax.stairs(heights, edges, baseline=None, label=name, linewidth=0.9, zorder=2, **look.line())
    every = ceil(len(cells) / 25)
    marked = slice(place % _METHODS_A_PANEL * every // _METHODS_A_PANEL, None, every)
    ax.plot(edges[:-1][marked] + 0.5, heights[marked], markersize=3.2, **look.points())
    if marks.shows_truth(view):
        ax.stairs(values(cells, "truth"), edges, baseline=None, color="black", linewidth=0.6, gid="truth")


def _frame(ax: Axes, view: Selection, count: int, share: float) -> None:
    """The same scale in every panel, with the lowest `share` of the axes kept free for the key."""
    ideal = marks.ideal(view)
    drawn = [values(view.cells), *marks.limits(view, view.cells)]
    if ideal is not None:
        ax.axhline(ideal, gid="reference", **REFERENCE)
        drawn.append(np.array([ideal]))
    if marks.shows_truth(view):
        drawn.append(values(view.cells, "truth"))
    if np.isnan(drawn[0]).all():
        remark(ax, "No values")
        drawn.append(np.array([0, 1]))
    low, high = np.nanmin(np.concatenate(drawn)), np.nanmax(np.concatenate(drawn))
    pad = 0.05 * (high - low or abs(high) or 1)
    low, high = low - pad, high + pad
    ticks = np.asarray(MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high))
    ax.set(xticks=[], yticks=ticks[(low <= ticks) & (ticks <= high)], xlim=(0, count))
    ax.set_ylim(low - (high - low) * share / (1 - share), high)
    ax.spines["left"].set_bounds(low, high)
    ax.spines["bottom"].set_visible(False)
    ax.yaxis.label.set_y((1 + share) / 2)
    ax.grid(axis="y", **GRID)


def _key_texts(view: Selection, loops: list[str], room: float) -> list[str]:
    texts = []
    for dim in loops:
        levels = [view.labels.level(dim, level) for level in view.dims[dim]]
        levels = levels if len(levels) <= 12 else [*levels[:3], "…", levels[-1]]
        separator = "; " if "," in "".join(levels) else ", "
        texts.append(wrap(f"{view.labels.name(dim)}: {separator.join(levels)}", room, 7))
    return texts


def _key_height(texts: list[str]) -> float:
    return sum(_LINE * (text.count("\n") + 1) + _STEPS + 0.06 for text in texts)


def _key(
    ax: Axes, view: Selection, loops: list[str], steps: list[tuple], texts: list[str], share: float
) -> None:
    """For each factor, steps that rise with its levels in the order of its text."""
    scale, place = share / (_key_height(texts) or 1), ax.get_xaxis_transform()
    for index, dim in enumerate(loops):
        bottom = scale * _key_height(texts[index + 1 :]) + 0.005
        ranks = np.array([view.dims[dim].index(step[index]) for step in steps])
        heights = bottom + scale * _STEPS * 0.9 * ranks / ranks.max()
        x = np.repeat(np.arange(len(steps) + 1), 2)[1:-1]
        ax.plot(x, np.repeat(heights, 2), transform=place, color=GREY, linewidth=0.6, gid=f"key {dim}")
        ax.text(0.005, bottom + scale * _STEPS, texts[index], transform=ax.transAxes, size=7, va="bottom")
