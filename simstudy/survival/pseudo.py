"""Exact leave-one-out pseudo-values of the Aalen-Johansen estimator, in linear time after the sort."""

from typing import Any

import numpy as np

from simstudy.survival.jit import kernel
from simstudy.survival.outcome import check_cause, check_times
from simstudy.survival.risk_sets import RiskSets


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
    sets, cause = RiskSets.of(y), check_cause(cause)
    columns = [jackknife(sets, time, cause) for time in check_times(horizon, "horizon")]
    return np.array(columns).reshape(-1, len(sets)).T if np.ndim(horizon) else columns[0]


def jackknife(sets: RiskSets, horizon: float, cause: int) -> np.ndarray:
    """`pseudo_values` of a sorted sample at one horizon, in the order of its input."""
    sets.follow_up().require(horizon)
    k = sets.times.searchsorted(horizon, "right")
    counts = sets.at_risk[:k], sets.events[:k], sets.count(cause)[:k]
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
    to_come = np.zeros(size + 1)  # the risk by the horizon of someone event-free just before each time
    for k in range(size - 1, -1, -1):
        share = 1 / at_risk[k]
        to_come[k] = cases[k] * share + (at_risk[k] - events[k]) * share * to_come[k + 1]
    values = np.empty(n)
    k, alive, risk = 0, 1.0, 0.0  # just before time k, with one fewer at risk
    for i in range(n):
        if k < min(slot[i], size):
            share = 1 / (at_risk[k] - 1)
            risk += alive * cases[k] * share
            alive *= (at_risk[k] - 1 - events[k]) * share
            k += 1
        without = risk
        if k < size and at_risk[k] > 1:
            others = at_risk[k] - 1
            staying = others - events[k] + (event[i] != 0)
            without += alive * (cases[k] - (event[i] == cause) + staying * to_come[k + 1]) / others
        values[order[i]] = n * to_come[0] - (n - 1) * without
    return values
