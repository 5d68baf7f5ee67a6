"""A cohort's delayed entry and clusters, in the words of a study file."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import minimize, minimize_scalar

from simstudy.cohorts.cohort import Cohort
from simstudy.cohorts.mimicking.covariates import rounded
from simstudy.cohorts.mimicking.pooling import LEAST_TO_HIDE
from simstudy.core.errors import NotConverged, NotEstimable
from simstudy.survival.cox import CoxFit
from simstudy.survival.outcome import Outcome

_MOST_FRAILTY, _LEAST_FRAILTY = 10.0, 0.01
_ENTRY_GROUPS = 50
_MOST_HAZARD = 5.0  # before entry, so that no outlier stands for most of the population


def entered_by(cohort: Cohort, horizon: float) -> Cohort:
    """Without those who enter after the horizon, at which the study's follow-up ends, or who weigh 0."""
    outcome = cohort.outcome
    kept = (outcome.relative_weights > 0) & (True if outcome.entry is None else outcome.entry < horizon)
    if kept.all():
        return cohort
    note = f"{(~kept).sum():,} patients who enter after the horizon or have the weight 0 are left out."
    covariates = cohort.covariates[kept].copy()
    for name in covariates.select_dtypes("category"):
        covariates[name] = covariates[name].cat.remove_unused_categories()
    return replace(cohort, outcome=outcome.take(kept), covariates=covariates, notes=[*cohort.notes, note])


def population_weights(outcome: Outcome, X: np.ndarray, horizon: float) -> tuple[np.ndarray, np.ndarray]:
    """By patient, weights that give the population's covariates, and others that give its times of entry.

    Where the two are independent, a patient is seen with the chance of neither an event nor censoring before
    entry. Each weight is the inverse of that chance, averaged over the other distribution.
    """
    sampling = outcome.relative_weights
    if outcome.entry is None:
        return sampling, sampling
    leaving = replace(
        outcome.truncated(horizon),
        event=((outcome.time < horizon) | (outcome.event > 0) & (outcome.time == horizon)).astype(np.int64),
    )
    edges = np.unique(np.quantile(outcome.entry, np.linspace(0, 1, _ENTRY_GROUPS + 1)))
    group = edges.searchsorted(outcome.entry)
    times = np.append(edges[0], (edges[:-1] + edges[1:]) / 2)
    fit, X = _cox(leaving, X)
    seen = np.exp(-np.minimum(fit.cumulative_hazard(X, times), _MOST_HAZARD))
    of_covariates = sampling
    for _ in range(20):
        of_entry = sampling / (of_covariates @ seen)[group]
        of_covariates = sampling / (seen @ np.bincount(group, of_entry, len(times)))
    return of_covariates, of_entry


def entry_table(entry: np.ndarray, weights: np.ndarray, horizon: float) -> dict[str, Any] | None:
    """Uniform or Weibull, whichever is nearer to the late entries before the horizon."""
    order = entry.argsort()[np.count_nonzero(entry == 0) :]
    if len(order) < LEAST_TO_HIDE:
        return None
    times, shares = entry[order] / horizon, weights[order] / weights[order].sum()
    late, reached = weights[order].sum() / weights.sum(), shares.cumsum() - shares / 2

    def weibull(logs: np.ndarray, at: np.ndarray | float) -> np.ndarray:
        return -np.expm1(-((at / np.exp(logs[1])) ** np.exp(logs[0])))

    def distance(cdf: np.ndarray) -> float:
        return shares @ (cdf - reached) ** 2

    limits = [np.log([0.1, 20]), np.log([1e-3, 3])]
    best = minimize(
        lambda logs: 1e4 * distance(weibull(logs, times) / weibull(logs, 1.0)), [0.0, -1.0], bounds=limits
    ).x
    maximum = min(2 * shares @ times, 1.0)
    table: dict[str, Any] = {"kind": "uniform", "maximum": rounded(maximum * horizon)}
    if distance(weibull(best, times) / weibull(best, 1.0)) < distance(np.minimum(times / maximum, 1)):
        table = {
            "kind": "weibull",
            "shape": rounded(np.exp(best[0])),
            "scale": rounded(np.exp(best[1]) * horizon),
        }
        late = late / (late + (1 - late) * float(weibull(best, 1.0)))  # with those who would enter too late
    return table | ({"at_start": min(rounded(1 - late), 0.9999)} if late < 1 - 1e-9 else {})


def cluster_table(outcome: Outcome, X: np.ndarray, horizon: float) -> tuple[dict[str, Any] | None, float]:
    """And the factor by which its frailty shrinks log hazard ratios, once it is averaged over.

    The size gives the cohort's design effect. The frailty's variance maximises the likelihood of Clayton's
    copula, given a marginal Cox model of any event (Glidden 2000).
    """
    units, sizes = outcome.units, np.bincount(outcome.units)
    size = round(float(sizes @ sizes / sizes.sum()))
    if not 1 < size <= len(outcome) / 2:
        return None, 1.0
    outcome = outcome.truncated(horizon).composite()
    fit, X = _cox(outcome, X)
    hazards = fit.hazard_by(X, outcome.time)
    before = np.zeros(len(outcome)) if outcome.entry is None else fit.hazard_by(X, outcome.entry)
    events = np.bincount(units, outcome.event).astype(np.int64)

    def loss(variance: float) -> float:
        exits, entries = (
            np.log1p(np.bincount(units, np.expm1(np.minimum(variance * h, 500)))) for h in (hazards, before)
        )
        factors = np.append(0, np.log1p(variance * np.arange(events.max())).cumsum())[events]
        return (
            (events @ exits + (exits - entries).sum() / variance)
            - factors.sum()
            - variance * hazards @ outcome.event
        )

    variance = minimize_scalar(loss, bounds=(1e-4, _MOST_FRAILTY), method="bounded").x
    if variance < _LEAST_FRAILTY:
        return {"size": size}, 1.0
    shrinkage = np.exp(-variance * hazards[outcome.event == 1]).mean()
    return {"size": size, "frailty": rounded(variance, 2)}, float(shrinkage)


def _cox(outcome: Outcome, X: np.ndarray) -> tuple[CoxFit, np.ndarray]:
    """And its columns, which are none if those of X cannot be fitted."""
    try:
        return CoxFit(outcome, X), X
    except NotEstimable, NotConverged:
        return CoxFit(outcome, X[:, :0]), X[:, :0]
