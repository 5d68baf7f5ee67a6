"""A mechanism's own hazards and incidences."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simstudy.core.arguments import as_list
from simstudy.core.errors import InputError, unknown
from simstudy.core.outline import Level, Outline
from simstudy.performance.results import Results
from simstudy.report.plots.labels import Labels, time_label, wrap
from simstudy.report.plots.legends import key, legend
from simstudy.report.plots.looks import nth_look
from simstudy.report.plots.panels import given_axes, remark
from simstudy.report.plots.selection import At, wanted_levels
from simstudy.report.plots.theme import GRID, Width, inches, new_figure, style

_CURVES = {"hazard": "Cause-specific hazard", "incidence": "Cumulative incidence", "net_risk": "Net risk"}
_POINTS = 200


@runtime_checkable
class HasCurves(Protocol):
    """The population of a competing-risks mechanism."""

    def curves(self, times: np.ndarray) -> Mapping[str, Any]: ...


@runtime_checkable
class HasMechanism(Protocol):
    """A study, or the results of one."""

    @property
    def outline(self) -> Outline: ...

    def population(self, **levels: Any) -> Any: ...


@style()
def mechanism(
    source: HasMechanism | Results,
    by: str | None = None,
    *,
    curves: str | Sequence[str] = ("hazard", "incidence"),
    until: float | None = None,
    at: At = None,
    ax: Any = None,
    width: Width = None,
) -> Figure:
    """The true curves of a study's population. Those of a user's generator are estimated from many subjects.

    Parameters
    ----------
    source
        A study, or its results.
    by
        A factor. Each cause then has a row, and each level a line.
    curves
        A column for each of "hazard", "incidence" and "net_risk" that is named.
    until
        The last time; by default the end of follow-up, or without one twice the horizon.
    at
        The levels at which the other factors are held; by default the first that fit.
    ax
        An axes, or an array with one for each panel; by default a new figure.
    width
        "single" (85 mm), "double" (175 mm) or inches.

    Returns
    -------
    matplotlib.figure.Figure
    """
    kinds = as_list(curves)
    if unknown_names := [kind for kind in kinds or [None] if kind not in _CURVES]:
        raise InputError(unknown("curve", unknown_names[0], _CURVES))
    if until is not None and not 0 < until < np.inf:
        raise InputError(f"until: found {until!r}; allowed: a positive time")
    if not isinstance(source, HasMechanism):
        raise InputError("these results have no mechanism: their estimates were made elsewhere")
    outline = source.outline
    scenarios, labels = _scenarios(outline, by, at), Labels(outline.labels, outline.variants)
    populations = [source.population(**levels) for levels in scenarios]
    if not all(isinstance(population, HasCurves) for population in populations):
        raise InputError("only survival data have hazards to draw; this study has other data")
    lines: dict[tuple[str, str], tuple[np.ndarray, Any]] = {}  # by the names of the row and the line
    for levels, population in zip(scenarios, populations, strict=True):
        times = np.linspace(0, until or population.last_time, _POINTS + 1)
        for cause, found in population.curves(times).items():
            names = (labels.name(cause), labels.levels({by: levels[by]})) if by else ("", labels.name(cause))
            lines[names] = times, found
    rows, series = (list(dict.fromkeys(names)) for names in zip(*lines, strict=True))

    if ax is None:
        total = inches(width or ("single" if len(kinds) == 1 else "double"))
        figure = new_figure(total, len(rows) * min(2.3 if len(rows) == 1 else 1.9, 8 / len(rows)) + 0.3)
        axes = list(figure.subplots(len(rows), len(kinds), sharex=True, squeeze=False).flat)
    else:
        axes = given_axes(ax, len(rows) * len(kinds), "one for each curve" + (" of each cause" if by else ""))
        figure = axes[0].figure.figure  # type: ignore[assignment]
    # Shades of one scale, since the distinct colours mean methods.
    shades = colormaps["viridis"](np.linspace(0, 0.68, len(series)))
    looks = {name: nth_look(place).line() | {"color": shades[place]} for place, name in enumerate(series)}
    for place, panel in enumerate(axes):
        row, kind = rows[place // len(kinds)], kinds[place % len(kinds)]
        heights = []
        for name in [name for name in series if (row, name) in lines]:
            times, found = lines[row, name]
            heights.append(getattr(found, kind))
            panel.plot(times, heights[-1], label=name, **looks[name])
        _frame(panel, kind, np.array(heights))
        panel.set(title=wrap(row, 2.5), ylabel=_CURVES[kind])
        if ax is not None or row == rows[-1]:
            panel.set_xlabel(
                labels.name("time")
                if "time" in outline.labels
                else time_label(outline.study.get("time_unit", ""))
            )
    held = {
        name: level for name, level in scenarios[0].items() if name != by and len(outline.factors[name]) > 1
    }
    entries = [(name, key(**look)) for name, look in looks.items()]
    legend(figure if ax is None else axes[0], entries, labels.levels(held))
    return figure


def _scenarios(outline: Outline, by: str | None, at: At) -> list[dict[str, Level]]:
    """The first scenario at `at`, and those that differ from it only in `by`."""
    if by is not None and by not in outline.factors:
        raise InputError(unknown("factor", by, outline.factors))
    wanted = wanted_levels(outline.factors, at)
    if varied := [name for name, levels in wanted.items() if name != by and len(levels) > 1]:
        raise InputError(f"at: {varied[0]} has several levels; choose one, or pass by={varied[0]!r}")
    fitting = [one.levels for one in outline.scenarios if all(one.levels[k] in wanted[k] for k in wanted)]
    if not fitting:
        raise InputError(f"the design has no scenario at {dict(at or {})}")
    return [one for one in fitting if all(one[name] == fitting[0][name] for name in one if name != by)]


def _frame(ax: Axes, kind: str, heights: np.ndarray) -> None:
    ax.set_xmargin(0)
    ax.grid(axis="y", **GRID)
    if not np.isfinite(heights).any():
        remark(ax, "Not defined")
        return
    top = np.nanmax(heights)
    if kind == "hazard":  # one that is infinite at 0 runs off the top rather than flatten the rest
        top = min(top, 2 * np.nanmax(heights[:, _POINTS // 20 :]) or top)
    ax.set_ylim(0, 1.05 * top or 1)
