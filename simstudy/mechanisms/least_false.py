"""The coefficients to which a Cox or Fine-Gray model converges, right or not."""

from collections.abc import Callable

import numpy as np

from simstudy.mechanisms.nodes import Nodes
from simstudy.mechanisms.process import Process, chunks
from simstudy.mechanisms.risk_sets import ExpectedRiskSets

# These three are per standard deviation of the covariate.
_ROUNDING = 1e-8
_WORST_ERROR = 0.02
_WORST_TAIL_SHIFT = 0.002  # that the most extreme millionth of the population may cause


def least_false(
    process: Process, nodes: Nodes, sets: ExpectedRiskSets, design: Callable[[np.ndarray], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients of `design`'s columns and their errors. NaN where no sample would come near one."""
    values = design(nodes.X)
    mean, spread = nodes.weights @ values, _spread_of(design, nodes)
    sd = np.sqrt(nodes.weights @ (values - mean) ** 2 + spread.diagonal())
    if not sd.all():
        return np.full(len(sd), np.nan), np.full(len(sd), np.inf)
    spread = spread / np.outer(sd, sd)
    found = [np.zeros(len(sd))]  # each search starts where the one before it ended

    def solve(rule: Nodes) -> np.ndarray:
        if np.isnan(found[-1]).any():
            return found[-1]
        rates, X = process.rates(rule.predictors), (design(rule.X) - mean) / sd
        weightings = np.array([rule.weights, *(_without_tail(X, rule.weights) if rule is nodes else ())])
        at_risk = np.empty((len(rates), sets.size))
        by_node, by_time = np.empty(len(rates)), np.zeros((len(weightings), sets.size))
        for rows in chunks(*at_risk.shape):
            at_risk[rows], cases = sets.at(rates[rows])
            by_node[rows] = cases.sum(axis=1)
            by_time += weightings[:, rows] @ cases
        for weights, events in zip(weightings, by_time, strict=True):
            found.append(_maximise(X, weights, spread, at_risk, (by_node * weights) @ X, events, found[-1]))
        return found[-len(weightings)]

    values, errors = nodes.integrate(solve)
    shift = np.abs(found[-1] - values).max()
    errors = errors + (shift if shift < _WORST_TAIL_SHIFT else np.inf)
    values = np.where(np.abs(values) < _ROUNDING, 0, values)
    return np.where(errors < _WORST_ERROR, values, np.nan) / sd, (errors + _ROUNDING) / sd


def _spread_of(design: Callable[[np.ndarray], np.ndarray], nodes: Nodes) -> np.ndarray:
    """The covariance that the nodes leave out of the design's columns. It is that of linear terms alone."""
    loose = np.flatnonzero(nodes.spread.diagonal() > 1e-20)
    start = nodes.X[[nodes.weights.argmax()]]
    moved = design(np.vstack([start, start + np.eye(start.shape[1])[loose]]))
    slopes = moved[1:] - moved[0]
    return slopes.T @ nodes.spread[np.ix_(loose, loose)] @ slopes


def _without_tail(X: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
    """The weights less the most extreme millionth, if that lies beyond any normal covariate."""
    extremity = np.abs(X).max(axis=1)
    if extremity.max() <= 10:
        return []
    order, weights = np.argsort(-extremity), weights.copy()
    weights[order[np.cumsum(weights[order]) < 1e-6]] = 0
    return [weights]


def _maximise(
    X: np.ndarray,
    weights: np.ndarray,
    spread: np.ndarray,
    at_risk: np.ndarray,
    case_sum: np.ndarray,
    events: np.ndarray,
    beta: np.ndarray,
) -> np.ndarray:
    """Newton's method on the expected log partial likelihood of one event; NaN if it finds no maximum."""
    if not events.any() or np.isnan(beta).any():
        return np.full(len(beta), np.nan)
    case_mean, events = case_sum / events.sum(), events / events.sum()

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
