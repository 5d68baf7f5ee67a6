"""The figures of a solution."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simstudy.core.errors import InputError
from simstudy.core.outline import Outline
from simstudy.report.plots.labels import Labels, literal
from simstudy.report.plots.legends import key, legend
from simstudy.report.plots.looks import Look, method_looks
from simstudy.report.plots.rows import label_axes, panels, title
from simstudy.report.plots.theme import REFERENCE, style
from simstudy.report.plots.ticks import plain_log_ticks
from simstudy.searching.cases import Case, Cases
from simstudy.searching.curve import Z
from simstudy.searching.search import Search

_MOST_PANELS = 24


@style()
def curves(cases: Cases, outline: Outline) -> Figure:
    question, labels = cases.question, _labels(outline)

    def draw(ax: Axes, own: list[Case], looks: dict[str, Look]) -> None:
        ax.axhline(question.target, **REFERENCE)
        for case in own:
            _curve(ax, case.search, looks[case.pair[1]])
        if all(case.search.axis.is_log for case in own) and any(case.search.levels for case in own):
            ax.set_xscale("log")
            plain_log_ticks(ax.xaxis)

    return _figure(
        cases, outline, cases.varied, draw, labels.name(question.factor), labels.measure(question.measure)
    )


@style()
def frontier(cases: Cases, outline: Outline) -> Figure:
    """The first other factor with several numeric levels is on the x axis, and the rest get panels."""
    if not cases.varied:
        raise InputError("a frontier needs another factor with several levels")
    question, labels = cases.question, _labels(outline)
    numeric = [name for name in cases.varied if type(outline.factors[name][0]) in (int, float)]
    across = (numeric or cases.varied)[0]
    levels: list[Any] = outline.factors[across]
    place = dict(zip(levels, levels if numeric else range(len(levels)), strict=True))

    def draw(ax: Axes, own: list[Case], looks: dict[str, Look]) -> None:
        for method, look in looks.items():
            found = sorted(
                (place[case.others[across]], answer.level, answer.lower, answer.upper)
                for case in own
                if case.pair[1] == method
                for answer in case.search.answers()
            )
            if found:
                x, level, lower, upper = np.array(found, float).T
                is_line = numeric and len(set(x)) == len(x)
                ax.errorbar(
                    x, level, [level - lower, upper - level], **(look.both() if is_line else look.points())
                )
        if not numeric or len(levels) <= 6:
            ax.set_xticks(list(place.values()), [literal(labels.level(across, level)) for level in levels])

    y = f"{labels.name(question.factor)} at which {labels.measure(question.measure)} = {question.target:g}"
    return _figure(
        cases, outline, [name for name in cases.varied if name != across], draw, labels.name(across), y
    )


def _labels(outline: Outline) -> Labels:
    """Left as they are, since the panels' helpers make them literal."""
    return Labels(outline.labels, outline.variants, str)


def _figure(
    cases: Cases,
    outline: Outline,
    by: list[str],
    draw: Callable[[Axes, list[Case], dict[str, Look]], None],
    x: str,
    y: str,
) -> Figure:
    """A panel for each estimand and each combination of the factors `by`."""
    labels, groups = _labels(outline), dict[str, list[Case]]()
    estimands, methods = (dict.fromkeys(case.pair[place] for case in cases.all) for place in (0, 1))
    for case in cases.all:
        parts = [labels.name(case.pair[0])] * (len(estimands) > 1) + [
            labels.levels({name: case.others[name] for name in by})
        ]
        groups.setdefault("; ".join(filter(None, parts)), []).append(case)
    figure, axes = panels(
        min(len(groups), _MOST_PANELS), 2.3 if len(groups) < 5 else 1.7, sharey=len(estimands) == 1
    )
    looks = method_looks(outline.methods, outline.study["methods"])
    for ax, (text, own) in zip(axes, groups.items(), strict=False):
        draw(ax, own, {name: looks[name] for name in methods})
        title(ax, text)
    label_axes(figure, x, y)
    heading = f"The first {len(axes)} of {len(groups):,} panels" if len(groups) > len(axes) else ""
    legend(figure, [(literal(labels.name(name)), key(**looks[name].both())) for name in methods], heading)
    return figure


def _curve(ax: Axes, search: Search, look: Look) -> None:
    """Points have their 95% intervals. The curve is drawn where it is fitted, and dots join the rest."""
    if not (levels := search.levels):
        return
    value, mcse = np.array([search.points[level][:2] for level in levels]).T
    ax.errorbar(levels, value, Z * mcse, elinewidth=0.5, markersize=2.5, alpha=0.6, **look.points())
    x, joined = search.axis.position(np.array(levels)), value.copy()
    for curve, answer in zip(search.curves(), search.answers(), strict=False):
        positions, inside = np.linspace(*curve.extent, 60), (curve.extent[0] <= x) & (x <= curve.extent[1])
        ax.plot(search.axis.level(positions), search.value_of(curve.at(positions)[0]), **look.line())
        joined[inside] = search.value_of(curve.at(x[inside])[0])
        ax.axvspan(answer.lower, answer.upper, color=look.color, alpha=0.2, linewidth=0)
        ax.axvline(answer.level, color=look.color, linewidth=0.5)
    ax.plot(levels, joined, color=look.color, linewidth=0.5, linestyle=":")
