"""Predictions against each subject's true risk: what metrics average to, without the noise of outcomes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simstudy.core.errors import NotEstimable
from simstudy.metrics.calibration import least_squares
from simstudy.metrics.catalog import check_threshold
from simstudy.metrics.formulas import benefit, cloglog, mean_prediction, outcome_variance
from simstudy.metrics.loess import loess
from simstudy.metrics.ranks import Ranks


@dataclass(eq=False)
class TrueRisks:
    """What all the models scored on these subjects share."""

    risk: np.ndarray

    @cached_property
    def oracle_auc(self) -> float:
        return auc(TrueScores(self, self.risk))

    @cached_property
    def deciles(self) -> list[np.ndarray]:
        """The rows of each tenth, lowest risk first. Subjects are exchangeable, so ties go by row."""
        return np.array_split(self.risk.argsort(kind="stable"), 10)


@dataclass(eq=False)
class TrueScores:
    truth: TrueRisks
    risk: np.ndarray
    threshold: float | None = None

    @cached_property
    def errors(self) -> np.ndarray:
        return self.risk - self.truth.risk


def bias(scores: TrueScores) -> float:
    return scores.errors.mean()


def decile_bias(decile: int, scores: TrueScores) -> float:
    """Deciles count from 1."""
    return scores.errors[scores.truth.deciles[decile - 1]].mean()


def mae(scores: TrueScores) -> float:
    return np.abs(scores.errors).mean()


def rmse(scores: TrueScores) -> float:
    return np.sqrt(excess_brier(scores))


def excess_brier(scores: TrueScores) -> float:
    return scores.errors @ scores.errors / len(scores.errors)


def brier(scores: TrueScores) -> float:
    true = scores.truth.risk
    return true @ (1 - true) / len(true) + excess_brier(scores)


def ipa(scores: TrueScores) -> float:
    return 1 - brier(scores) / outcome_variance(scores.truth.risk.mean())


def auc(scores: TrueScores) -> float:
    """Over pairs of different subjects: no one is both case and control."""
    cases, controls = scores.truth.risk, 1 - scores.truth.risk
    with_itself = cases @ controls
    pairs = cases.sum() * controls.sum() - with_itself
    if not pairs > 0:
        raise NotEstimable("the true risks leave no pair of a case and a control")
    return (cases @ Ranks(scores.risk).below(controls) - with_itself / 2) / pairs


def auc_shortfall(scores: TrueScores) -> float:
    return scores.truth.oracle_auc - auc(scores)


def oe_ratio(scores: TrueScores) -> float:
    return scores.truth.risk.mean() / mean_prediction(scores.risk)


def intercept(scores: TrueScores) -> float:
    return least_squares(cloglog(scores.risk), scores.truth.risk, slope=False).value


def slope(scores: TrueScores) -> float:
    return least_squares(cloglog(scores.risk), scores.truth.risk, slope=True).value


def ici(scores: TrueScores) -> float:
    return np.abs(loess(scores.risk, scores.truth.risk) - scores.risk).mean()


def net_benefit(scores: TrueScores) -> float:
    threshold = check_threshold(scores.threshold)
    positive = scores.risk > threshold
    return positive.mean() * benefit(scores.truth.risk[positive].mean(), threshold) if positive.any() else 0.0
