"""Overall fit and clinical usefulness."""

from functools import lru_cache

import numpy as np

from simstudy.core.errors import NotEstimable
from simstudy.metrics.catalog import MetricValue, check_threshold
from simstudy.metrics.formulas import benefit, outcome_variance
from simstudy.metrics.observed import Observed
from simstudy.metrics.scores import Scores
from simstudy.metrics.secondary import log_hazard_ratio
from simstudy.survival.jit import kernel
from simstudy.survival.risk_sets import kernel_array
from simstudy.survival.weights import sums_by_weighting_time


def brier(scores: Scores) -> MetricValue:
    errors = _squared_errors(scores.observed, scores.risk)
    return MetricValue(errors.sum() / len(errors), lambda: scores.observed.influence(errors))


def integrated_brier(scores: Scores) -> MetricValue:
    """By the trapezoid rule over the times of the curves, which start from risk 0 at time 0 unless given."""
    assert scores.curves is not None and scores.times is not None
    observed, times, curves = scores.observed, kernel_array(scores.times), scores.curves
    if times[0] > 0:
        times, curves = np.append(0.0, times), np.column_stack([np.zeros(len(curves)), curves])
    widths = np.diff(times, prepend=0.0, append=times[-1])
    shares = (widths[:-1] + widths[1:]) / (2 * times[-1])
    errors, parts = np.empty(len(observed)), []
    for rows, part in observed.parts:
        sets = part.sets
        subjects = (
            kernel_array(part.time),
            observed.cases[rows],
            observed.weights[rows],
            observed.outcome.relative_weights[rows],
        )
        errors[rows], after_leaving, while_followed = _errors_over_time(
            *subjects, kernel_array(curves[rows]), times, shares, 1 / sets.censoring.before(times)
        )
        parts.append((sets, after_leaving, while_followed))

    def influence() -> np.ndarray:
        by_time = [
            sums_by_weighting_time(sets, after_leaving, times[-1])
            + np.bincount(sets.times.searchsorted(times), while_followed, len(sets.times) + 1)
            for sets, after_leaving, while_followed in parts
        ]
        return observed.influence(errors, by_time)

    return MetricValue(errors.mean(), influence)


def ipa(scores: Scores) -> MetricValue:
    observed = scores.observed
    null, errors = outcome_variance(observed.risk), _squared_errors(observed, scores.risk)
    ratio = errors.mean() / null
    return MetricValue(
        1 - ratio,
        lambda: observed.influence((ratio * (1 - 2 * observed.risk) * observed.case_weights - errors) / null),
    )


def r2_d(scores: Scores) -> MetricValue:
    if len(scores.ranks.distinct) == 1:
        return MetricValue(0.0)
    b = log_hazard_ratio(scores.observed, scores.ranks.averaged(_normal_scores(len(scores.risk))))
    return MetricValue(b * b / (np.pi**2 / 6 + b * b))


def net_benefit(scores: Scores) -> MetricValue:
    return MetricValue(benefit_above(scores.observed, scores.risk, check_threshold(scores.threshold)))


def benefit_above(observed: Observed, risk: np.ndarray, threshold: float) -> float:
    """The net benefit of acting on those whose risk exceeds the threshold."""
    if observed.outcome.entry is not None:  # few of those above it may have entered early
        return (observed.weights * (risk > threshold)) @ benefit(1.0 * observed.cases, threshold) / len(risk)
    positive = np.flatnonzero(risk > threshold)
    if not (share := observed.mean(1.0 * (risk > threshold))):
        return 0.0
    try:
        found = observed.take(positive).risk
    except NotEstimable as error:
        raise NotEstimable(f"among those above the threshold, {error}") from None
    return share * benefit(found, threshold)


def _squared_errors(observed: Observed, risk: np.ndarray) -> np.ndarray:
    error = risk - observed.cases
    return observed.weights * error * error


@kernel
def _errors_over_time(
    time: np.ndarray,
    case: np.ndarray,
    weight: np.ndarray,
    sampling_weight: np.ndarray,
    curves: np.ndarray,
    times: np.ndarray,
    shares: np.ndarray,
    followed_weight: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """Weighted squared errors: each subject's, its part after its own time, and the rest summed by time."""
    errors, after_leaving, while_followed = np.empty(len(time)), np.empty(len(time)), np.zeros(len(times))
    for i in range(len(time)):
        own_time, outcome, before, after = time[i], 1.0 * case[i], 0.0, 0.0
        for k in range(len(times)):
            error = curves[i, k] - outcome * (own_time <= times[k])
            square, followed = shares[k] * error * error, own_time >= times[k]
            term = square * followed_weight[k] * followed * sampling_weight[i]
            while_followed[k] += term
            before += term
            after += square * (not followed)
        errors[i], after_leaving[i] = before + after * weight[i], after * weight[i]
    return errors, after_leaving, while_followed


@lru_cache(maxsize=4)
def _normal_scores(n: int) -> np.ndarray:
    from scipy.special import ndtri

    return ndtri((np.arange(1, n + 1) - 3 / 8) / (n + 1 / 4))
