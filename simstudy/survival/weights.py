"""Inverse probability of censoring weights."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simstudy.core.errors import NotConverged, NotEstimable
from simstudy.survival import support
from simstudy.survival.cox import CoxFit
from simstudy.survival.jit import kernel
from simstudy.survival.outcome import Outcome
from simstudy.survival.risk_sets import RiskSets, kernel_array, ratio


def ipcw_weights(outcome: Outcome, horizon: float) -> np.ndarray:
    """By subject: 1/G(T-) for an event of any cause by the horizon, 1/G(horizon-) for anyone
    else followed that long (a censoring exactly at the horizon included), and 0 for the rest.

    They hold any sampling weights, and average 1. Under delayed entry G is the chance of being under
    observation, and those who enter after the horizon have 0. Raises `NotEstimable` past follow-up.
    """
    support.CENSORING_WEIGHTS.check(outcome.fields)
    sets = outcome.sets
    sets.follow_up().require(horizon)
    reached = sets.times.searchsorted(horizon)
    if sets.has_entry:
        known = ((sets.event != 0) | (sets.slot >= reached)) & (sets.entered <= reached)
        shares = sets.observed_share()[np.minimum(sets.slot, reached)]
        return sets.unsorted(known * sets.weights * len(sets) / shares)
    weights = np.empty(len(sets))
    _fill_weights(
        sets.own_slots, kernel_array(outcome.event, np.int64), sets.censoring.values, reached, weights
    )
    return weights * outcome.relative_weights if sets.has_weights else weights


def sums_by_weighting_time(sets: RiskSets, terms: np.ndarray, horizon: float) -> np.ndarray:
    """Entry k sums the terms that are weighted by G just before time k, so by `sets.censoring.values[k]`."""
    sums = np.bincount(sets.own_slots, terms, len(sets.times) + 1)
    reached = sets.times.searchsorted(horizon)
    sums[reached], sums[reached + 1 :] = sums[reached:].sum(), 0.0
    return sums


@kernel
def _fill_weights(
    slots: np.ndarray, event: np.ndarray, G: np.ndarray, reached: int, weights: np.ndarray
) -> None:
    for i in range(len(slots)):
        weights[i] = ((event[i] != 0) | (slots[i] >= reached)) / G[np.uint64(min(slots[i], reached))]


@kernel
def add_censoring_martingales(
    influence: np.ndarray,
    sums: np.ndarray,
    slots: np.ndarray,
    event: np.ndarray,
    at_risk: np.ndarray,
    censored: np.ndarray,
) -> None:
    """Adds the large-sample form of `influence_through_weights`. `slots` and `event` follow the input."""
    later, expected, total = np.empty(len(at_risk)), np.empty(len(at_risk)), 0.0
    for u in range(len(at_risk) - 1, -1, -1):
        total += sums[u + 1]
        later[u] = total / at_risk[u]
    total = 0.0
    for u in range(len(at_risk)):
        expected[u] = total = total + later[u] * censored[u] / at_risk[u]
    for i in range(len(slots)):
        own = np.uint64(slots[i])
        influence[i] += later[own] * (event[i] == 0) - expected[own]


def influence_through_weights(sets: RiskSets, sums: np.ndarray) -> np.ndarray:
    """By subject, its influence through the others' `ipcw_weights` on a total of terms that carry them.

    `sums` are from `sums_by_weighting_time`. Each weight is proportional to S(t-)/Y(t).
    """
    later = sums[:0:-1].cumsum()[::-1]
    by_event = ratio(later, sets.at_risk - sets.events)
    by_at_risk = by_event - (later + sums[:-1]) / sets.at_risk
    return sets.unsorted(sets.influence(by_at_risk, -by_event, sets.event != 0))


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
        support.COX_CENSORING.check(outcome.fields)
        self._sets = sets = outcome.sets
        sets.follow_up().require(horizon)
        reached = sets.times.searchsorted(horizon)
        self.lost = sets.unsorted((sets.event == 0) & (sets.slot < reached) & (sets.weights > 0))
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
        """As `ipcw_weights`, but without any sampling weights."""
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


class CensoringWeights:
    """`ipcw_weights`, or with `covariates` those of `CoxCensoring`. The `values` hold sampling weights."""

    def __init__(self, outcome: Outcome, horizon: float, covariates: CensoringCovariates | None) -> None:
        self._sets, self._horizon = outcome.sets, horizon
        self._shares = outcome.relative_weights / outcome.relative_weights.sum()
        self._cox = None if covariates is None else CoxCensoring(outcome, horizon, covariates)
        self.values = (
            ipcw_weights(outcome, horizon)
            if self._cox is None
            else self._cox.weights * outcome.relative_weights
        )

    def influence_on_sum(self, terms: np.ndarray) -> np.ndarray:
        """By subject, its influence through their estimation on the sum of `terms` that carry them."""
        if self._cox is not None:
            return self._cox.influence_on_sum(terms)
        sums = sums_by_weighting_time(self._sets, terms, self._horizon)
        through_size = terms.sum() * self._shares  # as the weights are n S / Y
        return influence_through_weights(self._sets, sums) + through_size
