"""Minimises a partial likelihood under an elastic net, from one penalty to the next.

Each step solves the penalised quadratic model of the loss by coordinate descent, on the columns that may be
non-zero. Its Hessian costs as much as many gradients, so it is computed anew only when steps grow many or go
astray. BFGS corrects it in between.
"""

from functools import cached_property
from math import isfinite
from typing import NamedTuple

import numpy as np

from simstudy.core.errors import InputError, NotConverged
from simstudy.survival.jit import CLEARLY_MORE
from simstudy.survival.likelihood import Comparisons, evaluate, risk_sums
from simstudy.survival.quadratic import added_penalty, learn_curvature, quadratic_step
from simstudy.survival.risk_sets import ratio

MOST_COLUMNS = 5000  # in play at once. Their Hessian then takes 200 MB.
_FEW_COLUMNS = 24  # are all in play from the start
_LONGEST_STEP = 2.0  # in a standardised coefficient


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
            mass = (np.bincount(self._ties, own) / np.bincount(self._ties))[self._ties]
        return Likelihood(sets._replace(own=own, mass=mass), self.weights * kept)

    def deviance(self, point: Point) -> float:
        """Twice the distance to Breslow's highest log-likelihood, at which only tied cases share a risk."""
        return 2 * (self._saturated - point.loglik)

    @cached_property
    def _saturated(self) -> float:
        own = self.sets.own
        return float(own @ np.log(ratio(own, np.bincount(self._ties, own)[self._ties]) + (own == 0)))

    @cached_property
    def _ties(self) -> np.ndarray:
        """By case, a code for its time and stratum."""
        return np.unique(self.sets.first, return_inverse=True)[1]


class _Curvature:
    """The `hessian` of the loss in a growing list of columns. New ones join at the same point as the rest."""

    def __init__(self, likelihood: Likelihood, point: Point, most: int) -> None:
        self._sets, self._risk, count = likelihood.sets, point.risk, likelihood.count
        self._of_subject = np.sqrt(np.maximum(likelihood.observed - point.residuals, 0) / count)
        self._of_case = ratio(point.jumps, np.sqrt(self._sets.mass * count))
        # It is spreads @ spreads.T - means @ means.T. Single precision serves, as it only guides the steps.
        self._spreads = np.empty((most, len(point.risk)), np.float32)
        self._means = np.empty((most, len(point.jumps)), np.float32)
        self._exact = self.hessian = np.empty((0, 0))

    def extend(self, Z: np.ndarray) -> None:
        """To all these columns, which start with those that it has."""
        old, spreads, means = len(self._exact), self._spreads[: len(Z)], self._means[: len(Z)]
        np.multiply(Z[old:], self._of_subject, out=spreads[old:])
        np.multiply(risk_sums(Z[old:], self._risk, self._sets), self._of_case, out=means[old:])
        exact = np.empty((len(Z), len(Z)))
        exact[:old, :old] = self._exact
        exact[old:] = spreads[old:] @ spreads.T - means[old:] @ means.T
        exact[:old, old:] = exact[old:, :old].T
        self._exact, self.hessian = exact, exact.copy()


