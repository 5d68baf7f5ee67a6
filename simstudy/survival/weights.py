"""Inverse probability of censoring weights."""

import numpy as np

from simstudy.survival.risk_sets import RiskSets


def ipcw_weights(sets: RiskSets, horizon: float, groups: np.ndarray | None = None) -> np.ndarray:
    """In the order of the input: 1/G(T-) for an event of any cause by the horizon, 1/G(horizon-) for anyone
    else followed that long (a censoring exactly at the horizon included), and 0 for the rest.

    They average 1. With `groups`, codes from `outcome.group_codes`, G is estimated within each group.
    Raises `NotEstimable` if the horizon is past follow-up, in any group.
    """
    if groups is not None:
        weights = np.empty(len(sets))
        for rows, group in sets.within(groups):
            weights[rows] = ipcw_weights(group, horizon)
        return weights
    sets.follow_up().require(horizon)
    reached = sets.times.searchsorted(horizon)
    known = (sets.event != 0) | (sets.slot >= reached)
    return sets.unsorted(known / sets.censoring.values[np.minimum(sets.slot, reached)])
