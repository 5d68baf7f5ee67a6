"""The Aalen-Johansen estimator, and 1 - Kaplan-Meier as its case without competing events."""

from math import exp, expm1, log1p, sqrt
from typing import Any

import numpy as np

from simstudy.core.estimate import Estimate
from simstudy.survival import support
from simstudy.survival.checks import check_cause, check_times
from simstudy.survival.jit import kernel
from simstudy.survival.normal import critical_value
from simstudy.survival.outcome import Outcome


class Incidence:
    """The risk of one cause over time: Aalen-Johansen, or with `net` 1 - KM, which censors other causes.

    `times` are the distinct observed times. Asking past follow-up raises `NotEstimable`.
    """

    def __init__(self, outcome: Outcome, cause: int, net: bool = False) -> None:
        (support.KAPLAN_MEIER if net else support.AALEN_JOHANSEN).check(outcome.fields)
        sets = outcome.sets
        self.times = sets.times
        self.follow_up = sets.follow_up(cause if net else None)
        self._at_risk, self._cases = sets.at_risk, sets.count(cause)
        self._events = self._cases if net else sets.events
        # As in `Steps`, entry 0 holds before the first time.
        curves = np.empty((3, len(self.times) + 1))
        self._survival, self._risk, self._variance = curves[0], curves[1], curves[2]
        _curves(self._at_risk, self._events, self._cases, curves)

    def at(self, times: Any, level: float = 0.95) -> Estimate:
        """Numbers for one time, arrays for several. The interval is on the scale log(-log(1 - F))."""
        z = critical_value(level)
        if isinstance(times, float | int) and 0 <= times < np.inf:
            self.follow_up.require(times)
            k = self.times.searchsorted(times, "right")
            return Estimate(*risk_interval(self._risk[k], self._variance[k], z))
        steps = self.times.searchsorted(self._usable(times), "right")
        return _estimate(_intervals(self._risk[steps], self._variance[steps], z), times)

    def curve(self, level: float = 0.95) -> Estimate:
        """Arrays, at each of `times`."""
        return self.at(self.times, level)

    def at_risk(self, times: Any) -> Any:
        """How many subjects were followed for at least each time."""
        counts = np.append(self._at_risk, 0)[self.times.searchsorted(check_times(times))].astype(np.int64)
        return counts if np.ndim(times) else int(counts[0])

    def time_lost(self, times: Any, level: float = 0.95) -> Estimate:
        """The restricted mean time lost, the area under the risk up to each time, with a Wald interval."""
        value, se = np.array([self._area(time) for time in self._usable(times)]).reshape(-1, 2).T
        margin = critical_value(level) * se
        return _estimate(np.array([value, se, value - margin, value + margin]), times)

    def _usable(self, times: Any) -> np.ndarray:
        times = check_times(times)
        self.follow_up.require(times.max(initial=0))
        return times

    def _area(self, horizon: float) -> tuple[float, float]:
        k = self.times.searchsorted(horizon)
        at_risk, events, cases = self._at_risk[:k], self._events[:k], self._cases[:k]
        can_be_lost = self._survival[:k] * (horizon - self.times[:k])
        lost = np.cumsum(can_be_lost * cases / at_risk)
        total = lost[-1] if k else 0.0
        later = total - lost
        variance = (
            later**2 @ (events / (at_risk * np.maximum(at_risk - events, 1)))
            + can_be_lost**2 @ (cases * (at_risk - cases) / at_risk**3)
            - 2 * (later * can_be_lost) @ (cases / at_risk**2)
        )
        return total, sqrt(max(variance, 0))


def kaplan_meier(y: Any, cause: int = 1) -> Incidence:
    """1 - Kaplan-Meier with the other causes censored, and Greenwood's variance.

    Parameters
    ----------
    y
        The times and events, from `outcome`.
    cause
        The event code of interest.

    Returns
    -------
    Incidence
        `.at(times)` gives an `Estimate` with its interval.

    Examples
    --------
    >>> y = ss.outcome([1, 2, 3, 4], [2, 1, 0, 1])
    >>> print(f"{ss.kaplan_meier(y).at(3).value:.3f}")  # one event among three at risk
    0.333
    """
    return Incidence(Outcome.of(y), check_cause(cause), net=True)


def aalen_johansen(y: Any, cause: int = 1) -> Incidence:
    """The cumulative incidence of a cause, with its delta-method variance.

    Parameters
    ----------
    y
        The times and events, from `outcome`.
    cause
        The event code of interest.

    Returns
    -------
    Incidence
        `.at(times)` gives an `Estimate` with its interval.

    Examples
    --------
    >>> y = ss.outcome([1, 2, 3, 4], [2, 1, 0, 1])
    >>> print(f"{ss.aalen_johansen(y).at(3).value:.3f}")  # one of four patients
    0.250
    """
    return Incidence(Outcome.of(y), check_cause(cause))


def _estimate(fields: np.ndarray, times: Any) -> Estimate:
    return Estimate(*(fields if np.ndim(times) else fields[:, 0].tolist()))


@kernel
def risk_interval(risk: float, variance: float, z: float) -> tuple[float, float, float, float]:
    """A risk, its SE and its limits on the scale log(-log(1 - F)). At SE 0 the interval is the point."""
    se = sqrt(variance)
    if se == 0 or risk <= 0 or risk >= 1:
        return risk, se, risk, risk
    hazard = -log1p(-risk)
    factor = exp(z * se / ((1 - risk) * hazard))
    return risk, se, -expm1(-hazard / factor), -expm1(-hazard * factor)


@kernel
def _intervals(risk: np.ndarray, variance: np.ndarray, z: float) -> np.ndarray:
    fields = np.empty((4, len(risk)))
    for k in range(len(risk)):
        fields[0, k], fields[1, k], fields[2, k], fields[3, k] = risk_interval(risk[k], variance[k], z)
    return fields


@kernel
def _curves(at_risk: np.ndarray, events: np.ndarray, cases: np.ndarray, curves: np.ndarray) -> None:
    survival, risk, variance = curves[0], curves[1], curves[2]
    alive, total, spread, competing = 1.0, 0.0, 0.0, 0.0
    survival[0], risk[0], variance[0] = alive, total, spread
    # The variance is quadratic in the risk still to come; these are its slope and half its curvature.
    slope = greenwood = 0.0
    for k in range(len(at_risk)):
        y, d, d1 = at_risk[k], events[k], cases[k]
        share = 1 / y
        jump = alive * d1 * share
        spread += jump * (2 * slope + jump * greenwood + alive * (y - d1) * share * share)
        slope += jump * (greenwood - share)
        greenwood += d * share / max(y - d, 1.0)
        total += jump
        alive *= 0.0 if d == y else 1 - d * share
        competing += d - d1
        survival[k + 1], risk[k + 1], variance[k + 1] = alive, total, max(spread, 0.0)
    if alive == 0 and competing == 0:  # exactly, whatever the rounding
        risk[-1], variance[-1] = 1.0, 0.0
