"""The performance measures of Morris, White and Crowther (2019), with their Monte Carlo standard errors.

Each is a function of the means of a few numbers from each replicate. The jackknife, and with it the MCSE
of any paired difference, then follows from leave-one-out means.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import nan
from typing import Any, NamedTuple

import numpy as np

from simstudy.performance.replicates import ReplicateFits

Terms = tuple[np.ndarray, ...]


class Measured(NamedTuple):
    value: float = nan
    mcse: float = nan
    n_used: int = 0


def _variance(values: np.ndarray) -> Any:
    centred = values - values.sum() / len(values)
    return (centred * centred).sum() / (len(values) - 1)


def _mean(n: Any, mean: Any) -> Any:
    return mean


def _mcse_of_mean(value: float, n: int, term: np.ndarray) -> float:
    return np.sqrt(_variance(term) / n)


def _mcse_of_share(share: float, n: int, term: np.ndarray) -> float:
    return np.sqrt(share * (1 - share) / n)


@dataclass(frozen=True)
class Measure:
    terms: Callable[[ReplicateFits], Terms]  # NaN where a replicate does not count
    value: Callable[..., Any] = _mean  # of n and the mean of each term
    mcse: Callable[..., Any] = _mcse_of_mean  # of the value, n and the terms

    @property
    def is_share(self) -> bool:
        return self.mcse is _mcse_of_share

    def of(self, replicates: ReplicateFits, jackknife: bool = False) -> Measured:
        with np.errstate(all="ignore"):
            terms = _complete(self.terms(replicates))
            n = len(terms[0])
            if n == 0:
                return Measured()
            value = self._value(terms)
            if not jackknife:
                mcse = self.mcse(value, n, *terms)
            elif self.value is _mean:  # whose jackknife has this closed form
                mcse = _mcse_of_mean(value, n, *terms)
            else:
                mcse = _jackknife(self._left_out(terms))
        return Measured(float(value), float(mcse), n)

    def difference(self, first: ReplicateFits, second: ReplicateFits) -> Measured:
        """First minus second, on the replicates that count for both."""
        with np.errstate(all="ignore"):
            both = _complete(self.terms(first) + self.terms(second))
            ours, theirs = both[: len(both) // 2], both[len(both) // 2 :]
            if len(ours[0]) == 0:
                return Measured()
            mcse = _jackknife(self._left_out(ours) - self._left_out(theirs))
            return Measured(float(self._value(ours) - self._value(theirs)), float(mcse), len(ours[0]))

    def noise_of_variance(self, replicates: ReplicateFits) -> float:
        """The relative standard error of its squared MCSE, which heavy tails make large."""
        with np.errstate(all="ignore"):
            left_out = self._left_out(_complete(self.terms(replicates)))
            squares = (left_out - left_out.mean()) ** 2
            return float(np.nan_to_num(np.sqrt(_variance(squares) / len(squares)) / squares.mean()))

    def _value(self, terms: Terms) -> Any:
        n = np.float64(len(terms[0]))
        return self.value(n, *(term.sum() / n for term in terms))

    def _left_out(self, terms: Terms) -> np.ndarray:
        n = np.float64(len(terms[0]) - 1)
        return self.value(n, *((term.sum() - term) / n for term in terms))


def _complete(terms: Terms) -> Terms:
    missing = np.isnan(sum(terms[1:], terms[0]))
    return tuple(term[~missing] for term in terms) if missing.any() else terms


def _jackknife(left_out: np.ndarray) -> Any:
    n = len(left_out)
    return np.sqrt(_variance(left_out) / n) * (n - 1)


def _sd(n: Any, mean: Any, mean_square: Any) -> Any:
    return np.sqrt(np.maximum(mean_square - mean**2, 0) * n / (n - 1))


def _se_error_mcse(error: float, n: int, variance: np.ndarray, *moments: np.ndarray) -> float:
    of_model = _variance(variance) / (4 * n * variance.mean() ** 2)
    return (1 + error) * np.sqrt(of_model + np.float64(1) / (2 * (n - 1)))


def _precision_mcse(gain: float, n: int, ours: np.ndarray, _: Any, theirs: np.ndarray, __: Any) -> float:
    covariance = ((ours - ours.mean()) * (theirs - theirs.mean())).sum() / (n - 1)
    squared_correlation = covariance**2 / (_variance(ours) * _variance(theirs))
    return 2 * (1 + gain) * np.sqrt(np.maximum(1 - squared_correlation, 0) / (n - 1))


def _share(indicator: Callable[[ReplicateFits], np.ndarray]) -> Measure:
    return Measure(lambda r: (indicator(r),), mcse=_mcse_of_share)


ESTIMATE_MEASURES = {
    "mean": Measure(lambda r: (r.estimate,)),
    "bias": Measure(lambda r: (r.error,)),
    "relative_bias": Measure(lambda r: (r.relative_error,)),
    "empirical_se": Measure(lambda r: r.moments, _sd, lambda sd, n, *_: sd / np.sqrt(2 * (n - 1))),
    "mse": Measure(lambda r: (r.error**2,)),
    "rmse": Measure(
        lambda r: (r.error**2,),
        lambda n, mse: np.sqrt(mse),
        lambda rmse, n, squares: _mcse_of_mean(rmse, n, squares) / (2 * rmse or 1),
    ),
    "mae": Measure(lambda r: (np.abs(r.error),)),
    "model_se": Measure(
        lambda r: (r.se**2,),
        lambda n, variance: np.sqrt(variance),
        lambda se, n, variances: _mcse_of_mean(se, n, variances) / (2 * se or 1),
    ),
    "relative_se_error": Measure(
        lambda r: (r.se**2, *r.moments),
        lambda n, variance, *moments: np.sqrt(variance) / _sd(n, *moments) - 1,
        _se_error_mcse,
    ),
    "relative_precision": Measure(
        lambda r: (*r.moments, *(r.reference or r).moments),
        lambda n, *moments: (_sd(n, *moments[2:]) / _sd(n, *moments[:2])) ** 2 - 1,
        _precision_mcse,
    ),
    "coverage": _share(lambda r: r.covers(r.truth)),
    "bias_eliminated_coverage": _share(lambda r: r.covers(r.centre)),
    "ci_width": Measure(lambda r: (r.interval[1] - r.interval[0],)),
    "rejection": _share(lambda r: r.rejects),
    "failure_rate": _share(lambda r: r.failed),
}


def measure(name: str, replicates: ReplicateFits) -> Measure:
    """The measure of that name for this sort of estimand."""
    if replicates.summary != "metrics" or name == "failure_rate":
        return ESTIMATE_MEASURES[name]
    if name == "instability":
        return Measure(lambda r: (r.instability,))
    return Measure(lambda r: (r.field(name),))


def measure_names(replicates: ReplicateFits) -> list[str]:
    if replicates.summary == "estimate":
        return list(ESTIMATE_MEASURES)
    if replicates.summary == "test":
        return ["rejection", "failure_rate"]
    return ["instability" if name == "predictions" else name for name in replicates.values] + ["failure_rate"]


def measured(name: str, replicates: ReplicateFits, jackknife: bool = False) -> Measured:
    if name == "relative_precision" and replicates.reference is None:
        return Measured()
    return measure(name, replicates).of(replicates, jackknife)
