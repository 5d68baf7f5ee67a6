"""Resampling as small studies: a cohort is the source, and what is recorded of a resample is the estimand."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import BeforeValidator

from simstudy.cohorts.candidates import Candidate, RiskView
from simstudy.cohorts.ordering import standard_order
from simstudy.cohorts.shipping import Shipped
from simstudy.core.fits import Fits
from simstudy.core.protocols import (
    Estimand,
    Fit,
    Method,
    PosedEstimand,
    Record,
    Replicate,
    ScenarioContext,
    Source,
)
from simstudy.evaluation.predictions import Predictions
from simstudy.evaluation.steps import HeldOut, Refitter, Resample, Rescored, pooled
from simstudy.evaluation.subjects import Subjects
from simstudy.metrics.catalog import Metric, MetricChoice, find_metric, resolved
from simstudy.survival.outcome import Outcome
from simstudy.survival.sample import Sample
from simstudy.survival.splits import bootstrap_rows


@dataclass
class _Cohort:
    subjects: Subjects

    @cached_property
    def order(self) -> np.ndarray:
        return standard_order(self.subjects.sample)

    @cached_property
    def ordered(self) -> Outcome:
        return self.subjects.sample.outcome.take(self.order)

    def draw(self, rng: np.random.Generator) -> Sample:
        return self.subjects.sample

    def facts(self) -> dict[str, float]:
        return {}


class WholeCohort(Source):
    """Every replicate has all the patients. The task picks those to whom a model is fitted."""

    patients: Shipped[Subjects]

    @classmethod
    def of(cls, name: str, subjects: Subjects) -> Self:
        """`name` chooses the random streams."""
        sample = subjects.sample
        settings = subjects.cause, subjects.horizon, subjects.threshold or 0
        contents = sample.outcome.arrays() | {"X": sample.X, "names": sample.names, "settings": settings}
        if subjects.entry_groups is not None:
            contents["groups"] = subjects.entry_groups
        return cls(patients=Shipped(name, replace(subjects, sample=sample.copy()), contents))

    def population(self, prepared: Mapping[str, Any]) -> _Cohort:
        return _Cohort(self.patients.value)


class Task(Estimand):
    """What is recorded of each model in each replicate. Its subclasses also read those records back."""

    metrics: Annotated[tuple[MetricChoice, ...], BeforeValidator(resolved)]

    @cached_property
    def chosen(self) -> list[Metric]:
        return list(map(find_metric, self.metrics))

    def pose(self, name: str, scenario: ScenarioContext) -> PosedEstimand:
        return _PosedTask(name, self)

    def resample(self, replicate: Replicate) -> Resample:
        cohort: _Cohort = replicate.population
        rows = bootstrap_rows(cohort.ordered, replicate.rng("data"))
        return Resample.of(cohort.subjects, cohort.order[rows])

    def record(self, method: Any, replicate: Replicate, resample: Resample) -> Record:
        raise NotImplementedError

    def _refitted(
        self, method: Candidate, replicate: Replicate, resample: Resample, tested: Subjects
    ) -> Predictions:
        curves = any(metric.needs == "curves" for metric in self.chosen)
        refitter = Refitter(
            method, "prediction", lenient=True, whole_knots=False, curves=curves, poisson=method.proportional
        )
        rng = replicate.rng(method.stream())
        return refitter.predictions(resample.whole.sample, resample.drawn.sample, tested, rng)

    def _column(self, fits: Fits, field: str, metric: str) -> np.ndarray:
        if field not in fits.values:
            return np.full(len(fits), np.nan)
        return fits.values[field][:, [one.name for one in self.chosen].index(metric)]


class Refitting(Task):
    """Each model is built again on a bootstrap resample, and scored on it and on all the patients."""

    def record(self, method: Candidate, replicate: Replicate, resample: Resample) -> Record:
        predictions = self._refitted(method, replicate, resample, resample.whole)
        record = {} if predictions.only_ranks else {"risk": predictions.risk}
        return record | {
            view: resample.excess(predictions, self.chosen, view == "net") for view in method.views
        }

    def excesses(self, fits: Fits, view: RiskView, metric: str) -> np.ndarray:
        """By resample."""
        return self._column(fits, view, metric)


class Judged(NamedTuple):
    """A model's predictions, and its calibration curve among all the patients in each view that has one."""

    predictions: Predictions
    curves: dict[str, np.ndarray]


class Fixed(Method):
    """Predictions that are already made."""

    judged: Shipped[Judged]
    views: tuple[RiskView, ...]

    @classmethod
    def of(cls, judged: Judged, views: tuple[RiskView, ...]) -> Self:
        contents = judged.predictions.arrays() | judged.curves
        return cls(judged=Shipped("predictions", judged, contents), views=views)

    def reports(self, posed: PosedEstimand) -> bool:
        return True

    def fit(self, sample: Any, rng: np.random.Generator | None) -> Fit:
        return _Made(self)


@dataclass(frozen=True)
class _Made:
    method: Fixed

    def answer(self, posed: PosedEstimand) -> Predictions:
        return self.method.judged.value.predictions


class Rescoring(Task):
    """Fixed predictions are scored on a bootstrap resample, for intervals."""

    def record(self, method: Fixed, replicate: Replicate, resample: Resample) -> Record:
        predictions, curves = method.judged.value
        record: dict[str, np.ndarray] = {}
        for view in method.views:
            found = resample.rescored(predictions, curves.get(view), self.chosen, view == "net")
            record[view], record[f"{view} moved"] = found
        return record

    def rescored(self, fits: Fits, view: RiskView, metric: str) -> Rescored:
        """By resample."""
        return Rescored(self._column(fits, view, metric), self._column(fits, f"{view} moved", metric))


class HoldingOut(Task):
    """Replicate k trains without the patients whose fold is k, and predicts for them."""

    folds: Shipped[np.ndarray]

    def resample(self, replicate: Replicate) -> Resample:
        return Resample.of(
            replicate.population.subjects, np.flatnonzero(self.folds.value != replicate.number)
        )

    def record(self, method: Candidate, replicate: Replicate, resample: Resample) -> Record:
        fold = self.folds.value
        tested = resample.whole.take(np.flatnonzero(fold == replicate.number))
        # A record has one length in every replicate, so a smaller fold is filled up with repeats.
        longest = np.bincount(fold[fold >= 0]).max()
        return (
            self._refitted(method, replicate, resample, tested)
            .take(np.arange(longest) % len(tested))
            .arrays()
        )

    def held_out(self, fits: Fits) -> Predictions:
        """For the patients in any fold, from a model that was fitted without each."""
        folds = []
        for k in range(len(fits)):
            rows = np.flatnonzero(self.folds.value == k)
            arrays = {name: values[k, : len(rows)] for name, values in fits.values.items()}
            folds.append(HeldOut(rows, Predictions.from_arrays(arrays)))
        return pooled(folds).predictions


class _PosedTask(PosedEstimand):
    summary = "metrics"

    def __init__(self, name: str, task: Task) -> None:
        super().__init__(name)
        self._task = task

    def target(self, replicate: Replicate) -> tuple[Replicate, Resample]:
        return replicate, self._task.resample(replicate)

    def record(self, fit: Fit, target: tuple[Replicate, Resample]) -> Record:
        return self._task.record(fit.method, *target)
