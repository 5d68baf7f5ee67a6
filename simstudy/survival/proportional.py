"""What every proportional hazards fit shares: the call to the solver, its failures, and predictions."""

from collections.abc import Sequence
from functools import cached_property
from math import erfc, isfinite, sqrt
from typing import Any

import numpy as np

from simstudy.core.errors import NotConverged, NotEstimable
from simstudy.core.estimate import Estimate
from simstudy.survival.covariates import as_matrix, default_names, require_finite
from simstudy.survival.incidence import risk_interval
from simstudy.survival.likelihood import CONVERGED, SINGULAR, Comparisons, newton, standardise
from simstudy.survival.normal import ChiSquared, chi_squared, critical_value
from simstudy.survival.outcome import check_times
from simstudy.survival.risk_sets import kernel_array

Names = Sequence[str] | None


class Solution:
    """The optimum of a partial likelihood. `Z`, `beta`, `means` and `inverse` are in standardised units.

    `offset` is by position. With `weibull`, the last column of X is log time.
    """

    def __init__(
        self,
        X: np.ndarray,
        sets: Comparisons,
        names: Sequence[str],
        offset: np.ndarray | None = None,
        weibull: bool = False,
    ) -> None:
        self.sets = sets
        Z, self.centre, self.scale = standardise(kernel_array(X), sets.rows)
        if not isfinite(sum(self.centre.tolist())):
            require_finite(X, names)
        offset = np.zeros(len(X)) if offset is None else offset
        status, self.beta, step, information, *optimum = newton(
            Z, sets, offset, self.scale[-1] if weibull else 0.0
        )
        if status == SINGULAR:
            sizes, directions = np.linalg.eigh(np.nan_to_num(information))
            null = directions[:, sizes <= max(1e-10 * len(sets.cases), sizes[0])]
            involved = _names_of(np.linalg.norm(null, axis=1), names, 1e-4)
            raise NotEstimable(f"constant or collinear among the subjects at risk: {involved}")
        if status != CONVERGED:
            raise NotConverged(
                "monotone likelihood (separation, or an extreme outlier): "
                f"found no finite coefficient for {_names_of(step, names, 1e-3)}"
            )
        self.Z = Z[:-1]
        self.inverse, self.loglik, self.risk, self.jumps, self.means = optimum

    def unscaled(self, covariance: np.ndarray) -> np.ndarray:
        return covariance / (self.scale[:, None] * self.scale)


class ProportionalFit:
    """A model whose risk is 1 - exp(-H(t) exp(coef . x)). The variance is computed when first asked for."""

    names: Sequence[str]
    coef: np.ndarray
    centre: np.ndarray  # the covariates of `_hazard`, where no exponential overflows
    solution: Solution

    @cached_property
    def covariance(self) -> np.ndarray:
        p = len(self.coef)
        return self.solution.unscaled(self.solution.inverse)[:p, :p]

    @cached_property
    def se(self) -> np.ndarray:
        return np.sqrt(self.covariance.diagonal())

    def coefficient(self, column: int) -> Estimate:
        """With its SE and Wald p-value."""
        value, se = float(self.coef[column]), float(self.se[column])
        return Estimate(value, se, p_value=erfc(abs(value) / se / sqrt(2)) if se > 0 else np.nan)

    def wald_test(self, columns: Sequence[int]) -> ChiSquared:
        """That these coefficients are all 0."""
        se = self.se[list(columns)]
        z, correlation = self.coef[list(columns)] / se, self.covariance[np.ix_(columns, columns)]
        return chi_squared(z @ np.linalg.solve(correlation / (se[:, None] * se), z), len(columns))

    def linear_predictor(self, X: Any) -> np.ndarray:
        """coef . (x - centre), where `centre` is the mean of the rows fitted."""
        X = as_matrix(X, columns=len(self.coef))
        require_finite(X, self.names)
        return (X - self.centre) @ self.coef

    def relative_hazard(self, X: Any) -> np.ndarray:
        """Against `centre`. It stays finite, so that a baseline of 0 gives a hazard of 0."""
        return np.exp(np.minimum(self.linear_predictor(X), 600))

    def cumulative_hazard(self, X: Any, times: Any) -> np.ndarray:
        """Shape (rows, times)."""
        return self.relative_hazard(X)[:, None] * self._hazard(check_times(times))

    def baseline(self, times: Any) -> np.ndarray:
        """The cumulative hazard where every column of X is 0."""
        return self._hazard(check_times(times)) * np.exp(-self.centre @ self.coef)

    def predict_risk(self, X: Any, times: Any) -> np.ndarray:
        """Shape (rows, times)."""
        return -np.expm1(-self.cumulative_hazard(X, times))

    def risk_at(self, x: Any, time: float, level: float = 0.95) -> Estimate:
        """One subject's risk, with a delta-method SE and an interval on the scale log(-log(1 - F))."""
        hazard = self.cumulative_hazard([x], time)[0, 0]
        spread = hazard * np.exp(-hazard)
        variance = spread**2 * self._log_hazard_variance(np.asarray(x, np.float64), time) if hazard else 0.0
        return Estimate(*risk_interval(-np.expm1(-hazard), variance, critical_value(level)))

    def _hazard(self, times: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _log_hazard_variance(self, x: np.ndarray, time: float) -> float:
        raise NotImplementedError


def design(X: Any, rows: int, names: Names) -> tuple[np.ndarray, Sequence[str]]:
    X = as_matrix(X, rows)
    return X, default_names(X.shape[1]) if names is None else names


def require_cases(count: int, cause: int) -> None:
    if not count:
        raise NotEstimable(f"no events of cause {cause}")


def _names_of(direction: np.ndarray, names: Sequence[str], tolerance: float) -> str:
    sizes = np.abs(direction)
    return ", ".join(names[j] for j in np.flatnonzero(~(sizes < tolerance * sizes.max())).tolist())
