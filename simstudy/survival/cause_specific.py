"""The cumulative incidence from a Cox model for each cause.

The product limit takes no step per subject and event. Over a run of event times, the chance of staying
event-free and the incidence gained are polynomials in a subject's relative hazards. Where the run's hazard is
small their high powers are negligible, so the run is one step. Subjects with hazards of a like size share
these polynomials.
"""

from functools import cache
from itertools import combinations_with_replacement
from math import comb, factorial
from typing import Any

import numpy as np

from simstudy.core.errors import NotConverged, NotEstimable
from simstudy.core.estimate import Estimate
from simstudy.survival import support
from simstudy.survival.checks import check_times
from simstudy.survival.cox import CoxFit, Ties
from simstudy.survival.incidence import risk_interval
from simstudy.survival.jit import kernel
from simstudy.survival.normal import critical_value
from simstudy.survival.outcome import Outcome
from simstudy.survival.proportional import ColumnNames
from simstudy.survival.risk_model import Capabilities, RiskModel

_ERROR = 1e-12  # at most, of a step
_BLOCK = 128  # subjects whose monomials stay in cache


class CauseSpecificFit(RiskModel):
    """`fits` holds a `CoxFit` for each cause that occurs. Arguments and failures are as for `CoxFit`."""

    capabilities = Capabilities(net=False)

    def __init__(
        self, outcome: Outcome, X: Any, cause: int = 1, ties: Ties = "breslow", names: ColumnNames = None
    ) -> None:
        support.CAUSE_SPECIFIC_COX.check(outcome.fields)
        sets = outcome.sets
        self.cause, self.follow_up = cause, sets.follow_up()
        self.fits = {cause: CoxFit(outcome, X, cause, ties, names)}
        for other in sets.causes:
            try:
                self.fits[other] = self.fits.get(other) or CoxFit(outcome, X, other, ties, names)
            except (NotEstimable, NotConverged) as error:
                raise type(error)(f"in the model of competing cause {other}: {error}") from None
        self.times = sets.times[sets.events > 0]
        self._jumps = np.array([
            np.bincount(self.times.searchsorted(fit.case_times), fit.solution.jumps, len(self.times))
            for fit in self.fits.values()
        ])  # fmt: skip

    def predict_risk(self, X: Any, times: Any) -> np.ndarray:
        """The product-limit incidence, shape (rows, times)."""
        times = check_times(times)
        self.follow_up.require(times.max(initial=0))
        relative = np.array([fit.relative_hazard(X) for fit in self.fits.values()])
        ends, columns = np.unique(self.times.searchsorted(times, "right"), return_inverse=True)
        return product_limit(relative, self._jumps, ends)[:, columns]

    def risk_at(self, x: Any, time: float, level: float = 0.95) -> Estimate:
        """One subject's risk. Its SE is the infinitesimal jackknife, as Aalen-Johansen's is."""
        risk, x = self.predict_risk([x], time)[0, 0], np.asarray(x, np.float64)
        influence = np.zeros(len(self.fits[self.cause].solution.risk))
        for fit, slopes in zip(self.fits.values(), self._slopes(x, time), strict=True):
            by_case = slopes[self.times.searchsorted(fit.case_times)] * fit.solution.jumps
            influence += fit.hazard_influence(x, by_case)
        return Estimate(*risk_interval(risk, influence @ influence, critical_value(level)))

    def _slopes(self, x: np.ndarray, time: float) -> np.ndarray:
        """The derivatives of the risk in the baseline jumps: shape (causes, event times)."""
        relative = np.array([fit.relative_hazard([x]) for fit in self.fits.values()])
        hazards = relative * self._jumps * (self.times <= time)
        total = hazards.sum(axis=0)
        excess = np.maximum(total, 1)
        own, alive = hazards[0] / excess, np.cumprod(1 - total / excess)
        before = np.append(1, alive[:-1])
        later = np.append(np.cumsum((before * own)[:0:-1])[::-1], 0)
        # Any jump takes away the risk still to come; or where it is scaled, the cause's share of this one.
        displaced = np.divide(later, alive, out=own, where=alive > 0)
        of_interest = np.arange(len(relative))[:, None] == 0
        return relative * (before / excess * (self.times <= time)) * (of_interest - displaced)


