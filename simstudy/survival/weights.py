"""Inverse probability of censoring weights."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simstudy.core.errors import NotConverged, NotEstimable
from simstudy.survival import support
from simstudy.survival.cox import CoxFit
from simstudy.survival.outcome import Outcome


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


class CensoringCovariates(NamedTuple):
    """The matrix of a Cox model of censoring, with a row for each subject."""

    X: np.ndarray
    names: Sequence[str]


class CoxCensoring:
    """G(t | x) = exp(-H(t | x)) from a Cox model of censoring, with Efron's ties.

    Only censorings before the horizon are modelled: the end of follow-up, which comes to everyone alike,
    would pull the coefficients towards 0. `fit` is None if there is none. By subject, `relative` is the
    hazard against the fit's centre, and `own_hazard` is H just before its time or the horizon.
    """

    def __init__(self, outcome: Outcome, horizon: float, covariates: CensoringCovariates) -> None:
        X, names = covariates
        support.CENSORING_WEIGHTS.check(outcome.fields)
        self._sets = sets = outcome.sets
        sets.follow_up().require(horizon)
        reached = sets.times.searchsorted(horizon)
        self.lost = sets.unsorted((sets.event == 0) & (sets.slot < reached))
        # On this clock events leave before tied censorings, and the hazard at a subject's own time is H(T-).
        self.clock = 2.0 * sets.unsorted(np.minimum(sets.slot, reached)) + self.lost
        self.fit, self.relative, self.own_hazard = None, np.ones(len(sets)), np.zeros(len(sets))
        if self.lost.any():
            try:
                lost = replace(outcome, time=self.clock, event=self.lost.astype(np.int64))
                self.fit = CoxFit(lost, X, names=names)
            except (NotEstimable, NotConverged) as error:
                raise type(error)(f"the Cox model of censoring: {error}") from None
            self.relative, self.own_hazard = self.fit.relative_hazard(X), self.fit.hazard_by(X, self.clock)
            self.centred = X - self.fit.centre

    @property
    def weights(self) -> np.ndarray:
        """As `ipcw_weights`."""
        return np.exp(np.where(self.lost, -np.inf, self.own_hazard))

    def on_clock(self, times: np.ndarray) -> np.ndarray:
        """For times of events, up to the horizon."""
        return 2.0 * self._sets.times.searchsorted(times)

    def influence_on_sum(self, terms: np.ndarray) -> np.ndarray:
        """By subject, its influence through this model on the sum of `terms` that carry `weights`."""
        if self.fit is None:
            return np.zeros(len(terms))
        order = self.clock.argsort()
        from_each_on = np.append((terms * self.relative)[order][::-1].cumsum()[::-1], 0)
        slopes = self.fit.solution.jumps * from_each_on[self.clock[order].searchsorted(self.fit.case_times)]
        return self.fit.influence_through((terms * self.own_hazard) @ self.centred, slopes)
