"""A nomogram as rulers."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from simstudy.cohorts.figures.layout import Drawn
from simstudy.cohorts.nomogram import Axis
from simstudy.cohorts.results import Findings
from simstudy.core.prose import level_text
from simstudy.core.round_numbers import round_step
from simstudy.report.plots.labels import literal, wrap
from simstudy.report.plots.theme import GRID, new_figure, style

_RISKS = (0.1, 0.5, 0.9, 0.01, 0.05, 0.2, 0.3, 0.7, 0.02, 0.4, 0.6, 0.8, 0.15, 0.03, 0.005, 0.001, 0.95, 0.99)
_LETTER = 1.15  # the width of a character, in points of the ruler
_ROW = 0.43  # inches


class _Ruler(NamedTuple):
    name: str
    places: Sequence[float]  # from 0 to 100, in the order in which they claim room for their labels
    labels: Sequence[str]
    is_scale: bool = True  # so that ticks without room may go


@style()
def nomogram(result: Findings, model: str) -> Drawn:
    found = result.nomograms[model]
    parts = [ruler for axis in found.axes for ruler in _rulers(result, axis)]
    # The last two rulers span the totals that patients have.
    totals = found.total(result.cohort.covariates)
    step = round_step(np.ptp(totals), 14)
    marks = step * np.arange(np.floor(totals.min() / step + 1e-9), np.ceil(totals.max() / step - 1e-9) + 1)
    ends = found.risk(marks[[0, -1]])
    risks = [risk for risk in _RISKS if ends[0] <= risk <= ends[1]]
    if len(risks) < 5:
        fine = round_step(max(np.ptp(ends), 1e-12), 10)
        risks += [
            risk
            for risk in np.arange(np.ceil(ends[0] / fine) * fine, ends[1], fine).round(12)
            if 0 < risk < 1
        ]

    def placed(values: np.ndarray) -> list[float]:
        return list(100 * (values - marks[0]) / np.ptp(marks))

    kind = "Net risk" if "net" in result.views[model] else "Risk"
    rulers = [
        _Ruler("Points", range(0, 101, 10), [str(k) for k in range(0, 101, 10)]),
        *parts,
        _Ruler("Total points", placed(marks), [f"{abs(mark):g}" for mark in marks]),
        _Ruler(
            result.worded(f"{kind} by time {found.horizon:g}"),
            placed(found.total_for(risks)),
            [f"{risk:g}" for risk in risks],
        ),
    ]
    figure = new_figure("double", _ROW * len(rulers) + 0.2)
    ax = figure.subplots()
    ax.vlines(range(0, 101, 10), 0, len(parts) + 0.3, colors=GRID["color"], linewidth=0.5)
    ax.vlines(range(0, 101, 2), 0, 0.05, color="black", linewidth=0.4)
    for row, ruler in enumerate(rulers):
        _draw(ax, row, ruler)
    ax.set_yticks(range(len(rulers)), [wrap(literal(ruler.name), 1.5) for ruler in rulers], size=8)
    ax.set(xlim=(-7, 105), ylim=(len(rulers) - 0.5, -0.6), xticks=[])
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    caption = (
        f"Nomogram of {result.label(model)} for {result.event_name}. Read each covariate's points off "
        "the top ruler, add them, and read the risk below the total."
    )
    if "net" in result.views[model]:
        caption += " This is the net risk, which overstates the real-world risk where events compete."
    return f"nomogram-{model}", caption, figure


def _rulers(result: Findings, axis: Axis) -> Iterator[_Ruler]:
    """One, or for a curve that turns, one for each stretch along which it rises or falls."""
    name = result.term(axis.variable) + (f"\n({result.term(axis.condition)})" if axis.given else "")
    if not axis.continuous:
        yield _Ruler(name, list(axis.points), list(map(level_text, axis.values)), is_scale=False)
        return
    turns = np.flatnonzero(np.diff(np.diff(axis.points) >= -1e-9)) + 1
    for start, end in pairwise([0, *turns, len(axis.values) - 1]):
        labels = {k: f"{axis.values[k]:.5g}" for k in range(start, end + 1)}
        inner = sorted(range(start + 1, end), key=lambda k: (len(labels[k].replace(".", "").strip("-0")), k))
        span = f" {labels[start]} to {labels[end]}" if len(turns) else ""
        order = [start, end, *inner]
        yield _Ruler(name + span, list(axis.points[order]), [labels[k] for k in order])


def _draw(ax: Axes, row: int, ruler: _Ruler) -> None:
    """Each label goes above the line if there is room, else below."""
    if not len(ruler.places):
        return
    ax.plot([min(ruler.places), max(ruler.places)], [row, row], color="black", linewidth=0.7)
    taken: dict[int, list[tuple[float, float]]] = {-1: [], 1: []}
    crowded = []
    for k, (place, label) in enumerate(zip(ruler.places, ruler.labels, strict=True)):
        half = _LETTER * len(label) / 2 + 0.5
        sides = (-1,) if ruler.is_scale and k > 1 else (-1, 1)
        free = [side for side in sides if all(abs(place - x) >= half + h for x, h in taken[side])]
        if free:
            taken[free[0]].append((place, half))
            ax.plot([place, place], [row, row + 0.09 * free[0]], color="black", linewidth=0.6)
            ax.text(place, row + 0.27 * free[0], literal(label), ha="center", va="center", size=7)
        elif not ruler.is_scale:
            crowded.append(f"{label}: {place:.0f}")
    if crowded:
        left = max(ruler.places) > 50
        text = literal(f"also {', '.join(crowded)}")
        ax.text(
            100 if not left else 50,
            row + 0.5 * left,
            text,
            ha="center" if left else "right",
            va="center",
            size=6.5,
        )
