"""Measures found only where a study lists them: some that papers print, and the user's functions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from simstudy.core.errors import InputError
from simstudy.performance.measure import FormulaMeasure, Measure, Measured, share_of
from simstudy.performance.replicates import ReplicateFits

_RESAMPLES = 400


@dataclass
class Statistic(Measure):
    """Any function of all the fits. Its MCSE is the bootstrap's, as the jackknife fails for a median."""

    function: Callable[[ReplicateFits], Any]

    def of(self, replicates: ReplicateFits, jackknife: bool = False) -> Measured:
        return self._resampled(
            np.flatnonzero(replicates.used), lambda rows: self.function(replicates.take(rows))
        )

    def difference(self, first: ReplicateFits, second: ReplicateFits) -> Measured:
        def gap(rows: np.ndarray) -> float:
            return self.function(first.take(rows)) - self.function(second.take(rows))

        return self._resampled(np.flatnonzero(first.used & second.used), gap)

    def noise_of_variance(self, replicates: ReplicateFits) -> float:
        """As for a median, whose bootstrap variance converges slowly."""
        return float(max(replicates.used.sum(), 1) ** -0.25)

    def _resampled(self, rows: np.ndarray, statistic: Callable[[np.ndarray], float]) -> Measured:
        with np.errstate(all="ignore"):
            if not len(rows) or np.isnan(value := float(statistic(rows))):
                return Measured()
            rng = np.random.default_rng(0)
            draws = np.array([statistic(rng.choice(rows, len(rows))) for _ in range(_RESAMPLES)], float)
        return Measured(value, float(draws.std(ddof=1)) if len(rows) > 1 else np.nan, len(rows))


class OfFunction(Statistic):
    """The user's function of the usable fits. It gives one number, or one for each, which are averaged."""

    def terms(self, fits: ReplicateFits) -> np.ndarray:
        rows, terms = np.flatnonzero(fits.used), np.full(len(fits.used), np.nan)
        found = np.asarray(self.function(fits.take(rows)), float)
        if found.shape != rows.shape:
            raise InputError(
                f"the measure {self.name} must give one number, or one for each of {len(rows)} replicates; "
                f"found the shape {found.shape}"
            )
        terms[rows] = found
        return terms

    def of(self, replicates: ReplicateFits, jackknife: bool = False) -> Measured:
        return (Measure if self._is_by_replicate(replicates) else Statistic).of(self, replicates, jackknife)

    def difference(self, first: ReplicateFits, second: ReplicateFits) -> Measured:
        return (Measure if self._is_by_replicate(first) else Statistic).difference(self, first, second)

    def noise_of_variance(self, replicates: ReplicateFits) -> float:
        return (Measure if self._is_by_replicate(replicates) else Statistic).noise_of_variance(
            self, replicates
        )

    def _is_by_replicate(self, fits: ReplicateFits) -> bool:
        with np.errstate(all="ignore"):
            return bool(fits.used.any()) and np.ndim(self.function(fits.take(np.flatnonzero(fits.used)))) > 0


def _one_sided(sign: int) -> Callable[[ReplicateFits], np.ndarray]:
    return lambda r: r.rejects * np.where(np.isnan(r.estimate), np.nan, sign * (r.estimate - r.null) > 0)


FURTHER_MEASURES: dict[str, Measure] = {
    "median_bias": Statistic(lambda r: np.median(r.error)),
    "relative_median_bias": Statistic(lambda r: np.median(r.relative_error)),
    "empirical_variance": FormulaMeasure(
        lambda r: r.moments,
        lambda n, mean, mean_square: np.maximum(mean_square - mean**2, 0) * n / (n - 1),
        lambda variance, n, *_: variance * np.sqrt(np.float64(2) / (n - 1)),
    ),
    "model_variance": FormulaMeasure(lambda r: (r.se**2,)),
    "rejection_above": share_of(_one_sided(1)),
    "rejection_below": share_of(_one_sided(-1)),
    # NaN where any interval is, so a replicate counts only if it has them all.
    "simultaneous_coverage": share_of(lambda r: np.min([one.covers(one.truth) for one in r.family], axis=0)),
}
