"""Exact leave-one-out pseudo-values of the Aalen-Johansen estimator, and regression on them."""

from typing import Any

import numpy as np

from simstudy.survival import support
from simstudy.survival.averages import least_weight
from simstudy.survival.checks import check_cause, check_times, only_at
from simstudy.survival.descent import CloglogFit
from simstudy.survival.jit import kernel
from simstudy.survival.outcome import Outcome
from simstudy.survival.proportional import ColumnNames, ProportionalFit, design, full_rank_design
from simstudy.survival.risk_model import Capabilities
from simstudy.survival.weights import CensoringCovariates, CoxCensoring


def pseudo_values(y: Any, horizon: Any, cause: int = 1) -> np.ndarray:
    """Each subject's jackknife pseudo-value of the cumulative incidence: n F - (n - 1) F(-i), unclipped.

    Parameters
    ----------
    y
        The times and events, from `outcome`.
    horizon
        One time, or several.
    cause
        The event code of interest.

    Returns
    -------
    numpy.ndarray
        In the order of `y`: shape (rows,), or (rows, horizons) for several.
    """
    outcome, cause = Outcome.of(y), check_cause(cause)
    support.PSEUDO_VALUES.check(outcome.fields)
    columns = [jackknife(outcome, time, cause) for time in check_times(horizon, "horizon")]
    return np.array(columns).reshape(-1, len(outcome)).T if np.ndim(horizon) else columns[0]


def jackknife(
    outcome: Outcome, horizon: float, cause: int, censoring: CensoringCovariates | None = None
) -> np.ndarray:
    """`pseudo_values` at one horizon.

    With a Cox model of `censoring`, those of the weighted share of cases (Binder, Gerds and Andersen 2014),
    by the infinitesimal jackknife, which spares fitting that model again without each subject. With
    sampling weights, what is left out is one `least_weight`.
    """
    support.JACKKNIFE.check(outcome.fields)
    if censoring is not None:
        model = CoxCensoring(outcome, horizon, censoring)
        terms = model.weights * outcome.cases(cause, horizon)
        return terms + model.influence_on_sum(terms)
    sets = outcome.sets
    sets.follow_up().require(horizon)
    k = sets.times.searchsorted(horizon, "right")
    counts = sets.at_risk[:k], sets.events[:k], sets.count(cause)[:k]
    if outcome.weights is not None:
        unit = least_weight(outcome.weights)
        counts = counts[0] / unit, counts[1] / unit, counts[2] / unit
    return _leave_out(sets.order, sets.slot, sets.event, cause, *counts)


@kernel
def _leave_out(
    order: np.ndarray,
    slot: np.ndarray,
    event: np.ndarray,
    cause: int,
    at_risk: np.ndarray,
    events: np.ndarray,
    cases: np.ndarray,
) -> np.ndarray:
    """Without a subject, earlier risk sets are smaller by one and later ones are as they were."""
    n, size = len(order), len(at_risk)
    everyone = at_risk[0] if size else 0.0
    to_come = np.zeros(size + 1)  # the risk by the horizon of someone event-free just before each time
    for k in range(size - 1, -1, -1):
        share = 1 / at_risk[k]
        to_come[k] = cases[k] * share + (at_risk[k] - events[k]) * share * to_come[k + 1]
    values = np.empty(n)
    k, alive, risk = 0, 1.0, 0.0  # just before time k, with one fewer at risk
    for i in range(n):
        if k < min(slot[i], size):
            share = 1 / (at_risk[k] - 1) if at_risk[k] > 1 else 0.0
            risk += alive * cases[k] * share
            alive *= (at_risk[k] - 1 - events[k]) * share
            k += 1
        without = risk
        if k < size and at_risk[k] > 1:
            others = at_risk[k] - 1
            staying = others - events[k] + (event[i] != 0)
            without += alive * (cases[k] - (event[i] == cause) + staying * to_come[k + 1]) / others
        values[order[i]] = everyone * to_come[0] - (everyone - 1) * without
    return values


class PseudoFit(ProportionalFit):
    """A GEE with constant variance, at one time: least squares for the risk 1 - exp(-exp(a + b . x)).

    `covariance` is the sandwich with the bread (J'J)^-1.
    """

    def __init__(
        self,
        outcome: Outcome,
        X: Any,
        horizon: float,
        cause: int = 1,
        names: ColumnNames = None,
        censoring: CensoringCovariates | None = None,
    ) -> None:
        support.PSEUDO_VALUES.check(outcome.fields)
        self.horizon, response = horizon, jackknife(outcome, horizon, cause, censoring)
        X, self.names = design(X, len(response), names)
        Z, self.centre, scale = full_rank_design(X, self.names)
        fit = CloglogFit(Z, response)
        beta, influence = fit.beta, fit.influence()
        self._level, self._sds, self._sandwich = beta[-1], scale, influence @ influence.T
        self.coef = beta[:-1] / scale
        origin = np.zeros(X.shape[1])
        self.intercept = self._level - self.centre @ self.coef
        self.intercept_se = np.sqrt(self._log_hazard_variance(origin, horizon))

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities(horizon=self.horizon, net=False)

    @property
    def _covariance(self) -> np.ndarray:
        return self._sandwich[:-1, :-1]

    @property
    def _scale(self) -> np.ndarray:
        return self._sds

    def _hazard(self, times: np.ndarray, stratum: int) -> np.ndarray:
        return np.full(len(only_at(self.horizon, times)), np.exp(self._level))

    def _log_hazard_variance(self, x: np.ndarray, time: float, stratum: int = 0) -> float:
        z = np.append((x - self.centre) / self._sds, 1)
        return z @ self._sandwich @ z
