"""The coefficients to which a Cox or Fine-Gray model converges, right or not."""

from dataclasses import replace

import numpy as np

from simstudy.mechanisms.nodes import Nodes
from simstudy.mechanisms.process import Process, chunks
from simstudy.mechanisms.timegrid import TimeGrid

# These three are per standard deviation of the covariate.
_ROUNDING = 1e-8
_WORST_ERROR = 0.02
_WORST_TAIL_SHIFT = 0.002  # that the most extreme millionth of the population may cause


def least_false(
    process: Process,
    nodes: Nodes,
    grid: TimeGrid,
    subdistribution: bool,
    cause: int,
    terms: list[int],
    censored: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients of the columns `terms` and their errors. NaN where no sample would come near one."""
    mean = nodes.weights @ nodes.X[:, terms]
    sd = np.sqrt(nodes.weights @ (nodes.X[:, terms] - mean) ** 2 + nodes.spread[terms, terms])
    spread = nodes.spread[np.ix_(terms, terms)] / np.outer(sd, sd)
    baselines = process.baselines(grid.times)
    others = [k for k in process.live if k != cause] if subdistribution else []
    start = np.zeros(len(terms))

    def solve(rule: Nodes) -> np.ndarray:
        rates = process.rates(rule.predictors)
        at_risk = np.empty((len(rates), len(grid.times)))
        by_node, by_time = np.empty(len(rates)), np.zeros(len(grid.times))
        for rows in chunks(*at_risk.shape):
            staying, (density, *competing) = process.curves(rates[rows], baselines, [cause, *others])
            if competing:  # a sum of positive parts keeps its digits where 1 - incidence would not
                staying += np.maximum(grid.running(sum(competing[1:], competing[0])), 0)
            followed = process.followed(rates[rows], grid.times) if censored else 1.0
            np.multiply(staying, followed, out=at_risk[rows])
            density *= followed * grid.weights
            by_node[rows] = density.sum(axis=1) * rule.weights[rows]
            by_time += rule.weights[rows] @ density
        X, total = (rule.X[:, terms] - mean) / sd, by_time.sum()
        if total == 0:
            return np.full(len(terms), np.nan)
        beta = _maximise(X, rule.weights, spread, at_risk, by_node @ X / total, by_time / total, start)
        start[:] = np.nan_to_num(beta)  # for the checks
        return beta

    values, errors = nodes.integrate(solve)
    extremity = np.abs((nodes.X[:, terms] - mean) / sd).max(axis=1)
    if extremity.max() > 10:  # beyond any normal covariate
        order = np.argsort(-extremity)
        weights = nodes.weights.copy()
        weights[order[np.cumsum(weights[order]) < 1e-6]] = 0
        shift = np.abs(solve(replace(nodes, weights=weights)) - values).max()
        errors = errors + (shift if shift < _WORST_TAIL_SHIFT else np.inf)
    return np.where(errors < _WORST_ERROR, values, np.nan) / sd, (errors + _ROUNDING) / sd


def _maximise(
    X: np.ndarray,
    weights: np.ndarray,
    spread: np.ndarray,
    at_risk: np.ndarray,
    case_mean: np.ndarray,
    events: np.ndarray,
    beta: np.ndarray,
) -> np.ndarray:
    """Newton's method on the expected log partial likelihood of one event; NaN if it finds no maximum."""

    def evaluate(beta: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        tilted = weights * np.exp(np.minimum(X @ beta, 300))
        s0 = np.maximum(tilted @ at_risk, 1e-150)
        return case_mean @ beta - events @ np.log(s0) - beta @ spread @ beta / 2, tilted, s0

    value, tilted, s0 = evaluate(beta)
    for _ in range(100):
        expected = tilted * (at_risk @ (events / s0))
        means = (X.T * tilted) @ at_risk / s0
        information = (X.T * expected) @ X - (means * events) @ means.T + spread
        if not np.linalg.eigvalsh(information)[0] > 1e-10:
            break
        step = np.linalg.solve(information, case_mean - expected @ X - spread @ beta)
        if np.abs(X @ step).max() < 1e-4:  # the step after this one would be near its square
            return beta + step
        for _ in range(40):
            trial, tilted, s0 = evaluate(beta + step)
            if trial > value - 1e-13:
                break
            step /= 2
        beta, value = beta + step, trial
    return np.full(len(beta), np.nan)
