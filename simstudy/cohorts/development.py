"""The cohort that models are fitted to, as a sample of its formula's matrix."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from simstudy.cohorts.cohort import NO_FORMULA, AtHorizon, Cohort
from simstudy.cohorts.imputed import Completed
from simstudy.core.errors import InputError, NotConverged, NotEstimable
from simstudy.evaluation.subjects import Subjects
from simstudy.metrics.catalog import check_threshold
from simstudy.survival.formula import Design
from simstudy.survival.sample import Columns, Sample
from simstudy.survival.tables import filled, sample_of


@dataclass(frozen=True)
class Development:
    """The `design` holds the levels and knots of the whole cohort, which every refit keeps.

    Under imputation they are those of the first completed table, and the `subjects` hold the covariates as
    they are in the file, with their gaps. `matrices` has the formula's for each imputation, or else the one.
    """

    cohort: Cohort
    design: Design
    subjects: Subjects
    matrices: list[np.ndarray]

    @classmethod
    def of(cls, cohort: Cohort, horizon: float, threshold: float | None, seed: int) -> Self:
        """The threshold of net benefit is by default the overall risk."""
        count = cohort.layout.imputations
        sample, design, matrices = (
            _imputed(cohort, horizon, count, seed) if count else _complete(cohort, horizon)
        )
        if not design.names and not (cohort.layout.formula == NO_FORMULA and len(cohort.scores.columns)):
            raise InputError(
                f"the formula {design.formula!r} gives no covariate that varies, as 'age + sex' would"
            )
        cohort.require_cases(horizon)
        subjects = Subjects(sample, cohort.cause, horizon).allowing_for_entry()
        if threshold is None:
            threshold = min(float(f"{subjects.observed().risk:.2g}"), 0.99)
        return cls(cohort, design, replace(subjects, threshold=check_threshold(threshold)), matrices)

    @property
    def imputations(self) -> int:
        return self.cohort.layout.imputations or 0

    def subjects_of(self, external: AtHorizon) -> Subjects:
        """Another cohort, coded as this one."""
        cohort, horizon = external
        X = cohort.encoded(self.design, cohort.covariates.dropna())  # which checks the values
        if self.imputations:
            X = self.design.with_gaps(cohort.covariates)
        sample = Sample(cohort.outcome, X, self.subjects.sample.columns, horizon)
        return replace(self.subjects, sample=sample, cause=cohort.cause, horizon=horizon).allowing_for_entry()


_Coded = tuple[Sample, Design, list[np.ndarray]]


def _complete(cohort: Cohort, horizon: float) -> _Coded:
    design = cohort.design()
    return Sample(cohort.outcome, design.matrix, Columns(design.names), horizon), design, [design.matrix]


def _imputed(cohort: Cohort, horizon: float, count: int, seed: int) -> _Coded:
    sample = sample_of(cohort.covariates, cohort.outcome, horizon)
    try:
        completed = Completed.of(sample, count, seed).matrices
    except (NotEstimable, NotConverged) as error:
        raise InputError(f"{cohort.name}: {error}") from None
    tables = filled(cohort.covariates, sample, completed)
    design = cohort.design(tables[0])
    return sample, design, [cohort.encoded(design, table) for table in tables]
