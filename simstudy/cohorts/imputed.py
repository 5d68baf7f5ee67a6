"""Models of a cohort with missing covariates. Each fit, to a resample too, makes its own imputations."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from simstudy.cohorts.ordering import standard_order
from simstudy.cohorts.shipping import Shipped
from simstudy.core.protocols import Fit, Method, PosedEstimand
from simstudy.core.seeds import Streams, digest
from simstudy.survival.imputation.imputing import Imputations, Plan, averaged
from simstudy.survival.risk_model import Predictor
from simstudy.survival.sample import Columns, Sample
from simstudy.survival.terms.matrix import ModelMatrix


class Completed:
    """Imputations of a sample's covariates. Mean matching gives only values that the formula has met.

    The random numbers follow from the patients, so all models get the same imputations of a resample.
    """

    def __init__(self, sample: Sample, count: int, seed: int) -> None:
        order = standard_order(sample)
        rng = Streams(seed, digest(sample.event[order].tobytes().hex())).rng("imputation")
        self._imputations = Imputations(sample.take(order), Plan("chained", count, pmm=True), rng)
        self.matrices = [X.take(order.argsort(), axis=0) for X in self._imputations.matrices]
        self._new: dict[Sample, list[np.ndarray]] = {}

    @classmethod
    def of(cls, sample: Sample, count: int, seed: int) -> "Completed":
        return sample.shared(("completed", count, seed), lambda: cls(sample, count, seed))

    def of_new(self, subjects: Sample) -> list[np.ndarray]:
        """The covariates of patients who are predicted for, imputed without their outcomes."""
        if subjects not in self._new:
            order = subjects.shared("standard order", lambda: standard_order(subjects))
            imputed, back = self._imputations.of_new(subjects.take(order)), order.argsort()
            self._new[subjects] = [one.X.take(back, axis=0) for one in imputed]
        return self._new[subjects]


class Imputed(Method):
    """A method that sees the formula's matrix of each imputation. Its predictions are averaged.

    Parameters
    ----------
    method
        As for a complete cohort.
    formula
        With the levels and knots of the whole cohort.
    imputations
        Their number.
    seed
        The validation's.
    """

    random = True

    method: Method
    formula: Shipped[ModelMatrix]
    imputations: int
    seed: int

    def reports(self, posed: PosedEstimand) -> bool:
        return self.method.reports(posed)

    def load(self) -> None:
        from simstudy.methods.practice import compile_imputation

        self.method.load()
        compile_imputation()

    def fit(self, sample: Sample, rng: np.random.Generator | None) -> Fit:
        completed = Completed.of(sample, self.imputations, self.seed)
        samples = sample.shared("encoded", lambda: self.encoded(sample, completed.matrices))
        return _ImputedFit(self, completed, [self.method.fit(one, rng) for one in samples])

    def encoded(self, sample: Sample, matrices: list[np.ndarray]) -> list[Sample]:
        """The sample with the formula's columns, for each completed matrix."""
        formula = self.formula.value
        columns = Columns(formula.names)
        return [Sample(sample.outcome, formula(X), columns, sample.horizon) for X in matrices]


@dataclass(frozen=True)
class _ImputedFit:
    method: Imputed
    completed: Completed
    fits: list[Any]

    def answer(self, posed: PosedEstimand) -> Predictor:
        return averaged([fit.answer(posed) for fit in self.fits], self._shown)

    def _shown(self, subjects: Sample) -> list[Sample]:
        return self.method.encoded(subjects, self.completed.of_new(subjects))
