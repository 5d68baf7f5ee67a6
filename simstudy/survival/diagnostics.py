"""The score test of proportional hazards of Grambsch and Therneau (1994), for Cox and Fine-Gray fits."""

from collections.abc import Iterable, Sequence
from typing import Literal, get_args

import numpy as np

from simstudy.core.errors import InputError, NotEstimable, unknown
from simstudy.survival.cox import CoxFit
from simstudy.survival.likelihood import cross_product, exposure, risk_sums
from simstudy.survival.normal import ChiSquared, chi_squared

Transform = Literal["km", "identity", "log"]


def proportionality(
    fit: CoxFit, terms: Iterable[Sequence[int]], transform: Transform = "km"
) -> list[ChiSquared]:
    """For each set of columns, the test of adding their products with `time_scale` to the model."""
    solution, scale = fit.solution, time_scale(fit, transform)
    if scale.min() == scale.max():
        raise NotEstimable("all events are at one time, so a change of effect over time cannot be tested")
    scale = (scale - scale.mean()) / scale.std()

    def information(weights: np.ndarray) -> np.ndarray:
        expected = exposure(weights * solution.jumps, solution.risk, solution.sets)
        return cross_product(solution.Z, expected) - cross_product(solution.means, weights)

    score, mixed, own = scale @ fit.schoenfeld() / solution.scale, information(scale), information(scale**2)
    variance = own - mixed @ solution.inverse @ mixed
    tests = []
    for columns in map(list, terms):
        sizes, directions = np.linalg.eigh(variance[np.ix_(columns, columns)])
        if columns and sizes[0] > 1e-10 * own.diagonal()[columns].max():
            tests.append(chi_squared(np.sum((score[columns] @ directions) ** 2 / sizes), len(columns)))
        else:  # these columns vary among those at risk at one event time only
            tests.append(ChiSquared(np.nan, len(columns), np.nan))
    return tests


def time_scale(fit: CoxFit, transform: Transform = "km") -> np.ndarray:
    """For each case. `km` is 1 - KM just before its time, on the fit's own risk sets."""
    if transform not in get_args(Transform):
        raise InputError(unknown("transform", transform, get_args(Transform)))
    if transform == "identity":
        return fit.case_times
    if transform == "log":
        if fit.case_times[0] == 0:
            raise NotEstimable("an event at time 0 has no log; use the transform 'km' or 'identity'")
        return np.log(fit.case_times)
    ones = np.ones_like(fit.solution.risk)
    _, first, tied = np.unique(fit.case_times, return_index=True, return_counts=True)
    survival = np.cumprod(1 - tied / risk_sums(ones[None], ones, fit.solution.sets)[0, first])
    return np.repeat(1 - np.append(1, survival[:-1]), tied)
