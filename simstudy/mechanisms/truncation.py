"""Who is seen under delayed entry."""

from math import exp
from typing import NamedTuple

import numpy as np

from simstudy.core.errors import InputError
from simstudy.mechanisms.marginals import grid_for, seen_curves
from simstudy.mechanisms.nodes import Nodes
from simstudy.mechanisms.process import Process, chunks
from simstudy.mechanisms.roots import rising_root

_LEAST_SEEN = 1e-3
_WIDEST = 25.0  # on the log scale, within which the scale of entry is sought


class Seen(NamedTuple):
    """Shares of the population who are seen: with each cause by a time, lost before it, and at risk then."""

    observed: np.ndarray
    lost: float
    at_risk: float

    @property
    def total(self) -> float:
        return self.observed.sum() + self.lost + self.at_risk


def seen_by(process: Process, nodes: Nodes, time: float) -> Seen:
    grid = grid_for(process, nodes, time, censored=True)
    times = np.append(grid.times, time)
    curves, lost = seen_curves(process, nodes, times)[1], np.zeros(len(times))
    rates, baselines = process.rates(nodes.predictors), process.baselines(times)
    for rows in chunks(len(rates), len(times)) if process.is_censored else ():
        survival = process.curves(rates[rows], baselines, [])[0]
        lost += nodes.weights[rows] @ (survival * process.censoring.density(rates[rows, -1:], times))
    entered = process.entered(times)
    weights = grid.weights * entered[:-1]
    return Seen(curves[1:, :-1] @ weights, lost[:-1] @ weights, curves[0, -1] * entered[-1])


def entry_scale(process: Process, nodes: Nodes, end: float) -> float:
    """As stated, or solved for the share who are truncated. `end` is that of follow-up."""
    entry = process.entry
    assert entry is not None

    def truncated(scale: float, rule: Nodes) -> float:
        process.entry_scale = scale
        return 1 - seen_by(process, rule, end).total

    def scale_for(share: float, near: float, width: float) -> float:
        return near * exp(rising_root(lambda step: truncated(near * exp(step), few) - share, -width, width))

    scale, few = entry.stated_scale or end, nodes.thinned(500)
    if entry.truncated is not None:
        scale = scale_for(entry.truncated, scale, _WIDEST)
        # A few nodes find the root, and all of them say how far off those are.
        for _ in range(0 if few is nodes else 3):
            scale = scale_for(entry.truncated - truncated(scale, nodes) + truncated(scale, few), scale, 1.0)
    if 1 - truncated(scale, nodes) < _LEAST_SEEN:
        raise InputError(
            f"entry: under 1 in {1 / _LEAST_SEEN:,.0f} subjects would enter before an event, censoring or "
            "the end of follow-up; let them enter earlier"
        )
    return scale
