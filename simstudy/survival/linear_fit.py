"""What every model with a linear predictor tells of its coefficients."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from simstudy.core.estimate import Estimate
from simstudy.survival.checks import as_matrix, require_finite
from simstudy.survival.normal import ChiSquared, chi_squared, critical_value, wald_p_value
from simstudy.survival.risk_model import RiskModel

if TYPE_CHECKING:
    import pandas as pd


class LinearFit(RiskModel):
    """A subclass gives `_covariance`, of the standardised coefficients, and the `_scale` of their columns."""

    names: Sequence[str]
    coef: np.ndarray
    centre: np.ndarray
    is_penalised = False  # if so, its variances are NaN: none would allow for the shrinkage

    @property
    def log_likelihood(self) -> float | None:
        """None for a model that is not fitted by one."""
        return None

    @property
    def covariance(self) -> np.ndarray:
        p = len(self.coef)
        if self.is_penalised:
            return np.full((p, p), np.nan)
        return (self._covariance / np.outer(self._scale, self._scale))[:p, :p]

    @property
    def se(self) -> np.ndarray:
        if self.is_penalised:
            return np.full(len(self.coef), np.nan)
        return (np.sqrt(self._covariance.diagonal()) / self._scale)[: len(self.coef)]

    def coefficient(self, column: int) -> Estimate:
        """With its SE and Wald p-value."""
        value, se = float(self.coef[column]), float(self.se[column])
        return Estimate(value, se, p_value=wald_p_value(value, se))

    def wald_test(self, columns: Sequence[int]) -> ChiSquared:
        """That these coefficients are all 0."""
        se = self.se[list(columns)]
        z, correlation = self.coef[list(columns)] / se, self.covariance[np.ix_(columns, columns)]
        return chi_squared(z @ np.linalg.solve(correlation / (se[:, None] * se), z), len(columns))

    def summary(self, level: float = 0.95) -> "pd.DataFrame":
        """By term: `coef` with its `se` and limits, the `ratio` with `lower` and `upper`, and `p_value`."""
        from simstudy.survival.summary import ratio_table

        coef, margin = self.coef, critical_value(level) * self.se
        p_values = [*map(wald_p_value, coef.tolist(), self.se.tolist(), strict=True)]
        fields: Any = coef, self.se, coef - margin, coef + margin, p_values
        return ratio_table(self.names, Estimate(*fields))

    def linear_predictor(self, X: Any) -> np.ndarray:
        """coef . (x - centre), where `centre` is the mean of the rows fitted."""
        X = as_matrix(X, columns=len(self.coef))
        require_finite(X, self.names)
        return (X - self.centre) @ self.coef

    @property
    def _covariance(self) -> np.ndarray:
        raise NotImplementedError

    @property
    def _scale(self) -> np.ndarray:
        raise NotImplementedError