def product_limit(relative: np.ndarray, jumps: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The first cause's incidence after the ascending numbers `ends` of event times: shape (subjects, ends).

    `relative` is (causes, subjects) and the baseline `jumps` are (causes, event times). Where a subject's
    jumps at one time sum to more than 1, they are scaled to sum to 1.
    """
    totals = jumps.sum(axis=1, keepdims=True)
    hazards, shares = relative * totals, jumps / totals
    bounds = 4 ** np.ceil(np.log2(np.maximum(hazards.max(axis=0), 1)) / 2)
    result = np.empty((len(bounds), len(ends)))
    for bound in np.unique(bounds):
        rows = np.flatnonzero(bounds == bound)
        result[rows] = _steps(
            hazards.take(rows, axis=1) / bound, shares * bound, ends, *_monomials(len(jumps))
        )
    return result


@cache
def _monomials(causes: int) -> tuple[np.ndarray, np.ndarray, float]:
    """By rising degree: each one's index once divided by each variable (else one past the last), a variable
    that divides it, and the most hazard that a run may hold."""
    degree = max(d for d in range(1, 9) if d == 1 or comb(causes + d, d) <= 200)
    terms = [term for d in range(degree + 1) for term in combinations_with_replacement(range(causes), d)]
    lower = np.full((causes, len(terms)), len(terms), np.uint64)
    for t, term in enumerate(terms):
        for i, cause in enumerate(term):
            lower[cause, t] = terms.index(term[:i] + term[i + 1 :])
    factor = np.array([0, *(term[0] for term in terms[1:])], np.int64)
    return lower, factor, (_ERROR * factorial(degree + 1)) ** (1 / (degree + 1))


@kernel
def _steps(
    relative: np.ndarray,
    jumps: np.ndarray,
    ends: np.ndarray,
    lower: np.ndarray,
    factor: np.ndarray,
    most: float,
) -> np.ndarray:
    """No relative hazard is above 1."""
    n, terms = relative.shape[1], len(factor)
    result, alive, risk = np.empty((n, len(ends))), np.ones(n), np.zeros(n)
    powers, stays, gains = np.ones((terms, _BLOCK)), np.empty(_BLOCK), np.empty(_BLOCK)
    u, remaining = 0, 1.0
    for column, end in enumerate(ends):
        while u < end and remaining > 1e-17:
            stay, gain, u = _run(jumps, u, end, lower, most)
            remaining = 0.0
            for start in range(0, n, _BLOCK):
                size = min(_BLOCK, n - start)
                for i in range(size):
                    stays[i], gains[i] = 1.0, 0.0
                for t in range(1, terms):
                    power, below, variable = (
                        powers[t],
                        powers[lower[factor[t], t]],
                        relative[factor[t]][start:],
                    )
                    a, b = stay[t], gain[t]
                    for i in range(size):
                        power[i] = value = below[i] * variable[i]
                        stays[i] += a * value
                        gains[i] += b * value
                left, gained = alive[start:], risk[start:]
                for i in range(size):
                    gained[i] += left[i] * gains[i] / max(1 - stays[i], 1.0)
                    left[i] *= max(stays[i], 0.0)
                    remaining += left[i]
        for i in range(n):
            result[i, column] = min(risk[i], 1.0)
    return result


@kernel
def _run(jumps: np.ndarray, start: int, end: int, lower: np.ndarray, most: float) -> tuple:
    """The two polynomials of the longest run from `start`, and where it ends. A run of one time is exact."""
    causes, terms = lower.shape
    stay, gain, hazard = np.zeros(terms + 1), np.zeros(terms), 0.0
    stay[0] = 1.0
    for u in range(start, end):
        for cause in range(causes):
            hazard += jumps[cause, u]
        if hazard > most and u > start:
            return stay, gain, u
        for t in range(terms - 1, 0, -1):
            gain[t] += jumps[0, u] * stay[lower[0, t]]
            value = stay[t]
            for cause in range(causes):
                value -= jumps[cause, u] * stay[lower[cause, t]]
            stay[t] = value
    return stay, gain, end
