"""Regression of pseudo-values with a cloglog link: least squares for the risk 1 - exp(-exp(a + b . x))."""

from typing import Any

import numpy as np

from simstudy.core.errors import NotConverged, NotEstimable
from simstudy.survival.covariates import require_finite
from simstudy.survival.horizon import only_at
from simstudy.survival.likelihood import standardise
from simstudy.survival.proportional import Names, ProportionalFit, design
from simstudy.survival.pseudo import jackknife
from simstudy.survival.risk_sets import RiskSets, kernel_array

_LONGEST_STEP = 2.0  # in standardised coefficients


class PseudoFit(ProportionalFit):
    """A GEE with constant variance, at one time. `covariance` is the sandwich with the bread (J'J)^-1."""

    def __init__(self, sets: RiskSets, X: Any, horizon: float, cause: int = 1, names: Names = None) -> None:
        self.horizon, response = horizon, jackknife(sets, horizon, cause)
        X, self.names = design(X, len(response), names)
        require_finite(X, self.names)
        if not 1e-12 < response.mean() < 1 - 1e-12:
            raise NotEstimable("the observed risk is 0 or 1")
        Z, self.centre, scale = standardise(kernel_array(X), np.arange(len(X), dtype=np.uint64))
        sizes, directions = np.linalg.eigh(Z @ Z.T / len(X))
        if sizes[0] < 1e-11:
            involved = np.linalg.norm(directions[:-1, sizes < 1e-11], axis=1) > 1e-4
            raise NotEstimable(f"constant or collinear: {', '.join(np.array(self.names)[involved])}")
        beta = _minimise(Z, response)
        excess, rise, _ = _errors(beta @ Z, response)
        jacobian = Z * rise
        influence = np.linalg.inv(jacobian @ jacobian.T) @ (jacobian * excess)
        self._level, self._scale, self._sandwich = beta[-1], scale, influence @ influence.T
        self.coef = beta[:-1] / scale
        self.covariance = self._sandwich[:-1, :-1] / np.outer(scale, scale)
        origin = np.zeros(X.shape[1])
        self.intercept = self._level - self.centre @ self.coef
        self.intercept_se = np.sqrt(self._log_hazard_variance(origin, horizon))

    def _hazard(self, times: np.ndarray) -> np.ndarray:
        return np.full(len(only_at(self.horizon, times)), np.exp(self._level))

    def _log_hazard_variance(self, x: np.ndarray, time: float) -> float:
        z = np.append((x - self.centre) / self._scale, 1)
        return z @ self._sandwich @ z


def _errors(index: np.ndarray, response: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The risk less the response, the risk's derivative, and the hazard."""
    hazard = np.exp(np.minimum(index, 30))
    survival = np.exp(-hazard)
    return 1 - survival - response, hazard * survival, hazard


def _minimise(Z: np.ndarray, response: np.ndarray) -> np.ndarray:
    """Newton's steps where the Hessian is positive definite, else Gauss-Newton's, halved until they help."""
    beta = np.append(np.zeros(len(Z) - 1), np.log(-np.log1p(-response.mean())))
    excess, rise, hazard = _errors(beta @ Z, response)
    for iteration in range(200):
        gradient = excess * rise
        # The first step starts far out, where the residuals' own curvature misleads.
        for weight in (rise * rise + gradient * (1 - hazard), rise * rise)[iteration == 0 :]:
            sizes, directions = np.linalg.eigh(Z * weight @ Z.T)
            if sizes[0] > 1e-13 * max(sizes[-1], 1):
                break
        else:
            break
        step = directions @ (Z @ gradient @ directions / sizes)
        length = np.abs(step).max()
        if length < 1e-7:
            return beta - step
        allowed = excess @ excess * (1 + 1e-12)
        for share in min(1, _LONGEST_STEP / length) * 0.5 ** np.arange(30):
            excess, rise, hazard = _errors((beta - share * step) @ Z, response)
            if excess @ excess <= allowed:
                break
        beta = beta - share * step
    raise NotConverged("the pseudo-value regression has no finite optimum, as when a group has no events")
