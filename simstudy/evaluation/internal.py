"""One scheme of internal validation from start to end, within one replicate of a study."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple
from warnings import warn

import numpy as np

from simstudy.core.errors import NotConverged, NotEstimable
from simstudy.core.estimate import Estimate
from simstudy.core.protocols import Method, Replicate
from simstudy.evaluation.predictions import Predictions
from simstudy.evaluation.steps import (
    LEAST_FOR_INTERVALS,
    HeldOut,
    Refitter,
    Resample,
    Rescored,
    corrected,
    optimism,
    pooled,
    with_resampled_interval,
)
from simstudy.evaluation.subjects import Subjects
from simstudy.metrics.catalog import Metric
from simstudy.survival.risk_model import Predictor
from simstudy.survival.splits import Procedure, Split, bootstrap_rows, k_folds, random_split


class _Refit(NamedTuple):
    """A model fitted to the rows `split.train`: its predictions for `split.test`, or why it has none."""

    split: Split
    predictions: Predictions | NotEstimable | NotConverged


@dataclass(frozen=True)
class InternalValidation:
    """Estimates a `metric` from the `subjects` alone. `replicate` gives the random numbers."""

    procedure: Procedure
    replicate: Replicate
    subjects: Subjects
    metric: Metric
    net: bool
    level: float

    def estimate(self, method: Method, estimand: str, predictor: Predictor, poisson: bool) -> Estimate:
        """For a method whose fit to all the subjects is `predictor`."""
        procedure, curves = self.procedure, self.metric.needs == "curves"
        if procedure.scheme == "apparent":
            return self._with_interval(self.subjects, self.subjects.predictions(predictor, curves, poisson))
        refitter = Refitter(method, estimand, procedure.lenient, procedure.as_validate, curves, poisson)
        if procedure.scheme == "bootstrap":
            return self._corrected(self.subjects.predictions(predictor, curves, poisson), refitter)
        folds = []
        for split, predictions in self._refits(refitter):
            if isinstance(predictions, Exception):
                raise type(predictions)(f"without the held-out rows: {predictions}")
            folds.append(HeldOut(split.test, predictions))
        if procedure.scheme == "split" or procedure.pool:
            rows, together = pooled(folds)
            return self._with_interval(self.subjects.take(rows), together)
        return Estimate(np.mean([self._value(self.subjects.take(rows), found) for rows, found in folds]))

    def _value(self, subjects: Subjects, predictions: Predictions) -> float:
        return subjects.scores(predictions, self.net).result(self.metric).value

    def _with_interval(self, subjects: Subjects, predictions: Predictions) -> Estimate:
        scores = subjects.scores(predictions, self.net)
        estimate = scores.estimate(self.metric, self.level)
        if scores.reasons:
            raise NotEstimable(scores.reasons[self.metric.name])
        if (
            estimate.se >= 0
            or not self.procedure.as_validate
            or self.procedure.resamples < LEAST_FOR_INTERVALS
        ):
            return estimate
        curve = scores.smoothed if self.metric.is_distance else None
        rescored = [
            Resample.of(subjects, rows).rescored(predictions, curve, [self.metric], self.net)
            for rows in self._resamples(subjects)
        ]
        by_resample = Rescored(*np.concatenate(rescored, axis=1))
        return with_resampled_interval(estimate, by_resample, self.metric, self.level)

    def _corrected(self, apparent: Predictions, refitter: Refitter) -> Estimate:
        value = self._value(self.subjects, apparent)
        refits = self._refits(refitter)
        excesses = np.full(len(refits), np.nan)
        for k, (split, predictions) in enumerate(refits):
            if not isinstance(predictions, Exception):
                (excesses[k],) = Resample.of(self.subjects, split.train).excess(
                    predictions, [self.metric], self.net
                )
        excess, failed = optimism(excesses), np.isnan(excesses).sum()
        message = f"{failed} of {len(refits)} bootstrap resamples gave no {self.metric.name}"
        if np.isnan(excess):
            raise NotEstimable(message)
        if failed:
            warn(f"{message} and were left out", RuntimeWarning, stacklevel=1)
        if self.procedure.as_validate:
            return corrected(self._with_interval(self.subjects, apparent), excess, self.metric)
        return Estimate(value - excess)

    def _refits(self, refitter: Refitter) -> list[_Refit]:
        """Estimands of different metrics share these, unless the method can tell them apart."""
        method, subjects = refitter.method, self.subjects
        asked = subjects.cause, subjects.horizon, refitter.estimand if method.answers_by_name else None
        key = (
            "refits",
            id(method),
            self.procedure._replace(pool=False),
            asked,
            refitter.curves,
            refitter.poisson,
        )
        return self.replicate.shared(key, lambda: list(self._refit(refitter)))

    def _refit(self, refitter: Refitter) -> Iterator[_Refit]:
        method, scheme, whole = refitter.method, self.procedure.scheme, self.subjects
        streams = self.replicate.rng(f"validation {scheme} {method.stream()}") if method.is_random else None
        for split in self._splits():
            rng = None if streams is None else streams.spawn(1)[0]
            tested = whole if scheme == "bootstrap" else whole.take(split.test)
            try:
                yield _Refit(
                    split, refitter.predictions(whole.sample, whole.sample.take(split.train), tested, rng)
                )
            except (NotEstimable, NotConverged) as error:
                yield _Refit(split, error)

    def _splits(self) -> list[Split]:
        procedure, outcome = self.procedure, self.subjects.sample.outcome
        if procedure.scheme == "bootstrap":
            everyone = np.arange(len(outcome))
            return [Split(rows, everyone) for rows in self._resamples(self.subjects)]
        rng = self.replicate.rng(f"validation {procedure.scheme}")
        if procedure.scheme == "split":
            return [random_split(outcome, procedure.test_share, rng)]
        return k_folds(outcome, procedure.folds, rng)

    def _resamples(self, subjects: Subjects) -> Iterator[np.ndarray]:
        rng = self.replicate.rng("validation bootstrap")
        return (bootstrap_rows(subjects.sample.outcome, rng) for _ in range(self.procedure.resamples))
