"""Who is at risk and who has the event, over follow-up, in an endless sample."""

from collections.abc import Callable
from math import ceil
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import leggauss

from simstudy.mechanisms.marginals import grid_for, mean_curves
from simstudy.mechanisms.nodes import Nodes
from simstudy.mechanisms.process import Process

_STEPS = 96  # of follow-up, for the events that are reported when they occur
_TIE_POINTS = 4


class ExpectedRiskSets(NamedTuple):
    """From subjects' rates, `at` gives their weights in `size` risk sets, and chances of being the case."""

    at: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    size: int


def at_exact_times(
    process: Process,
    nodes: Nodes,
    end: float,
    subdistribution: bool,
    causes: list[int],
    censored: bool,
    late: bool,
) -> ExpectedRiskSets:
    """With `late`, subjects enter as they do in samples. Being alike for all, that weights the times."""
    visits = process.visits
    # Loss that is the same for all only weights the times, so visits then need no panels of their own.
    by_weights = censored and visits is not None and process.censors_alike
    grid = grid_for(process, nodes, end, censored and not by_weights)
    weights, baselines = (
        grid.weights * (process.entered(grid.times) if late else 1),
        process.baselines(grid.times),
    )
    if censored:
        weights = weights * process.in_trial(grid.times)
    if by_weights and visits is not None:
        weights = (
            np.diff(grid.until(visits)) @ process.followed(process.rates(nodes.predictors[:1]), visits[1:])[0]
        )
    others = [k for k in process.live if k not in causes] if subdistribution else []

    def at(rates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        staying, densities = process.curves(rates, baselines, [*causes, *others])
        density, competing = sum(densities[1 : len(causes)], densities[0]), densities[len(causes) :]
        if competing:  # a sum of positive parts keeps its digits where 1 - incidence would not
            staying += np.maximum(grid.running(sum(competing[1:], competing[0])), 0)
        followed = process.followed(rates, grid.times) if censored and not by_weights else 1.0
        return staying * followed, density * (followed * weights)

    return ExpectedRiskSets(at, len(grid.times))


def as_reported(
    process: Process, nodes: Nodes, visits: np.ndarray, between: float, subdistribution: bool, cause: int
) -> ExpectedRiskSets:
    """Events are dated to the next visit but for the share `between`.

    Ties are Efron's for Cox, under which the cases leave their risk set evenly, and Breslow's for Fine-Gray.
    """
    periods, steps = len(visits) - 1, ceil(_STEPS / (len(visits) - 1)) if between else 1
    grid = grid_for(process, nodes, visits[-1], censored=False)
    edges = np.interp(np.arange(periods * steps + 1) / steps, np.arange(periods + 1), visits)
    in_step = np.diff(grid.until(edges))
    baselines, at_visits = process.baselines(grid.times), process.baselines(visits[1:])
    points, masses = leggauss(_TIE_POINTS)
    gone, masses = (np.zeros(1), np.ones(1)) if subdistribution else ((points + 1) / 2, masses / 2)
    mean_survival = mean_curves(process, nodes, visits[1:])[:1]

    def at(rates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Inside, arrays are by subject, period between visits, and step or point of a tie."""
        survival = process.curves(rates, at_visits, [])[0]
        followed = process.followed(rates, visits[1:])
        densities = dict(zip(process.live, process.curves(rates, baselines, process.live)[1], strict=True))
        own, anyone = (
            followed[:, :, None] * np.maximum(density @ in_step, 0).reshape(len(rates), periods, steps)
            for density in (densities[cause], sum(densities.values()))
        )
        present = followed * survival + anyone.sum(axis=2)
        leaving = between * (own if subdistribution else anyone)
        if subdistribution:
            kept = _not_lost(mean_survival if process.censors_alike else survival, followed, 1 - between)
            present += _carried((anyone - own).sum(axis=2), kept)
        left = present[:, :, None] - leaving.cumsum(axis=2)
        tied = (1 - between) * own.sum(axis=2, keepdims=True)
        at_risk, cases = [left[:, :, -1:] - gone * tied], [masses * tied]
        if between:
            at_risk.append(left + leaving / 2)
            cases.append(between * own)
        return np.maximum(np.dstack(at_risk), 0).reshape(len(rates), -1), np.dstack(cases).reshape(
            len(rates), -1
        )

    return ExpectedRiskSets(at, periods * (len(gone) + (steps if between else 0)))


def _not_lost(survival: np.ndarray, followed: np.ndarray, late: float) -> np.ndarray:
    """Each visit's factor in Fine-Gray's censoring weights, in which events dated to it count as at risk."""
    had_event = -np.diff(survival, prepend=1)
    lost = -np.diff(followed, append=0) * survival
    return 1 - lost / np.maximum(followed * (survival + late * had_event), 1e-300)


def _carried(competing: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """In each period, the weight of the competing events of earlier ones."""
    carried = np.zeros(competing.shape)
    for period in range(1, competing.shape[1]):
        carried[:, period] = (carried[:, period - 1] + competing[:, period - 1]) * kept[:, period - 1]
    return carried
