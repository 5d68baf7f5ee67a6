"""Regression of pseudo-values with a cloglog link: least squares for the risk 1 - exp(-exp(a + b . x))."""

from typing import Any

import numpy as np

from simstudy.core.errors import NotEstimable
from simstudy.survival.covariates import require_finite
from simstudy.survival.descent import CloglogFit
from simstudy.survival.horizon import only_at
from simstudy.survival.likelihood import cross_product, invert, standardise
from simstudy.survival.proportional import Names, ProportionalFit, collinear, design
from simstudy.survival.pseudo import jackknife
from simstudy.survival.risk_sets import RiskSets, kernel_array


class PseudoFit(ProportionalFit):
    """A GEE with constant variance, at one time. `covariance` is the sandwich with the bread (J'J)^-1."""

    def __init__(self, sets: RiskSets, X: Any, horizon: float, cause: int = 1, names: Names = None) -> None:
        self.horizon, response = horizon, jackknife(sets, horizon, cause)
        X, self.names = design(X, len(response), names)
        require_finite(X, self.names)
        Z, self.centre, scale = standardise(kernel_array(X), np.arange(len(X), dtype=np.uint64))
        squares = cross_product(Z[:-1], Z[-1])
        if not invert(squares, squares)[1]:
            raise NotEstimable(f"constant or collinear: {collinear(squares, len(X), self.names)}")
        fit = CloglogFit(Z, response)
        beta, influence = fit.beta, fit.influence()
        self._level, self._sds, self._sandwich = beta[-1], scale, influence @ influence.T
        self.coef = beta[:-1] / scale
        origin = np.zeros(X.shape[1])
        self.intercept = self._level - self.centre @ self.coef
        self.intercept_se = np.sqrt(self._log_hazard_variance(origin, horizon))

    @property
    def _covariance(self) -> np.ndarray:
        return self._sandwich[:-1, :-1]

    @property
    def _scale(self) -> np.ndarray:
        return self._sds

    def _hazard(self, times: np.ndarray) -> np.ndarray:
        return np.full(len(only_at(self.horizon, times)), np.exp(self._level))

    def _log_hazard_variance(self, x: np.ndarray, time: float) -> float:
        z = np.append((x - self.centre) / self._sds, 1)
        return z @ self._sandwich @ z
