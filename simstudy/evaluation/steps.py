"""The steps of internal validation: refit, pool the folds, correct for optimism, and resample an interval.

`validate` runs the refits on the engine and a study runs them in a loop. All else is the same code.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from simstudy.core.estimate import Estimate
from simstudy.core.protocols import Method, PosedEstimand
from simstudy.evaluation.predictions import Predictions
from simstudy.evaluation.subjects import Subjects
from simstudy.metrics.catalog import Metric
from simstudy.survival.questions import PredictionQuestion
from simstudy.survival.sample import Sample

LEAST_FOR_INTERVALS = 20  # resamples


@dataclass(frozen=True)
class Refitter:
    """A method that is fitted again to part of a sample. `estimand` is the name under which it is asked.

    If `lenient`, a regression leaves out the columns that have too few events, rather than fail. With
    `whole_knots`, a formula keeps the knots and centres of the whole sample. `curves` and `poisson` say what
    its predictions hold, as for `Subjects.predictions`.
    """

    method: Method
    estimand: str
    lenient: bool
    whole_knots: bool
    curves: bool
    poisson: bool

    def predictions(
        self, whole: Sample, training: Sample, tested: Subjects, rng: np.random.Generator | None
    ) -> Predictions:
        """Of the method fitted to `training`, which is drawn from `whole`."""
        if self.whole_knots:
            training = replace(training, knots_from=whole)
        posed = PosedEstimand(self.estimand, PredictionQuestion(tested.cause, tested.horizon, self.lenient))
        return tested.predictions(self.method.refit(training, rng).answer(posed), self.curves, self.poisson)


class HeldOut(NamedTuple):
    """Predictions for some rows, by a model that was fitted without them."""

    rows: np.ndarray
    predictions: Predictions


def pooled(folds: Sequence[HeldOut]) -> HeldOut:
    """All the folds as one, in the order of the rows."""
    rows = np.concatenate([fold.rows for fold in folds])
    order = rows.argsort()
    return HeldOut(rows[order], Predictions.joined([fold.predictions for fold in folds]).take(order))


class Resample(NamedTuple):
    """The `rows` drawn from the `whole` sample, as subjects of their own."""

    whole: Subjects
    rows: np.ndarray
    drawn: Subjects

    @classmethod
    def of(cls, whole: Subjects, rows: np.ndarray) -> "Resample":
        return cls(whole, rows, whole.take(rows))

    def excess(self, refitted: Predictions, metrics: Sequence[Metric], net: bool) -> np.ndarray:
        """By metric: a refitted model's value on this resample less that on the whole sample."""
        own = self.drawn.values(refitted.take(self.rows), metrics, net)
        return own - self.whole.values(refitted, metrics, net)

    def rescored(
        self, fixed: Predictions, curve: np.ndarray | None, metrics: Sequence[Metric], net: bool
    ) -> "Rescored":
        """Of predictions that stay as they are. `curve` is their calibration curve in the whole sample."""
        scores = self.drawn.scores(fixed.take(self.rows), net)
        values, moved = np.full((2, len(metrics)), np.nan)
        for k, metric in enumerate(metrics):
            if fixed.gives(metric.needs):
                values[k] = scores.attempt(metric).value
            if metric.is_distance and curve is not None and np.isfinite(values[k]):
                moved[k] = scores.distance_to(curve[self.rows], metric)
        return Rescored(values, moved)


class Rescored(NamedTuple):
    """Metrics on resamples, and for a distance, that of the resample's calibration curve from the whole's."""

    values: np.ndarray
    moved: np.ndarray


def optimism(excesses: np.ndarray) -> float:
    """Harrell's: the mean of one metric's `Resample.excess`, over the resamples that have one.

    If most have none, the rest are too select to stand for them, and the optimism is NaN.
    """
    usable = np.isfinite(excesses)
    return float(excesses.sum(where=usable) / usable.sum()) if are_most(usable) else np.nan


def are_most(usable: np.ndarray) -> bool:
    """Whether at least half of the resamples are usable."""
    return 2 * int(np.count_nonzero(usable)) >= len(usable) > 0


def corrected(apparent: Estimate, optimism: float, metric: Metric) -> Estimate:
    """The apparent value less the optimism. Its interval moves with it (Noma 2021)."""
    moved = np.array([apparent.value, apparent.lower, apparent.upper]) - optimism
    value, lower, upper = np.clip(moved, *metric.limits)
    return Estimate(value, lower=lower, upper=upper)


def with_resampled_interval(
    estimate: Estimate, resamples: Rescored, metric: Metric, level: float
) -> Estimate:
    """From one metric's values by resample. They give percentiles, except for a distance.

    Noise can only lengthen a distance that is near 0. By the triangle inequality, it errs by at most the
    distance of the fitted calibration curve from the true one.
    """
    value, usable = estimate.value, np.isfinite(resamples.values)
    if not are_most(usable):
        return estimate
    if metric.is_distance:
        margin = np.quantile(resamples.moved[usable], level)
        lower, upper = np.clip([value - margin, value + margin], *metric.limits)
    else:
        tail = round((1 - level) / 2, 12)
        lower, upper = np.quantile(resamples.values[usable], [tail, 1 - tail])
    se = resamples.values[usable].std(ddof=1)
    return replace(estimate, se=se, lower=min(lower, value), upper=max(upper, value))
