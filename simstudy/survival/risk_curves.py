"""Kaplan-Meier and Aalen-Johansen for any outcome, as users call them."""

from typing import Any

import numpy as np

from simstudy.core.errors import NotEstimable
from simstudy.survival.checks import check_cause
from simstudy.survival.incidence import Incidence, RiskCurve
from simstudy.survival.outcome import Outcome
from simstudy.survival.questions import Quantity
from simstudy.survival.risk_sets import group_members


class StratifiedIncidence(RiskCurve):
    """The mean of the curves of the `strata`, weighted by their sizes. Its variance is robust."""

    def __init__(self, outcome: Outcome, cause: int, net: bool) -> None:
        (labels, codes), pooled = outcome.coded_strata, outcome.without("strata")
        self.cause, self.is_net = cause, net
        self.outcome, self._shares = outcome, outcome.relative_weights / len(outcome)
        members = zip(labels.tolist(), group_members(codes), strict=True)
        self._rows = {label: rows for label, rows in members if self._shares[rows].any()}
        self.strata = {label: Incidence(pooled.take(rows), cause, net) for label, rows in self._rows.items()}
        ends = [curve.follow_up.last for curve in self.strata.values() if curve.follow_up.censored]
        times = np.unique(outcome.time)
        self.times = times[times <= min(ends, default=np.inf)]

    def influence(self, time: float, quantity: Quantity = "risk") -> tuple[float, np.ndarray]:
        values, influence = np.zeros((2, len(self.outcome)))
        for label, rows in self._rows.items():
            try:
                values[rows], own = self.strata[label].influence(time, quantity)
            except NotEstimable as error:
                raise NotEstimable(f"in the stratum {label!r}, {error}") from None
            influence[rows] = self._shares[rows].sum() * own
        mean = self._shares @ values
        return mean, influence + self._shares * (values - mean)


def risk_curve(outcome: Outcome, cause: int, net: bool = False) -> RiskCurve:
    """Aalen-Johansen, or with `net` 1 - KM."""
    return (Incidence if outcome.strata is None else StratifiedIncidence)(outcome, cause, net)


def numbers_at_risk(outcome: Outcome, times: np.ndarray) -> np.ndarray:
    """Of subjects, whatever their weights."""
    return Incidence(outcome.without("weights", "strata"), 1).at_risk(times)


def kaplan_meier(y: Any, cause: int = 1) -> RiskCurve:
    """1 - Kaplan-Meier with the other causes censored, and Greenwood's or the robust variance.

    Parameters
    ----------
    y
        The times and events, from `outcome`.
    cause
        The event code of interest.

    Returns
    -------
    RiskCurve
        `.at(times)` gives an `Estimate` with its interval. With strata it is the mean of their curves,
        weighted by their sizes, and `.strata` holds each by its label.

    Examples
    --------
    >>> y = ss.outcome([1, 2, 3, 4], [2, 1, 0, 1])
    >>> print(f"{ss.kaplan_meier(y).at(3).value:.3f}")  # one event among three at risk
    0.333
    """
    return risk_curve(Outcome.of(y), check_cause(cause), net=True)


def aalen_johansen(y: Any, cause: int = 1) -> RiskCurve:
    """The cumulative incidence of a cause, with its delta-method or robust variance.

    Parameters
    ----------
    y
        The times and events, from `outcome`.
    cause
        The event code of interest.

    Returns
    -------
    RiskCurve
        `.at(times)` gives an `Estimate` with its interval. With strata it is the mean of their curves,
        weighted by their sizes, and `.strata` holds each by its label.

    Examples
    --------
    >>> y = ss.outcome([1, 2, 3, 4], [2, 1, 0, 1])
    >>> print(f"{ss.aalen_johansen(y).at(3).value:.3f}")  # one of four patients
    0.250
    """
    return risk_curve(Outcome.of(y), check_cause(cause))
