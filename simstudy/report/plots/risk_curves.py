"""Curves of risk over time, and the numbers at risk beneath them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from simstudy.report.numbers import evenly_spaced
from simstudy.report.plots.labels import wrap
from simstudy.report.plots.looks import Look
from simstudy.survival.incidence import RiskCurve
from simstudy.survival.outcome import Outcome
from simstudy.survival.risk_curves import numbers_at_risk

ROW = 0.14  # inches, for a line of numbers at risk
_MOST_STEPS = 1500
_BELOW_THE_AXIS = 34  # points, for its ticks and label


def draw_curve(
    ax: Axes, curve: RiskCurve, until: float, look: Look, band: bool = True, level: float = 0.95
) -> None:
    end, steps = min(until, curve.end), curve.steps()
    steps = steps[steps < end]
    times = np.append(steps[evenly_spaced(len(steps), _MOST_STEPS)], end)
    found = curve.at(times, level)
    ax.plot(times, found.value, drawstyle="steps-post", **look.line())
    if band:
        ax.fill_between(
            times, found.lower, found.upper, step="post", color=look.color, alpha=0.15, linewidth=0
        )
    ax.set_xlim(0, 1.01 * until)


def write_at_risk(ax: Axes, times: np.ndarray, rows: Mapping[str, tuple[Outcome, str]], named: bool) -> None:
    """`rows` holds by label the subjects and a colour. Each, and the heading, takes `ROW` inches."""
    ax.set_xticks(times, [f"{time:.6g}" for time in times])
    place: dict[str, Any] = {"textcoords": "offset points", "va": "top", "size": 7, "annotation_clip": False}
    below: float = _BELOW_THE_AXIS
    ax.annotate("Number at risk", (0, 0), (-8, -below), "axes fraction", weight="bold", **place)
    for label, (outcome, color) in rows.items():
        below += 72 * ROW
        counts = [f"{count:,.0f}" for count in numbers_at_risk(outcome, times)]
        for time, count in zip(times, counts, strict=True):
            ax.annotate(
                count, (time, 0), (0, -below), ax.get_xaxis_transform(), ha="center", color=color, **place
            )
        if named and label:
            name, *rest = wrap(label, 1.3, 7).split("\n")
            left = -2.4 * len(counts[0]) - 6
            ax.annotate(
                name + "…" * bool(rest),
                (0, 0),
                (left, -below),
                "axes fraction",
                ha="right",
                color=color,
                **place,
            )
