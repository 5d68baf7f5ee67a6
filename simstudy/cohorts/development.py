"""The cohort that models are fitted to, as a sample of its formula's matrix."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from simstudy.cohorts.cohort import AtHorizon, Cohort
from simstudy.core.errors import InputError
from simstudy.evaluation.subjects import Subjects
from simstudy.metrics.catalog import check_threshold
from simstudy.survival.formula import Design
from simstudy.survival.sample import Columns, Sample


@dataclass(frozen=True)
class Development:
    """The `design` holds the levels and knots of the whole cohort, which every refit keeps."""

    cohort: Cohort
    design: Design
    subjects: Subjects

    @classmethod
    def of(cls, cohort: Cohort, horizon: float, threshold: float | None) -> Self:
        """The threshold of net benefit is by default the overall risk."""
        design = cohort.design()
        if not design.names:
            raise InputError(
                f"the formula {design.formula!r} gives no covariate that varies, as 'age + sex' would"
            )
        cohort.require_cases(horizon)
        subjects = Subjects(
            Sample(cohort.outcome, design.matrix, Columns(design.names), horizon), cohort.cause, horizon
        ).allowing_for_entry()
        if threshold is None:
            threshold = min(float(f"{subjects.observed().risk:.2g}"), 0.99)
        return cls(cohort, design, replace(subjects, threshold=check_threshold(threshold)))

    def subjects_of(self, external: AtHorizon) -> Subjects:
        """Another cohort, coded as this one."""
        cohort, horizon = external
        sample = Sample(cohort.outcome, cohort.encoded(self.design), self.subjects.sample.columns, horizon)
        return replace(self.subjects, sample=sample, cause=cohort.cause, horizon=horizon).allowing_for_entry()


def standard_order(sample: Sample) -> np.ndarray:
    """The rows in an order that the file's does not change. Random draws go through it."""
    return np.lexsort((*sample.X.T, *reversed(sample.outcome.arrays().values())))
