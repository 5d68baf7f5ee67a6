"""Overall fit and clinical usefulness."""

from functools import lru_cache, reduce

import numpy as np

from simstudy.core.errors import NotEstimable
from simstudy.metrics.catalog import check_threshold
from simstudy.metrics.formulas import benefit, outcome_variance
from simstudy.metrics.observed import Observed
from simstudy.metrics.result import Result
from simstudy.metrics.scores import Scores
from simstudy.metrics.secondary import log_hazard_ratio


def brier(scores: Scores) -> Result:
    errors = _squared_errors(scores.observed, scores.risk)
    return Result(errors.mean(), lambda: scores.observed.influence(errors))


def integrated_brier(scores: Scores) -> Result:
    """By the trapezoid rule over the times of the curves, which start from risk 0 at time 0 unless given."""
    assert scores.curves is not None and scores.times is not None
    times, columns = list(scores.times), list(scores.curves.T)
    if times[0] > 0:
        times, columns = [0.0, *times], [np.zeros(len(scores.risk)), *columns]
    widths = np.diff([0.0, *times, times[-1]])
    shares = (widths[:-1] + widths[1:]) / (2 * times[-1])
    steps = list(zip(shares, map(scores.observed.at, times), columns, strict=True))
    return Result(
        sum(share * _squared_errors(at, risk).sum() for share, at, risk in steps) / len(scores.risk),
        lambda: reduce(
            np.add, (share * at.influence(_squared_errors(at, risk)) for share, at, risk in steps)
        ),
    )


def ipa(scores: Scores) -> Result:
    observed = scores.observed
    null, errors = outcome_variance(observed.risk), _squared_errors(observed, scores.risk)
    ratio = errors.mean() / null
    return Result(
        1 - ratio,
        lambda: observed.influence((ratio * (1 - 2 * observed.risk) * observed.case_weights - errors) / null),
    )


def r2_d(scores: Scores) -> Result:
    if len(scores.ranks.distinct) == 1:
        return Result(0.0)
    b = log_hazard_ratio(scores.observed, scores.ranks.averaged(_normal_scores(len(scores.risk))))
    return Result(b * b / (np.pi**2 / 6 + b * b))


def net_benefit(scores: Scores) -> Result:
    return Result(benefit_above(scores.observed, scores.risk, check_threshold(scores.threshold)))


def benefit_above(observed: Observed, risk: np.ndarray, threshold: float) -> float:
    """The net benefit of acting on those whose risk exceeds the threshold."""
    positive = np.flatnonzero(risk > threshold)
    if not len(positive):
        return 0.0
    try:
        found = observed.take(positive).risk
    except NotEstimable as error:
        raise NotEstimable(f"among those above the threshold, {error}") from None
    return len(positive) / len(risk) * benefit(found, threshold)


def _squared_errors(observed: Observed, risk: np.ndarray) -> np.ndarray:
    error = risk - observed.cases
    return observed.weights * error * error


@lru_cache(maxsize=4)
def _normal_scores(n: int) -> np.ndarray:
    from scipy.special import ndtri

    return ndtri((np.arange(1, n + 1) - 3 / 8) / (n + 1 / 4))
