"""Censoring weights that depend on covariates."""

import numpy as np

from simstudy.core.errors import NotConverged, NotEstimable
from simstudy.survival.cox import CoxFit
from simstudy.survival.proportional import Names
from simstudy.survival.risk_sets import RiskSets


def cox_ipcw_weights(sets: RiskSets, horizon: float, X: np.ndarray, names: Names = None) -> np.ndarray:
    """As `ipcw_weights`, with G(t | x) = exp(-H(t | x)) from a Cox model of censoring (Efron's ties).

    Only censorings before the horizon are modelled: the end of follow-up, which comes to everyone alike,
    would pull the coefficients towards 0.
    """
    sets.follow_up().require(horizon)
    reached = sets.times.searchsorted(horizon)
    lost = sets.unsorted((sets.event == 0) & (sets.slot < reached))
    if not lost.any():
        return np.ones(len(sets))
    # On this clock events leave before tied censorings, and the hazard at a subject's own time is H(T-).
    clock = 2.0 * sets.unsorted(np.minimum(sets.slot, reached)) + lost
    try:
        fit = CoxFit(RiskSets(clock, lost), X, names=names)
    except (NotEstimable, NotConverged) as error:
        raise type(error)(f"the Cox model of censoring: {error}") from None
    hazard = fit.cumulative_hazard([fit.centre], clock)[0] * fit.relative_hazard(X)
    return np.exp(np.where(lost, -np.inf, hazard))
