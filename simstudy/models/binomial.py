"""Direct binomial regression, as a scikit-learn estimator."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from simstudy.models.base import HorizonModel
from simstudy.models.summarised import Summarised
from simstudy.survival.binomial import BinomialFit
from simstudy.survival.checks import check_horizon
from simstudy.survival.risk_model import Capabilities


class BinomialRegression(HorizonModel, Summarised):
    """Logistic regression for the cumulative incidence at one horizon, under censoring weights.

    Parameters
    ----------
    horizon
        The time by which risks are predicted, in the unit of the times.
    cause
        The event code of interest.
    formula
        The terms of the model, as in "age + ns(egfr, df=3)"; by default every column of X.
    censoring
        The model of censoring: "km", or "cox" on covariates.
    censoring_covariates
        The columns of that Cox model; by default all.

    Attributes
    ----------
    coef_, se_, covariance_, intercept_, intercept_se_
        On the scale of log odds. `summary()` has odds ratios. The sandwich variance allows
        for estimating the weights.

    Examples
    --------
    >>> y = ss.outcome([1, 6, 6, 1, 1, 6], [1, 0, 0, 1, 1, 0])
    >>> model = ss.BinomialRegression(horizon=5).fit([[0], [0], [0], [1], [1], [1]], y)
    >>> print(f"{model.summary().ratio.iloc[0]:.2f}")  # the odds 2 against 1/2
    4.00
    """

    def __init__(
        self,
        horizon: float,
        cause: int = 1,
        *,
        formula: str | None = None,
        censoring: str = "km",
        censoring_covariates: Sequence[str] | None = None,
    ) -> None:
        self.horizon = horizon
        self.cause = cause
        self.formula = formula
        self.censoring = censoring
        self.censoring_covariates = censoring_covariates

    @property
    def capabilities(self) -> Capabilities:
        return self._capabilities_with(None, net=False)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fits it to the covariates `X`, an array or a DataFrame, and an `outcome`. Returns itself.

        `sample_weight` stands for the outcome's `weights`.
        """
        matrix, outcome = self._fit_inputs(X, y, sample_weight)
        matrix, horizon = self._learner_inputs(None, X, matrix), check_horizon(self.horizon)
        covariates = self._censoring_covariates(matrix, self.censoring, self.censoring_covariates)
        self.fit_ = fit = BinomialFit(outcome, matrix, horizon, self.cause, self.names_, covariates)
        self.coef_, self.se_, self.covariance_ = fit.coef, fit.se, fit.covariance
        self.intercept_, self.intercept_se_, self.horizon_ = fit.intercept, fit.intercept_se, horizon
        return self

    def _risk(self, X: Any) -> np.ndarray:
        return self.fit_.predict_risk(X, self.horizon_)[:, 0]
