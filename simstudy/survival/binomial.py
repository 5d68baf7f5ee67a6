"""Direct binomial regression: a logistic model of the risk by one time, under censoring weights."""

from typing import Any

import numpy as np

from simstudy.core.errors import NotEstimable
from simstudy.core.estimate import Estimate
from simstudy.survival import support
from simstudy.survival.checks import only_at
from simstudy.survival.linear_fit import LinearFit
from simstudy.survival.links import expit
from simstudy.survival.logistic import LogisticFit
from simstudy.survival.normal import critical_value
from simstudy.survival.outcome import Outcome
from simstudy.survival.proportional import ColumnNames, design
from simstudy.survival.risk_model import Capabilities
from simstudy.survival.weights import CensoringCovariates, CensoringWeights


class BinomialFit(LinearFit):
    """Solves sum x v (y - p) = 0, where v are `ipcw_weights` or come from a Cox model of `censoring`.

    The sandwich allows for estimating them.
    """

    def __init__(
        self,
        outcome: Outcome,
        X: Any,
        horizon: float,
        cause: int = 1,
        names: ColumnNames = None,
        censoring: CensoringCovariates | None = None,
    ) -> None:
        support.BINOMIAL.check(outcome.fields)
        X, self.names = design(X, len(outcome), names)
        model = CensoringWeights(outcome, horizon, censoring)
        weights = model.values
        cases = outcome.cases(cause, horizon)
        if not (weights[cases].any() and weights[~cases].any()):
            raise NotEstimable("the observed risk is 0 or 1")
        fit = LogisticFit(X, cases, weights, self.names)
        scores = fit.Z * fit.residuals
        for terms in scores:
            terms += model.influence_on_sum(terms)
        influence = fit.inverse @ outcome.by_cluster(scores)
        self.horizon, self._level, self._sds, self._sandwich = (
            horizon,
            fit.beta[-1],
            fit.scale,
            influence @ influence.T,
        )
        self.coef, self.centre = fit.beta[:-1] / fit.scale, fit.centre
        self.intercept, self.intercept_se = self._log_odds(np.zeros(len(self.coef)))

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities(horizon=self.horizon, net=False)

    def predict_risk(self, X: Any, times: Any) -> np.ndarray:
        """Shape (rows, times). Every time must be the horizon."""
        risk = expit(self._level + self.linear_predictor(X))
        return np.repeat(risk[:, None], len(only_at(self.horizon, times)), axis=1)

    def risk_at(self, x: Any, time: float, level: float = 0.95) -> Estimate:
        """One subject's risk, with a delta-method SE and an interval on the scale of log odds."""
        only_at(self.horizon, time)
        log_odds, se = self._log_odds(np.asarray(x, np.float64))
        risk, lower, upper = expit(log_odds + critical_value(level) * se * np.array([0, -1, 1])).tolist()
        return Estimate(risk, se * risk * (1 - risk), lower, upper)

    def _log_odds(self, x: np.ndarray) -> tuple[float, float]:
        """And its SE."""
        z = np.append((x - self.centre) / self._sds, 1)
        return float(self._level + (x - self.centre) @ self.coef), float(np.sqrt(z @ self._sandwich @ z))

    @property
    def _covariance(self) -> np.ndarray:
        return self._sandwich[:-1, :-1]

    @property
    def _scale(self) -> np.ndarray:
        return self._sds
