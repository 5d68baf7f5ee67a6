"""Inverse probability of censoring weights."""

from dataclasses import replace

import numpy as np

from simstudy.core.errors import NotConverged, NotEstimable
from simstudy.survival import support
from simstudy.survival.cox import CoxFit
from simstudy.survival.outcome import Outcome
from simstudy.survival.proportional import ColumnNames


def ipcw_weights(outcome: Outcome, horizon: float, groups: np.ndarray | None = None) -> np.ndarray:
    """By subject: 1/G(T-) for an event of any cause by the horizon, 1/G(horizon-) for anyone
    else followed that long (a censoring exactly at the horizon included), and 0 for the rest.

    They average 1. With `groups`, codes from `group_codes`, G is estimated within each group.
    Raises `NotEstimable` if the horizon is past follow-up, in any group.
    """
    support.CENSORING_WEIGHTS.check(outcome.fields)
    sets = outcome.sets
    if groups is not None:
        weights = np.empty(len(sets))
        for rows, group in outcome.within(groups):
            weights[rows] = ipcw_weights(group, horizon)
        return weights
    sets.follow_up().require(horizon)
    reached = sets.times.searchsorted(horizon)
    known = (sets.event != 0) | (sets.slot >= reached)
    return sets.unsorted(known / sets.censoring.values[np.minimum(sets.slot, reached)])


def cox_ipcw_weights(
    outcome: Outcome, horizon: float, X: np.ndarray, names: ColumnNames = None
) -> np.ndarray:
    """As `ipcw_weights`, with G(t | x) = exp(-H(t | x)) from a Cox model of censoring (Efron's ties).

    Only censorings before the horizon are modelled: the end of follow-up, which comes to everyone alike,
    would pull the coefficients towards 0.
    """
    support.CENSORING_WEIGHTS.check(outcome.fields)
    sets = outcome.sets
    sets.follow_up().require(horizon)
    reached = sets.times.searchsorted(horizon)
    lost = sets.unsorted((sets.event == 0) & (sets.slot < reached))
    if not lost.any():
        return np.ones(len(sets))
    # On this clock events leave before tied censorings, and the hazard at a subject's own time is H(T-).
    clock = 2.0 * sets.unsorted(np.minimum(sets.slot, reached)) + lost
    try:
        fit = CoxFit(replace(outcome, time=clock, event=lost.astype(np.int64)), X, names=names)
    except (NotEstimable, NotConverged) as error:
        raise type(error)(f"the Cox model of censoring: {error}") from None
    return np.exp(np.where(lost, -np.inf, fit.hazard_by(X, clock)))
