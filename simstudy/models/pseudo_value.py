"""Regression on the pseudo-values of the cumulative incidence at one time."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn import clone
from sklearn.base import is_regressor

from simstudy.core.errors import InputError
from simstudy.models.base import HorizonModel
from simstudy.models.summarised import Summarised
from simstudy.survival import support
from simstudy.survival.checks import check_horizon
from simstudy.survival.pseudo import PseudoFit, jackknife
from simstudy.survival.risk_model import Capabilities

if TYPE_CHECKING:
    import pandas as pd


class PseudoValue(HorizonModel, Summarised):
    """Regression on the pseudo-values of the cumulative incidence at one horizon.

    Parameters
    ----------
    horizon
        The time by which risks are predicted, in the unit of the times.
    cause
        The event code of interest.
    formula
        The terms of the model, as in "age + ns(egfr, df=3)"; by default every column of X.
    regressor
        An unfitted scikit-learn regressor, whose predictions are held within [0, 1]. By default a GEE with a
        cloglog link, which has a `summary()`.
    censoring
        The model of censoring: "km", or "cox" on covariates.
    censoring_covariates
        The columns of that Cox model; by default all.

    Attributes
    ----------
    coef_, se_, covariance_, intercept_
        Of the GEE, with the sandwich variance.
    regressor_
        The fitted regressor.
    """

    def __init__(
        self,
        horizon: float,
        cause: int = 1,
        regressor: Any = None,
        *,
        formula: str | None = None,
        censoring: str = "km",
        censoring_covariates: Sequence[str] | None = None,
    ) -> None:
        self.horizon = horizon
        self.cause = cause
        self.formula = formula
        self.regressor = regressor
        self.censoring = censoring
        self.censoring_covariates = censoring_covariates

    @property
    def capabilities(self) -> Capabilities:
        return self._capabilities_with(self.regressor, net=False)

    def check_options(self) -> None:
        """Raises `InputError` for what is wrong whatever the data."""
        if self.regressor is not None and (
            isinstance(self.regressor, type) or not is_regressor(self.regressor)
        ):
            raise InputError(
                f"regressor must be a scikit-learn regressor, such as Ridge(); found {self.regressor!r}"
            )

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fits it to the covariates `X`, an array or a DataFrame, and an `outcome`. Returns itself."""
        self.check_options()
        matrix, outcome = self._fit_inputs(X, y, sample_weight)
        support.PSEUDO_VALUES.check(outcome.fields)
        X, horizon = self._learner_inputs(self.regressor, X, matrix), check_horizon(self.horizon)
        covariates = self._censoring_covariates(matrix, self.censoring, self.censoring_covariates)
        if self.regressor is None:
            self.fit_ = fit = PseudoFit(outcome, X, horizon, self.cause, self.names_, covariates)
            self.coef_, self.se_, self.covariance_ = fit.coef, fit.se, fit.covariance
            self.intercept_, self.intercept_se_ = fit.intercept, fit.intercept_se
        else:
            self.regressor_ = clone(self.regressor).fit(
                X, jackknife(outcome, horizon, self.cause, covariates)
            )
        self.horizon_ = horizon
        return self

    def summary(self, level: float = 0.95) -> "pd.DataFrame":
        """As for `FineGray`. The ratios are of cumulative subdistribution hazards at the horizon."""
        if self.regressor is not None:
            raise InputError("only the GEE has a summary; see regressor_")
        return super().summary(level)

    def _risk(self, X: Any) -> np.ndarray:
        if self.regressor is None:
            return self.fit_.predict_risk(X, self.horizon_)[:, 0]
        return np.clip(self.regressor_.predict(X), 0, 1)
