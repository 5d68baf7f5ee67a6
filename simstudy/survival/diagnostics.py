"""The score test of proportional hazards of Grambsch and Therneau (1994), for Cox and Fine-Gray fits."""

from collections.abc import Iterable, Sequence
from typing import Literal, get_args

import numpy as np

from simstudy.core.errors import InputError, NotEstimable, unknown
from simstudy.survival.cox import CoxFit
from simstudy.survival.incidence import Incidence
from simstudy.survival.likelihood import cross_product, exposure, risk_sums, score_residuals
from simstudy.survival.normal import ChiSquared, chi_squared

Transform = Literal["km", "identity", "log"]


def proportionality(
    fit: CoxFit, terms: Iterable[Sequence[int]], transform: Transform = "km"
) -> list[ChiSquared]:
    """For each set of columns, the test of adding their products with `time_scale` to the model.

    With weights or clusters its variance is robust.
    """
    solution, sets, scale = fit.solution, fit.solution.sets, time_scale(fit, transform)
    if scale.min() == scale.max():
        raise NotEstimable("all events are at one time, so a change of effect over time cannot be tested")
    scale = (scale - scale.mean()) / scale.std()

    def information(weights: np.ndarray) -> np.ndarray:
        expected = exposure(weights * solution.jumps, solution.risk, solution.sets)
        return cross_product(solution.Z, expected) - cross_product(solution.means, weights * sets.mass)

    score, mixed, own = (
        (scale * sets.own) @ fit.schoenfeld() / solution.scale,
        information(scale),
        information(scale**2),
    )
    variance = own - mixed @ solution.inverse @ mixed
    if fit.outcome.is_robust:
        added, present = (_residuals(fit, weights) for weights in (scale, np.ones(len(scale))))
        influence = fit.outcome.by_cluster(
            added - mixed @ solution.inverse @ present, sets.rows.view(np.int64)
        )
        variance = influence @ influence.T
    tests = []
    for columns in map(list, terms):
        sizes, directions = np.linalg.eigh(variance[np.ix_(columns, columns)])
        if columns and sizes[0] > 1e-10 * own.diagonal()[columns].max():
            tests.append(chi_squared(np.sum((score[columns] @ directions) ** 2 / sizes), len(columns)))
        else:  # these columns vary among those at risk at one event time only
            tests.append(ChiSquared(np.nan, len(columns), np.nan))
    return tests


def _residuals(fit: CoxFit, weights: np.ndarray) -> np.ndarray:
    """The score residuals of the covariates times a number for each case."""
    solution, result = fit.solution, np.empty(fit.solution.Z.shape)
    sets = solution.sets._replace(own=solution.sets.own * weights)
    score_residuals(solution.Z, solution.means, solution.jumps * weights, solution.risk, sets, result)
    return result


def time_scale(fit: CoxFit, transform: Transform = "km") -> np.ndarray:
    """For each case. `km` is 1 - KM just before its time, on the fit's own risk sets or its strata pooled."""
    if transform not in get_args(Transform):
        raise InputError(unknown("transform", transform, get_args(Transform)))
    if transform == "identity":
        return fit.case_times
    if transform == "log":
        if not fit.case_times.all():
            raise NotEstimable("an event at time 0 has no log; use the transform 'km' or 'identity'")
        return np.log(fit.case_times)
    outcome, sets = fit.outcome, fit.solution.sets
    if outcome.strata is not None:
        pooled = Incidence(outcome.without("strata", "cluster"), fit.cause, bool(fit.capabilities.net))
        return pooled.at(np.nextafter(fit.case_times, 0)).value * (fit.case_times > 0)
    weights = outcome.relative_weights[sets.rows.view(np.int64)]
    _, first, tied = np.unique(fit.case_times, return_index=True, return_counts=True)
    at_risk = risk_sums(np.ones((1, len(weights))), weights, sets)[0, first]
    survival = np.cumprod(1 - np.add.reduceat(sets.own, first) / at_risk)
    return np.repeat(1 - np.append(1, survival[:-1]), tied)
