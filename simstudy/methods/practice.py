"""Compiles the kernels of optional fields and of imputation, so that no fit's timeout pays for that."""

from functools import cache
from itertools import product

import numpy as np

from simstudy.survival.cox import CoxFit
from simstudy.survival.fine_gray import FineGrayFit
from simstudy.survival.group_tests import logrank
from simstudy.survival.imputation.imputing import Imputations, Plan
from simstudy.survival.imputation.pooling import pool
from simstudy.survival.outcome import Outcome
from simstudy.survival.risk_curves import risk_curve
from simstudy.survival.sample import Columns, Sample
from simstudy.survival.treatment.arms import Target
from simstudy.survival.treatment.matching import matched_pairs


@cache
def compile_observational() -> None:
    row = np.arange(24)
    X, arm = row[:, None] % 2.0, row % 2
    for entry, weights in product((None, row % 2 / 2), (None, 1.0 + arm)):
        outcome = Outcome(row + 1.0, row % 3, entry, weights, cluster=row // 3)
        risk_curve(outcome, 1).at([12.0])
        logrank(outcome, arm, 1)
        for model in (CoxFit, FineGrayFit):
            model(outcome, X).risk_at([1.0], 12.0)
    matched_pairs(Outcome(row + 1.0, row % 3), row / 24, Target(arm == 1, row >= 0, True), 1.0)


@cache
def compile_imputation() -> None:
    row, rng = np.arange(24), np.random.default_rng(0)
    X = np.where(row[:, None] == [5, 6], np.nan, np.column_stack([row % 5, row % 2]))
    sample = Sample(Outcome(row + 1.0, row % 3), X, Columns(("x", "z")), 12.0)
    for plan in (Plan("compatible", 1, 1), Plan("compatible", 1, 1, formula="I(x^2)")):
        Imputations(sample, plan, rng)
    pool([0, 1], [1, 1])
