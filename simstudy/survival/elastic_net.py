"""Minimises a partial likelihood under an elastic net, from one penalty to the next.

Each step solves the penalised quadratic model of the loss by coordinate descent, on the columns that may be
non-zero. Its Hessian costs as much as many gradients, so it is computed only when columns join or steps go
astray, and is otherwise kept up to date by BFGS.
"""

from math import isfinite
from typing import NamedTuple

import numpy as np

from simstudy.core.errors import InputError, NotConverged
from simstudy.survival.jit import CLEARLY_MORE, kernel
from simstudy.survival.likelihood import Comparisons, evaluate, risk_sums
from simstudy.survival.risk_sets import ratio

MOST_COLUMNS = 5000  # in play at once. Their Hessian then takes 200 MB.
_FEW_COLUMNS = 24  # are all in play from the start
_LONGEST_STEP = 2.0  # in a standardised coefficient
_STEPS_A_HESSIAN = 12


class Point(NamedTuple):
    """What `evaluate` gives."""

    loglik: float
    residuals: np.ndarray
    risk: np.ndarray
    jumps: np.ndarray


class Likelihood:
    """Of subjects with these `weights` by position. `count` is their sum, by which the loss is divided."""

    def __init__(self, sets: Comparisons, weights: np.ndarray) -> None:
        self.sets, self.weights, self.count = sets, weights, float(weights.sum())
        self.observed = np.zeros(len(weights))
        self.observed[sets.cases] = sets.own
        with np.errstate(divide="ignore"):
            self._offset = np.log(weights)

    def at(self, index: np.ndarray) -> Point:
        return Point(*evaluate(index + self._offset, self.observed, self.sets))

    def among(self, kept: np.ndarray) -> "Likelihood":
        """Of the positions that a mask keeps. Fine-Gray's censoring weights stay those of everyone."""
        sets = self.sets
        own = mass = sets.own * kept[sets.cases]
        if sets.share.any():  # Efron's tied cases share their mean weight
            ties = np.unique(sets.first, return_inverse=True)[1]
            mass = (np.bincount(ties, own) / np.bincount(ties))[ties]
        return Likelihood(sets._replace(own=own, mass=mass), self.weights * kept)

    def information(self, Z: np.ndarray, point: Point) -> np.ndarray:
        expected = np.sqrt(np.maximum(self.observed - point.residuals, 0))
        means = risk_sums(Z, point.risk, self.sets) * ratio(point.jumps, np.sqrt(self.sets.mass))
        return (spread := Z * expected) @ spread.T - means @ means.T


