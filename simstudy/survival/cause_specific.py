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
from simstudy.survival.jit import kernel, kernel_in_order
from simstudy.survival.normal import critical_value
from simstudy.survival.outcome import Outcome
from simstudy.survival.paths import follow
from simstudy.survival.penalised import Penalty
from simstudy.survival.proportional import ColumnNames
from simstudy.survival.risk_model import Capabilities, RiskModel
from simstudy.survival.risk_sets import ratio

_ERROR = 1e-12  # at most, of a step
_BLOCK = 2**14  # values of monomials that stay in cache


class CauseSpecificFit(RiskModel):
    """`fits` holds a `CoxFit` for each cause that occurs. Arguments and failures are as for `CoxFit`."""

    capabilities = Capabilities(net=False)

    def __init__(
        self,
        outcome: Outcome,
        X: Any,
        cause: int = 1,
        ties: Ties = "breslow",
        names: ColumnNames = None,
        penalty: Penalty | None = None,
    ) -> None:
        support.CAUSE_SPECIFIC_COX.check(outcome.fields)
        self.cause, self.fits = cause, {cause: CoxFit(outcome, X, cause, ties, names, penalty)}
        sets, self.strata = outcome.sets, self.fits[cause].strata
        for other in sets.causes:
            try:
                self.fits[other] = self.fits.get(other) or CoxFit(outcome, X, other, ties, names, penalty)
            except (NotEstimable, NotConverged) as error:
                raise type(error)(f"in the model of competing cause {other}: {error}") from None
        self._follow_up = [sets.follow_up(None, stratum) for stratum in range(len(self.strata))]
        self._slots = np.flatnonzero(sets.events)
        self._times, self._starts = sets.times[self._slots], self._slots.searchsorted(sets.bounds[1]).tolist()
        self._jumps = self.jumps_at(self._slots)

    def jumps_at(self, slots: np.ndarray) -> np.ndarray:
        """Each cause's baseline hazard at the ascending `slots`, which hold all events: (causes, slots)."""
        return np.array([fit.jumps_at(slots) for fit in self.fits.values()])

    def relative_hazards(self, X: Any) -> np.ndarray:
        """Shape (causes, rows)."""
        return np.array([fit.relative_hazard(X) for fit in self.fits.values()])

    def require_follow_up(self, time: float, stratum: int = 0) -> None:
        self._follow_up[stratum].require(time)

    def predict_risk(self, X: Any, times: Any, strata: Any = None) -> np.ndarray:
        """The product-limit incidence, shape (rows, times)."""
        times, relative = check_times(times), self.relative_hazards(X)

        def in_stratum(code: int, rows: np.ndarray | slice) -> np.ndarray:
            self.require_follow_up(times.max(initial=0), code)
            own = slice(*self._starts[code : code + 2])
            ends, columns = np.unique(self._times[own].searchsorted(times, "right"), return_inverse=True)
            return product_limit(relative[:, rows], self._jumps[:, own], ends)[:, columns]

        return self.strata.each(strata, relative.shape[1], in_stratum)

    def risk_at(self, x: Any, time: float, level: float = 0.95, stratum: Any = None) -> Estimate:
        """One subject's risk. Its SE is the infinitesimal jackknife, as Aalen-Johansen's is."""
        risk, x = self.predict_risk([x], time, stratum)[0, 0], np.asarray(x, np.float64)
        if self.fits[self.cause].is_penalised:
            return Estimate(risk)
        code, relative = self.strata.code(stratum), self.relative_hazards([x])
        own, slopes = slice(*self._starts[code : code + 2]), np.zeros(self._jumps.shape)
        paths = follow(
            relative, np.ascontiguousarray(self._jumps[:, own]), 1.0 * (self._times[own] <= time), np.ones(1)
        )
        slopes[:, own] = paths.by_jump
        influence = self.fits[self.cause].outcome.by_cluster(
            self.influence(x[None], self._slots, paths.by_hazard, slopes)
        )
        return Estimate(*risk_interval(risk, influence @ influence, critical_value(level)))

    def influence(
        self, X: np.ndarray, slots: np.ndarray, by_hazard: np.ndarray, by_jump: np.ndarray
    ) -> np.ndarray:
        """`CoxFit.influence_on_paths` summed over the causes, for each of which the arguments have a row."""
        parts = zip(self.fits.values(), by_hazard, by_jump, strict=True)
        return np.sum([fit.influence_on_paths(X, slots, *slopes) for fit, *slopes in parts], axis=0)


