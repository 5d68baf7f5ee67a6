"""The Aalen-Johansen estimator, and 1 - Kaplan-Meier as its case without competing events."""

from functools import cached_property
from importlib import import_module
from math import exp, expm1, log1p, sqrt
from typing import TYPE_CHECKING, Any

import numpy as np

from simstudy.core.estimate import Estimate
from simstudy.core.framed import Framed, headed_text
from simstudy.core.prose import counted
from simstudy.core.round_numbers import round_times
from simstudy.survival import support
from simstudy.survival.checks import check_times
from simstudy.survival.incidence_variance import robust_variances
from simstudy.survival.jit import kernel
from simstudy.survival.normal import critical_value
from simstudy.survival.outcome import Outcome
from simstudy.survival.questions import Quantity
from simstudy.survival.risk_sets import ratio

if TYPE_CHECKING:
    import pandas as pd


class RiskCurve(Framed):
    """The risk of one cause over time. `times` are the distinct observed ones.

    Asking past follow-up raises `NotEstimable`.
    """

    outcome: Outcome
    times: np.ndarray
    cause: int
    is_net: bool

    def __repr__(self) -> str:
        return headed_text(*self._shown())

    def to_frame(self, times: Any = None, level: float = 0.95) -> "pd.DataFrame":
        """By `time`: the number `at_risk`, and the risk's `value`, `se`, `lower` and `upper`.

        The times are by default 0, those of the cause's events, and the end.
        """
        import pandas as pd

        times = self.steps() if times is None else check_times(times)
        found = self.at(times, level)
        risks = {name: getattr(found, name) for name in ("value", "se", "lower", "upper")}
        return pd.DataFrame({"time": times, "at_risk": self.at_risk(times)} | risks)

    def steps(self) -> np.ndarray:
        """The times at which it starts, rises and ends."""
        rises = self.outcome.time[self.outcome.cases(self.cause, self.end)]
        return np.unique(np.concatenate([[0.0, self.end], rises]))

    def plot(self, **options: Any) -> Any:
        """A figure with its band and the numbers at risk. The options are those of `plots.incidence`."""
        # By name, so that the figures' code is no part of what a stored fit depends on.
        return import_module("simstudy.report.plots").incidence(self, **options)

    def _shown(self) -> "tuple[str, pd.DataFrame]":
        events = np.count_nonzero(self.outcome.event == self.cause)
        name = "1 − Kaplan-Meier" if self.is_net else "Aalen-Johansen"
        sizes = f"{counted(len(self.outcome), 'subject')}, {counted(int(events), 'event')}"
        times = round_times(self.end) if self.end else None
        return f"{name} risk of cause {self.cause}, with 95% intervals: {sizes}", self.to_frame(times)

    @property
    def end(self) -> float:
        """The last time at which it can be asked for."""
        return self.times[-1]

    def at(self, times: Any, level: float = 0.95) -> Estimate:
        """Numbers for one time, arrays for several. The interval is on the scale log(-log(1 - F))."""
        risks, variances = self._risks(check_times(times))
        return _estimate(_intervals(risks, variances, critical_value(level)), times)

    def curve(self, level: float = 0.95) -> Estimate:
        """Arrays, at each of `times`."""
        return self.at(self.times, level)

    def at_risk(self, times: Any) -> Any:
        """How many subjects had entered and were still followed at each time; with weights, their weight."""
        outcome, asked = self.outcome, check_times(times)
        counts = _weight_from(outcome.time, outcome.weights, asked)
        if outcome.entry is not None:
            late = np.where(outcome.entry > 0, outcome.entry, -1.0)  # at time 0, those who start then count
            counts = np.maximum(counts - _weight_from(late, outcome.weights, asked), 0)
        return counts if np.ndim(times) else counts[0].item()

    def time_lost(self, times: Any, level: float = 0.95) -> Estimate:
        """The restricted mean time lost, the area under the risk up to each time, with a Wald interval."""
        value, variance = np.array([self._area(time) for time in check_times(times)]).reshape(-1, 2).T
        margin = critical_value(level) * (se := np.sqrt(variance))
        return _estimate(np.array([value, se, value - margin, value + margin]), times)

    def influence(self, time: float, quantity: Quantity = "risk") -> tuple[float, np.ndarray]:
        """The estimate, and by subject its weight times the estimate's derivative in that weight."""
        raise NotImplementedError

    def _risks(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """And their variances."""
        risks, variances = (
            np.array([self._with_variance(time, "risk") for time in times]).reshape(-1, 2).T.copy()
        )
        return risks, variances

    def _area(self, horizon: float) -> tuple[float, float]:
        return self._with_variance(horizon, "time_lost")

    def _with_variance(self, time: float, quantity: Quantity) -> tuple[float, float]:
        value, influence = self.influence(time, quantity)
        influence = self.outcome.by_cluster(influence)
        return value, influence @ influence


class Incidence(RiskCurve):
    """Aalen-Johansen, or with `net` 1 - KM, which censors other causes. For an outcome without strata."""

    def __init__(self, outcome: Outcome, cause: int, net: bool = False) -> None:
        support.ONE_CURVE.check(outcome.fields)
        self.outcome, self.cause, self.is_net, sets = outcome, cause, net, outcome.sets
        self.times = sets.times
        self.follow_up = sets.follow_up(cause if net else None)
        self._at_risk, self._cases = sets.at_risk, sets.count(cause)
        self._events = self._cases if net else sets.events
        # As in `Steps`, entry 0 holds before the first time.
        curves = np.empty((3, len(self.times) + 1))
        self._survival, self._risk, self._model_variance = curves[0], curves[1], curves[2]
        _curves(self._at_risk, self._events, self._cases, curves)

    @property
    def end(self) -> float:
        return min(self.times[-1], np.nextafter(self.follow_up.emptied, 0))

    def at(self, times: Any, level: float = 0.95) -> Estimate:
        if isinstance(times, float | int) and 0 <= times < np.inf:
            self.follow_up.require(times)
            k = self.times.searchsorted(times, "right")
            return Estimate(*risk_interval(self._risk[k], self._variance[k], critical_value(level)))
        return super().at(times, level)

    def influence(self, time: float, quantity: Quantity = "risk") -> tuple[float, np.ndarray]:
        self.follow_up.require(time)
        sets, at_risk = self.outcome.sets, self._at_risk
        by_case = self._survival[:-1] * payoffs(self.times, time, quantity) / at_risk
        gained = np.cumsum(by_case * self._cases)
        by_event = ratio(gained - gained[-1], at_risk - self._events)
        by_at_risk = -(by_case * self._cases + by_event * self._events) / at_risk
        as_case = sets.weights * (sets.event == self.cause) * by_case[sets.slot]
        return gained[-1], sets.unsorted(sets.influence(by_at_risk, by_event, self._has_event) + as_case)

    @property
    def _has_event(self) -> np.ndarray:
        event = self.outcome.sets.event
        return event == self.cause if self.is_net else event != 0

    @property
    def _variance(self) -> np.ndarray:
        return self._robust_variance if self.outcome.is_robust else self._model_variance

    @cached_property
    def _robust_variance(self) -> np.ndarray:
        outcome, sets = self.outcome, self.outcome.sets
        rows = sets.by_entry, sets.entered, sets.slot, sets.weights, outcome.units[sets.order]
        slots = self._at_risk, self._events, self._cases, self._survival, self._risk
        variance = robust_variances(*rows, self._has_event, sets.event == self.cause, *slots)
        return variance * (self._risk < 1) * outcome.spread_is_known()

    def _risks(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self.follow_up.require(times.max(initial=0))
        steps = self.times.searchsorted(times, "right")
        return self._risk[steps], self._variance[steps]

    def _area(self, horizon: float) -> tuple[float, float]:
        if self.outcome.is_robust:
            return super()._area(horizon)
        self.follow_up.require(horizon)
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
        return total, max(variance, 0)


def payoffs(times: np.ndarray, horizon: float, quantity: Quantity) -> np.ndarray:
    """What an event at each time adds to the quantity."""
    return 1.0 * (times <= horizon) if quantity == "risk" else np.maximum(horizon - times, 0)


def _weight_from(values: np.ndarray, weights: np.ndarray | None, times: np.ndarray) -> np.ndarray:
    """Of the values that are at least each time."""
    order = values.argsort()
    below = values[order].searchsorted(times)
    return (
        len(values) - below if weights is None else np.append(weights[order][::-1].cumsum()[::-1], 0)[below]
    )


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
