"""One answer from a method's answers on several imputations."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from simstudy.core.estimate import Estimate
from simstudy.core.protocols import PosedEstimand, estimate_record
from simstudy.survival.imputation.pooling import pool, pooled_p_value, pooled_wald_test
from simstudy.survival.questions import RiskQuestion


@dataclass(frozen=True)
class Coefficients:
    """Some of a model's, with their covariance. Its `df` are its events less all its coefficients."""

    values: np.ndarray
    covariance: np.ndarray
    df: float


def pooled_answer(answers: Sequence[Any], posed: PosedEstimand) -> Estimate:
    if isinstance(answers[0], Coefficients):
        values, covariances = (
            np.array([one.values for one in answers]),
            np.array([one.covariance for one in answers]),
        )
        if posed.summary == "test":
            return Estimate(p_value=pooled_wald_test(values, covariances, answers[0].df))
        return _without_limits(pool(values[:, 0], np.sqrt(covariances[:, 0, 0]), answers[0].df))
    records = [estimate_record(answer, posed.summary) for answer in answers]
    values, ses, p_values, dfs = (
        np.array([record[name] for record in records]) for name in ("estimate", "se", "p", "df")
    )
    if posed.summary == "test":
        return Estimate(p_value=pooled_p_value(p_values))
    if not np.isfinite(ses).all():
        return Estimate(values.mean())
    df, has_p_value = dfs.mean() if np.isfinite(dfs).all() else inf, not np.isnan(p_values).any()
    if isinstance(posed.question, RiskQuestion):
        return _pooled_risk(values, ses, df, posed.question, has_p_value)
    return _without_limits(pool(values, ses, df), has_p_value)


def _without_limits(pooled: Estimate, has_p_value: bool = True) -> Estimate:
    """The study forms them at its own level, from the degrees of freedom."""
    return Estimate(pooled.value, pooled.se, p_value=pooled.p_value if has_p_value else None, df=pooled.df)


def _pooled_risk(
    values: np.ndarray, ses: np.ndarray, df: float, question: RiskQuestion, has_p_value: bool
) -> Estimate:
    """A risk is pooled on the scale log(-log(1 - F)), a ratio as its log, and the rest as they are."""
    if question.arm is None and question.quantity == "risk" and ((values > 0) & (values < 1)).all():
        hazards = -np.log1p(-values)
        pooled = pool(np.log(hazards), ses / ((1 - values) * hazards), df, question.level)
        hazard, lower, upper = np.exp(np.minimum([pooled.value, pooled.lower, pooled.upper], 700))
        return Estimate(
            -np.expm1(-hazard),
            pooled.se * hazard * np.exp(-hazard),
            -np.expm1(-lower),
            -np.expm1(-upper),
            df=pooled.df,
        )
    if question.arm is not None and question.comparison == "ratio" and (values > 0).all():
        pooled = pool(np.log(values), ses / values, df, question.level)
        ratio, lower, upper = np.exp([pooled.value, pooled.lower, pooled.upper])
        pooled = Estimate(ratio, ratio * pooled.se, lower, upper, pooled.p_value, pooled.df)
    else:
        pooled = pool(values, ses, df, question.level)
    pooled.p_value = pooled.p_value if has_p_value else np.nan
    return pooled