def product_limit(relative: np.ndarray, jumps: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The first cause's incidence after the ascending numbers `ends` of event times: shape (subjects, ends).

    `relative` is (causes, subjects) and the baseline `jumps` are (causes, event times). Where a subject's
    jumps at one time sum to more than 1, they are scaled to sum to 1.
    """
    totals = jumps.sum(axis=1, keepdims=True)
    hazards, shares = relative * totals, ratio(jumps, totals)
    bounds = 4 ** np.ceil(np.log2(np.maximum(hazards.max(axis=0), 1)) / 2)
    result = np.empty((len(bounds), len(ends)))
    lower, factor, most = _monomials(len(jumps))
    for bound in np.unique(bounds):
        stay, gain, runs = _runs(shares * bound, ends, lower, most)
        members, size = np.flatnonzero(bounds == bound), max(_BLOCK // len(factor), 64)
        for start in range(0, len(members), size):
            rows = members[start : start + size]
            powers = _powers(hazards.take(rows, axis=1) / bound, lower, factor)
            result[rows] = _steps(stay, gain, powers, runs).T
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
def _powers(relative: np.ndarray, lower: np.ndarray, factor: np.ndarray) -> np.ndarray:
    """The monomials of relative hazards, none of which is above 1: shape (terms, subjects)."""
    powers = np.ones((len(factor), relative.shape[1]))
    for t in range(1, len(factor)):
        power, below, variable = powers[t], powers[lower[factor[t], t]], relative[factor[t]]
        for i in range(len(power)):
            power[i] = below[i] * variable[i]
    return powers


@kernel_in_order
def _evaluate(coefficients: np.ndarray, powers: np.ndarray, values: np.ndarray) -> None:
    """Not by BLAS, whose rounding depends on a subject's place, so that equal subjects would not tie."""
    values[:] = 0.0
    odd = len(coefficients) % 4
    for t in range(odd):
        a, p = coefficients[t], powers[t]
        for i in range(len(values)):
            values[i] += a * p[i]
    for t in range(odd, len(coefficients), 4):
        a, b, c, d = coefficients[t], coefficients[t + 1], coefficients[t + 2], coefficients[t + 3]
        p, q, r, s = powers[t], powers[t + 1], powers[t + 2], powers[t + 3]
        for i in range(len(values)):
            values[i] += a * p[i] + b * q[i] + c * r[i] + d * s[i]


@kernel
def _steps(stays: np.ndarray, gains: np.ndarray, powers: np.ndarray, runs: np.ndarray) -> np.ndarray:
    """From the polynomials' coefficients by (run, term), the incidence after each number of `runs`."""
    n, done = powers.shape[1], 0
    result, alive, risk = np.empty((len(runs), n)), np.ones(n), np.zeros(n)
    stay, gain = np.empty(n), np.empty(n)
    for column, count in enumerate(runs):
        for run in range(done, count):
            _evaluate(stays[run], powers, stay)
            _evaluate(gains[run], powers, gain)
            for i in range(n):
                risk[i] += alive[i] * gain[i] / max(1 - stay[i], 1.0)
                alive[i] *= max(stay[i], 0.0)
        result[column], done = np.minimum(risk, 1.0), count
    return result


@kernel
def _runs(jumps: np.ndarray, ends: np.ndarray, lower: np.ndarray, most: float) -> tuple:
    """The coefficients of the two polynomials by (run, term), and the number of runs up to each end."""
    # Two runs in a row hold more than the most hazard, unless an end comes between them.
    room = int(min(2 * jumps.sum() / most + 2 * len(ends), jumps.shape[1]))
    stays, gains = np.empty((room, lower.shape[1])), np.empty((room, lower.shape[1]))
    runs, count, u = np.empty(len(ends), np.int64), 0, 0
    for column, end in enumerate(ends):
        while u < end:
            stay, gain, u = _run(jumps, u, end, lower, most)
            for t in range(len(gain)):
                stays[count, t], gains[count, t] = stay[t], gain[t]
            count += 1
        runs[column] = count
    return stays[:count], gains[:count], runs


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