class ElasticNet:
    """The loss is -loglik / count + alpha * sum(lasso * |beta| + ridge * beta^2 / 2).

    `Z` is (columns, positions), standardised. `solve` moves `beta` to an optimum. The linear predictor
    `index` and its `point` are from before the last step, which is too short to be worth evaluating.
    """

    def __init__(self, Z: np.ndarray, likelihood: Likelihood, l1_ratio: float, spared: np.ndarray) -> None:
        self._Z, self.likelihood = Z, likelihood
        self._lasso, self._ridge = l1_ratio * ~spared, (1 - l1_ratio) * ~spared
        self.beta, self._evaluated, self.index = np.zeros(len(Z)), np.zeros(len(Z)), np.zeros(Z.shape[1])
        self.point = likelihood.at(self.index)
        self._in_play, self._own_Z = np.empty(0, int), np.empty((min(len(Z), MOST_COLUMNS), Z.shape[1]))
        self._renew_curvature()
        if spared.any():
            self._bring_in(spared)
            self._descend(0.0, 1e-9)
        self._score = self._whole_score()
        # As in glmnet, a ridge starts where a slight lasso would keep nothing.
        self.largest_alpha = np.abs(self._score[~spared]).max(initial=0) / max(l1_ratio, 1e-3)
        self.alpha = self.largest_alpha
        if len(Z) <= _FEW_COLUMNS:
            self._bring_in(np.ones(len(Z), bool))

    def solve(self, alpha: float, tolerance: float) -> None:
        """Until no step exceeds the `tolerance`. It is quick if the last `alpha` was a little larger."""
        if len(self._in_play) < len(self._Z):
            # Tibshirani's strong rule guesses which columns will be needed. The loop makes sure.
            bound = min(max(2 * alpha - self.alpha, 0.7 * alpha), alpha)
            self._bring_in(np.abs(self._score) >= bound * self._lasso)
        self._descend(alpha, tolerance)
        while len(self._in_play) < len(self._Z):
            self._score = self._whole_score()
            if not self._bring_in(np.abs(self._score) > alpha * self._lasso * CLEARLY_MORE):
                break
            self._descend(alpha, tolerance)
        self.alpha = alpha

    def _whole_score(self) -> np.ndarray:
        return self._Z @ self.point.residuals / self.likelihood.count

    def _bring_in(self, wanted: np.ndarray) -> bool:
        """Whether the mask held any column that was not yet in play."""
        new, old = wanted.copy(), len(self._in_play)
        new[self._in_play] = False
        if not new.any():
            return False
        self._in_play = np.append(self._in_play, np.flatnonzero(new))
        if (count := len(self._in_play)) > MOST_COLUMNS:
            raise InputError(
                f"this penalty leaves {count:,} columns in play; allowed: {MOST_COLUMNS:,}. "
                "Raise alpha or l1_ratio, or screen the columns first."
            )
        self._own_Z[old:count] = self._Z[new]
        self._curvature.extend(self._own_Z[:count])
        return True

    def _renew_curvature(self) -> None:
        self._curvature, self._extra_steps = _Curvature(self.likelihood, self.point, len(self._own_Z)), 0
        if len(self._in_play):
            self._curvature.extend(self._own_Z[: len(self._in_play)])

    def _descend(self, alpha: float, tolerance: float) -> None:
        count, columns = self.likelihood.count, self._in_play
        Z, beta = self._own_Z[: len(columns)], self._evaluated[columns]
        lasso, ridge = alpha * self._lasso[columns], alpha * self._ridge[columns]
        score = Z @ self.point.residuals / count
        for iteration in range(400):
            step, longest = quadratic_step(self._curvature.hessian, score, beta, lasso, ridge, tolerance)
            if longest < tolerance:
                self._evaluated[columns], self.beta = beta, np.zeros(len(self._Z))
                self.beta[columns] = beta + step
                return
            step *= min(1.0, _LONGEST_STEP / longest)
            change, is_shortened = step @ Z, False
            for _ in range(40):
                there = self.likelihood.at(index := self.index + change)
                gain = (there.loglik - self.point.loglik) / count - added_penalty(beta, step, lasso, ridge)
                if isfinite(gain) and gain > -1e-13 * (1 + abs(there.loglik) / count):
                    break
                step, change, is_shortened = step / 2, change / 2, True
            else:
                break
            beta, self.index, self.point = beta + step, index, there
            score, before = Z @ there.residuals / count, score
            self._extra_steps += iteration > 1
            # A new Hessian costs about so many steps.
            if is_shortened or self._extra_steps > 2 + len(columns) / 60:
                self._renew_curvature()
            else:
                learn_curvature(self._curvature.hessian, step, before - score)
        raise NotConverged(
            f"found no finite coefficients at alpha = {alpha:.3g}; the penalty is too weak for these data, "
            "or an unpenalised covariate separates the cases"
        )