class ElasticNet:
    """The loss is -loglik / count + alpha * sum(lasso * |beta| + ridge * beta^2 / 2).

    `Z` is (columns, positions), standardised. `solve` moves `beta` to an optimum. The linear predictor `index`
    and its `point` are from before the last step, which is too short to be worth evaluating.
    """

    def __init__(self, Z: np.ndarray, likelihood: Likelihood, l1_ratio: float, spared: np.ndarray) -> None:
        self._Z, self.likelihood = Z, likelihood
        self._lasso, self._ridge = l1_ratio * ~spared, (1 - l1_ratio) * ~spared
        self.beta, self._evaluated, self.index = np.zeros(len(Z)), np.zeros(len(Z)), np.zeros(Z.shape[1])
        self.point = likelihood.at(self.index)
        self._bring_in(spared)
        if spared.any():
            self._descend(0.0, 1e-9)
        self._score = self._whole_score()
        # As in glmnet, a ridge starts where a slight lasso would keep nothing.
        self.largest_alpha = np.abs(self._score[~spared]).max(initial=0) / max(l1_ratio, 1e-3)
        self.alpha = self.largest_alpha

    def solve(self, alpha: float, tolerance: float) -> None:
        """Until no step exceeds the `tolerance`. It is quick if the last `alpha` was a little larger."""
        # Tibshirani's strong rule guesses which columns will be needed. The loop makes sure.
        bound = min(max(2 * alpha - self.alpha, 0.7 * alpha), alpha) if len(self._Z) > _FEW_COLUMNS else 0.0
        wanted = np.abs(self._score) >= bound * self._lasso
        while True:
            if (wanted & ~self._in_play).any():
                self._bring_in(wanted | (self._evaluated != 0) | (self._lasso == 0))
            self._descend(alpha, tolerance)
            if self._in_play.all():
                break
            self._score = self._whole_score()
            wanted = np.abs(self._score) > alpha * self._lasso * CLEARLY_MORE
            if not (wanted & ~self._in_play).any():
                break
            wanted |= self._in_play
        self.alpha = alpha

    def _whole_score(self) -> np.ndarray:
        return self._Z @ self.point.residuals / self.likelihood.count

    def _bring_in(self, columns: np.ndarray) -> None:
        if (count := np.count_nonzero(columns)) > MOST_COLUMNS:
            raise InputError(
                f"this penalty leaves {count:,} columns in play; allowed: {MOST_COLUMNS:,}. "
                "Raise alpha or l1_ratio, or screen the columns first."
            )
        self._in_play, self._own_Z = columns, self._Z if columns.all() else self._Z[columns]
        self._renew_hessian()

    def _renew_hessian(self) -> None:
        self._hessian = self.likelihood.information(self._own_Z, self.point) / self.likelihood.count

    def _descend(self, alpha: float, tolerance: float) -> None:
        Z, count, columns = self._own_Z, self.likelihood.count, self._in_play
        beta, lasso, ridge = (
            self._evaluated[columns],
            alpha * self._lasso[columns],
            alpha * self._ridge[columns],
        )
        score = Z @ self.point.residuals / count
        for iteration in range(1, 400):
            step, longest = _quadratic_step(self._hessian, score, beta, lasso, ridge, tolerance)
            if longest < tolerance:
                self._evaluated[columns], self.beta = beta, np.zeros(len(columns))
                self.beta[columns] = beta + step
                return
            step *= min(1.0, _LONGEST_STEP / longest)
            change, is_shortened = step @ Z, False
            for _ in range(40):
                there = self.likelihood.at(self.index + change)
                gain = (there.loglik - self.point.loglik) / count - _added_penalty(beta, step, lasso, ridge)
                if isfinite(gain) and gain > -1e-13 * (1 + abs(there.loglik) / count):
                    break
                step, change, is_shortened = step / 2, change / 2, True
            else:
                break
            beta, self.index, self.point = beta + step, self.index + change, there
            score, before = Z @ there.residuals / count, score
            if is_shortened or iteration % _STEPS_A_HESSIAN == 0:
                self._renew_hessian()
            else:
                _learn_curvature(self._hessian, step, before - score)
        raise NotConverged(
            f"found no finite coefficients at alpha = {alpha:.3g}; the penalty is too weak for these data, "
            "or an unpenalised covariate separates the cases"
        )


@kernel
def _added_penalty(beta: np.ndarray, step: np.ndarray, lasso: np.ndarray, ridge: np.ndarray) -> float:
    total = 0.0
    for j in range(len(beta)):
        total += lasso[j] * (abs(beta[j] + step[j]) - abs(beta[j])) + ridge[j] * step[j] * (
            beta[j] + step[j] / 2
        )
    return total


@kernel
def _quadratic_step(
    hessian: np.ndarray,
    score: np.ndarray,
    beta: np.ndarray,
    lasso: np.ndarray,
    ridge: np.ndarray,
    tolerance: float,
) -> tuple[np.ndarray, float]:
    """The step to the optimum of the penalised quadratic model, and its longest part."""
    moved, slope, longest = beta.copy(), score.copy(), 0.0
    for _ in range(2000):
        largest, longest = 0.0, 0.0
        for j in range(len(beta)):
            row, curvature = hessian[j], hessian[j, j] + ridge[j]
            pull = slope[j] + row[j] * moved[j]
            is_kept = abs(pull) > lasso[j] * CLEARLY_MORE and curvature > 1e-14
            target = (pull - np.sign(pull) * lasso[j]) / curvature if is_kept else 0.0
            change = target - moved[j]
            if change != 0:
                moved[j], largest = target, max(largest, abs(change))
                for k in range(len(slope)):
                    slope[k] -= change * row[k]
            longest = max(longest, abs(moved[j] - beta[j]))
        if largest <= 1e-3 * max(longest, tolerance):
            break
    return moved - beta, longest


@kernel
def _learn_curvature(hessian: np.ndarray, step: np.ndarray, fall: np.ndarray) -> None:
    """The BFGS update, by which the Hessian explains the `fall` of the score along the last `step`."""
    foreseen, found, expected = np.zeros(len(step)), 0.0, 0.0
    for j in range(len(step)):
        for k in range(len(step)):
            foreseen[j] += hessian[j, k] * step[k]
        found, expected = found + step[j] * fall[j], expected + step[j] * foreseen[j]
    if min(found, expected) > 1e-24:
        for j in range(len(step)):
            gained, lost = fall[j] / found, foreseen[j] / expected
            for k in range(len(step)):
                hessian[j, k] += gained * fall[k] - lost * foreseen[k]
