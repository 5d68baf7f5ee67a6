"""Weighted logistic regression, for propensities and for binomial regression."""

from collections.abc import Sequence

import numpy as np

from simstudy.survival.descent import minimise
from simstudy.survival.likelihood import cross_product
from simstudy.survival.links import expit
from simstudy.survival.proportional import full_rank_design


class LogisticFit:
    """`beta` is for `Z`, the standardised columns and then ones. `log_odds` and `chance` are by row.

    Raises `NotEstimable` for collinear columns, and `NotConverged` under separation.
    """

    def __init__(
        self, X: np.ndarray, happened: np.ndarray, weights: np.ndarray, names: Sequence[str]
    ) -> None:
        """`weights` are about 1."""
        self.Z, self.centre, self.scale = full_rank_design(X, names, weights)
        sign, start = 2.0 * happened - 1, np.zeros(len(self.Z))
        start[-1] = np.log((weights @ happened + 0.5) / (weights @ ~happened + 0.5))

        def loss(log_odds: np.ndarray) -> tuple:
            # By the odds against what happened, so that nearly certain rows keep their digits.
            against = np.exp(np.minimum(-sign * log_odds, 700))
            chance = 1 / (1 + against)
            error = weights * against * chance
            return weights @ np.log1p(against), -sign * error, error * chance

        self.beta = minimise(loss, self.Z, [start])
        self.log_odds = self.beta @ self.Z
        _, gradient, curvature = loss(self.log_odds)
        self.chance, self.residuals = expit(self.log_odds), -gradient
        self.inverse = np.linalg.inv(cross_product(self.Z, curvature))

    def influence_through(self, by_log_odds: np.ndarray) -> np.ndarray:
        """By row, its influence through `beta` on functions with these derivatives in the rows' log odds."""
        return by_log_odds @ self.Z.T @ self.inverse @ self.Z * self.residuals
