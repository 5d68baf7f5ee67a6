"""scikit-survival's estimators with our `y` and our predictions. They censor the other causes."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from simstudy import _compat
from simstudy.adapters.base import Adapter, blocks, risks_at
from simstudy.adapters.estimators import parameters
from simstudy.survival.checks import check_times
from simstudy.survival.outcome import Outcome
from simstudy.survival.risk_model import Capabilities


class ScikitSurvival(Adapter):
    """It has `predict_risk` if the model has a survival function, and always `predict_ranking`."""

    @property
    def capabilities(self) -> Capabilities:
        return replace(super().capabilities, risks=bool(self._has_curves()))

    def predict_ranking(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        is_risk = _compat.predicts_risk(_deciding(self.model_))
        return self.model_.predict(X) * (1 if is_risk else -1)

    def _has_curves(self) -> bool:
        model = _deciding(self.model)
        own = parameters(model)
        able = own.get("fit_baseline_model", True) and own.get("loss", "coxph") == "coxph"
        return hasattr(model, "predict_survival_function") and able and not own.get("low_memory")

    @available_if(_has_curves)
    def predict_risk(self, X: Any, times: Any) -> np.ndarray:
        check_is_fitted(self)
        times = check_times(times)
        model = self.model_.estimator_ if _is_scorer(self.model_) else self.model_
        self.follow_up_.require(times.max(initial=0))
        curves = (model.predict_survival_function(rows, return_array=True) for rows in blocks(X))
        return np.vstack([risks_at(times, model.unique_times_, survival.T) for survival in curves])

    def score(self, X: Any, y: Any) -> float:
        """The model's own score."""
        return self.model_.score(X, self._outcome(self._checked(y)))

    def _fit(self, X: Any, outcome: Outcome) -> None:
        self.model_.fit(X, self._outcome(outcome), **(self.fit_params or {}))

    def _outcome(self, outcome: Outcome) -> np.ndarray:
        y = np.empty(len(outcome), [("event", np.bool_), ("time", np.float64)])
        y["event"], y["time"] = self._cases(outcome), outcome.time
        return y


def _is_scorer(model: Any) -> bool:
    return type(model).__module__ == "sksurv.metrics"


def _deciding(model: Any) -> Any:
    """The estimator that makes the predictions of scikit-survival's stacks and scoring wrappers."""
    if _is_scorer(model):
        return _deciding(getattr(model, "estimator_", model.estimator))
    return getattr(model, "final_estimator_", getattr(model, "meta_estimator", model))
