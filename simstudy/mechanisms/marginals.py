"""Curves averaged over the covariates."""

from dataclasses import dataclass

import numpy as np

from simstudy.mechanisms.nodes import Nodes
from simstudy.mechanisms.process import Process, chunks
from simstudy.mechanisms.timegrid import TimeGrid


def grid_for(process: Process, nodes: Nodes, end: float, censored: bool) -> TimeGrid:
    return process.grid(
        process.rates(nodes.pilot.predictors), nodes.pilot.weights, end, censored, nodes.tolerance
    )


def mean_curves(process: Process, nodes: Nodes, times: np.ndarray) -> np.ndarray:
    """Rows: the chance of no event yet, then each cause's density."""
    return _means(process, nodes, times, with_loss=False)[0]


def seen_curves(process: Process, nodes: Nodes, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`mean_curves`, and the same allowing for loss to follow-up."""
    whole, seen = _means(process, nodes, times, with_loss=not process.censors_alike)
    if process.censors_alike:
        seen = whole * process.followed(process.rates(nodes.predictors[:1]), times)
    return whole, seen


def _means(process: Process, nodes: Nodes, times: np.ndarray, with_loss: bool) -> np.ndarray:
    rates, baselines = process.rates(nodes.predictors), process.baselines(times)
    whole, seen = means = np.zeros((2, 1 + len(process.causes), len(times)))
    for rows in chunks(len(rates), len(times)):
        survival, densities = process.curves(rates[rows], baselines, process.live)
        followed = process.followed(rates[rows], times) if with_loss else None
        for place, curve in zip([-1, *process.live], [survival, *densities], strict=True):
            whole[place + 1] += nodes.weights[rows] @ curve
            if followed is not None:
                seen[place + 1] += nodes.weights[rows] @ (curve * followed)
    return means


@dataclass(frozen=True)
class Shares:
    """Shares of the population by the horizon, named as a study states them. Arrays are by cause.

    `share` and `by_horizon` are of dropout alone, as if a trial did not end.
    """

    risk: np.ndarray
    net_risk: np.ndarray
    observed: np.ndarray
    share: float
    by_horizon: float
    at_risk: float


def shares(process: Process, nodes: Nodes, grid: TimeGrid, horizon: float) -> Shares:
    whole, seen = seen_curves(process, nodes, np.append(grid.times, horizon))
    risk, unless_lost = whole[1:, :-1] @ grid.weights, seen[1:, :-1] @ grid.weights
    rates, at = process.rates(nodes.predictors), np.array([horizon])
    return Shares(
        risk=risk,
        net_risk=np.array([nodes.weights @ process.net_risk(rates, k, at)[:, 0] for k in range(len(risk))]),
        observed=seen[1:, :-1] @ (grid.weights * process.in_trial(grid.times)),
        share=(risk - unless_lost).sum() + (whole[0, -1] - seen[0, -1]),
        by_horizon=(nodes.weights * (1 - process.followed(rates, at)[:, 0])).sum(),
        at_risk=seen[0, -1] * process.in_trial(at)[0],
    )
