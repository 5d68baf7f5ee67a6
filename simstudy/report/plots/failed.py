"""Where fits failed, and how."""

from collections import defaultdict
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from simstudy.core.errors import InputError
from simstudy.performance.summaries import STATUSES
from simstudy.report.plots.labels import wrap
from simstudy.report.plots.legends import Entry
from simstudy.report.plots.panels import Grid, Panel, borrowed, given_axes, remark, rows_height
from simstudy.report.plots.selection import (
    METHOD,
    At,
    Methods,
    Selection,
    chosen_methods,
    select,
    wanted_levels,
)
from simstudy.report.plots.theme import Width, inches, new_figure, style
from simstudy.report.plots.ticks import few_ticks, row_ticks
from simstudy.report.restyling import ByName, restyled

if TYPE_CHECKING:
    from simstudy.performance.results import Results

Bar = tuple[str, tuple[int, ...]]  # its label, and the fits of each status

# Greys and hatches, since colours mean methods.
_FILLS = (("0.8", ""), ("0.35", ""), ("white", "/////"), ("black", ""), ("white", "xxxxx"))


@style()
def failures(
    results: "Results",
    *,
    estimand: str | None = None,
    methods: Methods = None,
    at: At = None,
    most: int = 20,
    ax: Any = None,
    labels: ByName = None,
    width: Width = None,
) -> Figure:
    """A bar, split by status, for each method and scenario with failed fits, the worst first.

    Parameters
    ----------
    results
        From `run`, `open_results` or `summarize`.
    estimand
        One name; by default all.
    methods
        A name or a list, in the order to draw. "forest" stands for all its variants.
    at
        A level, or a list of levels, by factor, as in `{"size": 500}`; by default all.
    most
        The most bars. Beyond it, the methods take turns to show their worst.
    ax
        An axes, or an array with one for each panel; by default a new figure.
    labels
        Display text by name, besides the study's.
    width
        "single" (85 mm), "double" (175 mm) or inches.

    Returns
    -------
    matplotlib.figure.Figure
    """
    results = restyled(results, labels)
    if most < 1:
        raise InputError(f"most: found {most!r}; allowed: 1 or more bars")
    view, counts = _counts(results, estimand, methods, at)
    every = _bars(view, counts)
    bars = sorted(every[:most], key=_share_ok)
    note = f"{most} of {len(every)} bars: the worst of each method" if len(every) > most else ""
    total = inches(width or ("double" if any(len(text) > 30 for text, _ in bars) else "single"))
    texts = [wrap(text, 0.55 * total, 7) for text, _ in bars]
    if ax is None:
        high = rows_height(texts, 0.19)
        figure = new_figure(total, max(high, 0.5) + 0.6)
        grid = Grid(view, figure, [Panel(figure.subplots(), [])], (total / 2, high), True, [METHOD])
    else:
        grid = borrowed(view, [Panel(given_axes(ax, 1, "")[0], [])], [METHOD])
    panel = grid.panels[0].ax
    if not bars:
        remark(panel, f"None of {sum(map(sum, counts.values())):,} fits failed")
        panel.set(yticks=[], xlim=(0, 1))
        return grid.finish("Share of fits that failed", "")
    shares = np.array([np.divide(found[1:], sum(found)) for _, found in bars])
    entries: list[Entry] = []
    for status, share, end, (fill, hatch) in zip(
        STATUSES[1:], shares.T, shares.cumsum(1).T, _FILLS, strict=True
    ):
        if share.any():
            look: dict[str, Any] = {"facecolor": fill, "hatch": hatch, "edgecolor": "black", "linewidth": 0.4}
            panel.barh(range(len(bars)), share, 0.7, end - share, label=status, **look)
            entries.append((status.capitalize(), Patch(**look)))
    for y, (end, (_, found)) in enumerate(zip(shares.sum(1), bars, strict=True)):
        text = f"{sum(found[1:]):,}/{sum(found):,}"
        panel.annotate(text, (end, y), (3, 0), textcoords="offset points", va="center", size=6.5)
    row_ticks(panel, texts)
    few_ticks(panel, grid.size[0])
    panel.set_xlim(0, min(1, 1.25 * shares.sum(1).max()))
    return grid.finish("Share of fits that failed", "", entries, note)


def _counts(
    results: "Results", estimand: str | None, methods: Methods, at: At
) -> tuple[Selection, dict[tuple[int, str, str], tuple[int, ...]]]:
    """The fits of each status by scenario, estimand and method."""
    outline, table = results.outline, results.summaries.counts
    table = table[table["method"].isin(chosen_methods(outline, methods))]
    if estimand is not None:
        view = select(results, "failure_rate", estimand, methods, at)
        table = table[table["estimand"].isin({cell.estimand for cell in view.cells})]
        scenarios = {cell.scenario for cell in view.cells}
    else:  # the view only names the levels
        view = select(results, "failure_rate", results.summaries.counts["estimand"].iloc[0], None, at)
        wanted = wanted_levels(outline.factors, at)
        scenarios = {
            index
            for index, one in enumerate(outline.scenarios)
            if all(one.levels[k] in wanted[k] for k in wanted)
        }
    table = table[table["_scenario"].isin(scenarios)]
    return view, {row[:3]: row[3:] for row in table.itertuples(index=False, name=None)}


def _bars(view: Selection, counts: dict[tuple[int, str, str], tuple[int, ...]]) -> list[Bar]:
    """Estimands for which a method failed equally often share a bar."""
    outline = view.results.outline
    alike: dict[tuple[int, str], dict[tuple[int, ...], list[str]]] = defaultdict(lambda: defaultdict(list))
    for (scenario, estimand, method), found in counts.items():
        alike[scenario, method][found].append(estimand)
    varying = [dim for dim in view.varying() if dim in outline.factors]
    bars: dict[str, list[Bar]] = defaultdict(list)
    for (scenario, method), kinds in alike.items():
        levels = view.labels.levels({dim: outline.scenarios[scenario].levels[dim] for dim in varying})
        for found, estimands in kinds.items():
            if any(found[1:]):
                which = f" for {', '.join(map(view.labels.name, estimands))}" if len(kinds) > 1 else ""
                bars[method].append(
                    (view.labels.name(method) + which + (f": {levels}" if levels else ""), found)
                )
    turns = zip_longest(*(sorted(found, key=_share_ok) for found in bars.values()))
    return [bar for turn in turns for bar in sorted(filter(None, turn), key=_share_ok)]


def _share_ok(bar: Bar) -> float:
    return bar[1][0] / sum(bar[1])
