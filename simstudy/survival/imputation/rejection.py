"""Draws of a continuous covariate from a normal distribution times each subject's likelihood."""

from math import exp

import numpy as np

from simstudy.core.errors import NotConverged
from simstudy.survival.imputation.filling import Variable
from simstudy.survival.imputation.likelihood import Likelihood
from simstudy.survival.jit import kernel

_MOST_PROPOSALS = 1_000_000  # for one value
_MOST_AT_ONCE = 200_000
_RAREST_GUESS = 1e-4  # of a chance of acceptance


def by_rejection(
    likelihood: Likelihood,
    variable: Variable,
    rows: np.ndarray,
    means: np.ndarray,
    sd: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Each round gives those who are still waiting a batch of proposals, which grows as they fail."""
    values, waiting, tried = np.empty((len(rows), 1)), np.arange(len(rows)), np.zeros(len(rows), np.int64)
    guess = np.exp(likelihood.log(rows, variable, means[:, None]))
    batch = np.ceil(1 / np.maximum(guess, _RAREST_GUESS)).astype(np.int64)
    while len(waiting):
        owner = _next_round(waiting, batch, tried)
        if tried.max() > _MOST_PROPOSALS + _MOST_AT_ONCE:
            raise _none_accepted(variable)
        proposed = means.take(owner) + sd * rng.standard_normal(len(owner))
        chances = np.exp(likelihood.log(rows.take(owner), variable, proposed[:, None]))
        waiting = _accept(waiting, batch, owner, proposed, rng.random(len(owner)) < chances, values)
    return values


@kernel
def _next_round(waiting: np.ndarray, batch: np.ndarray, tried: np.ndarray) -> np.ndarray:
    """Whose each proposal is, for as many of the waiting as fit."""
    count = total = 0
    while count < len(waiting) and total < _MOST_AT_ONCE:
        total, count = total + batch[waiting[count]], count + 1
    owner, start = np.empty(total, np.int64), 0
    for i in waiting[:count]:
        owner[start : start + batch[i]] = i
        start, tried[i], batch[i] = start + batch[i], tried[i] + batch[i], min(4 * batch[i], _MOST_AT_ONCE)
    return owner


@kernel
def _accept(
    waiting: np.ndarray,
    batch: np.ndarray,
    owner: np.ndarray,
    proposed: np.ndarray,
    accepted: np.ndarray,
    values: np.ndarray,
) -> np.ndarray:
    """Who still waits. Accepted proposals are exchangeable, so a subject's last will do."""
    for k in range(len(owner)):
        if accepted[k]:
            values[owner[k], 0], batch[owner[k]] = proposed[k], 0
    return waiting[batch[waiting] > 0]


def under_tangent(
    likelihood: Likelihood,
    variable: Variable,
    rows: np.ndarray,
    means: np.ndarray,
    sd: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """As `by_rejection`, if the log hazards are linear in the variable. Then few proposals are rejected."""
    at_mean = likelihood.log_hazards(rows, variable, means[:, None])
    slopes = likelihood.log_hazards(rows, variable, means[:, None] + sd) - at_mean
    standard = _under_tangent(at_mean, slopes, likelihood.has.take(rows, axis=1), rng)
    if np.isnan(standard.sum()):
        raise _none_accepted(variable)
    return (means + sd * standard)[:, None]


@kernel
def _under_tangent(
    logs: np.ndarray, slopes: np.ndarray, has: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """In SDs from the mean. The log likelihood is concave, so it lies under its tangent at any point.

    The normal density times that tangent is a shifted normal, which fits best if the point is the mode.
    """
    causes, found = len(logs), np.full(logs.shape[1], np.nan)
    for i in range(len(found)):
        point = total = fall = shift = 0.0
        for attempt in range(100):
            total, fall, shift, curvature = 0.0, 0.0, 0.0, 1.0
            for k in range(causes):
                hazard = exp(logs[k, i] + slopes[k, i] * point)
                total, fall = total + hazard, fall + slopes[k, i] * hazard
                shift += slopes[k, i] * (has[k, i] - hazard)
                curvature += slopes[k, i] ** 2 * hazard
            if abs(shift - point) < 0.5 or attempt == 99:
                break
            point += min(max((shift - point) / curvature, -1.0), 1.0)
        for _ in range(_MOST_PROPOSALS):
            value = shift + rng.standard_normal()
            gap = -total - fall * (value - point)
            for k in range(causes):
                gap += exp(logs[k, i] + slopes[k, i] * value)
            if gap < rng.standard_exponential():
                found[i] = value
                break
        else:
            break
    return found


def _none_accepted(variable: Variable) -> NotConverged:
    return NotConverged(
        f"the sampler accepted none of {_MOST_PROPOSALS:,} proposals for a value of {variable.name}"
    )
