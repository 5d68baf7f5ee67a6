"""Risks or rankings from a model inside a Pipeline or a search, neither of which passes our methods on."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from simstudy.core.errors import InputError, NotEstimable


def as_risk_model(fitted: Any) -> Any:
    """A `RiskModel` from a fitted model, Pipeline or search such as `GridSearchCV`, nested in any order."""
    if hasattr(fitted, "predict_risk") or hasattr(fitted, "predict_ranking"):
        return fitted
    if hasattr(fitted, "best_estimator_"):
        if np.isnan(getattr(fitted, "best_score_", 0)):  # it then takes whichever comes first in its grid
            raise NotEstimable(
                "the search scored no candidate, as a fold has too few cases or too short follow-up"
            )
        return as_risk_model(fitted.best_estimator_)
    if hasattr(fitted, "steps"):
        model = as_risk_model(fitted[-1])
        if len(fitted) == 1:
            return model
        return (_PipedRisk if hasattr(model, "predict_risk") else _PipedRanking)(fitted[:-1], model)
    raise InputError(
        f"found a {type(fitted).__name__}, which has neither predict_risk(X, times) nor predict_ranking(X); "
        "allowed: a fitted model with one of them, or a fitted Pipeline or refitted search that ends in one. "
        "Wrap a classifier in ss.IPCW, and a lifelines or scikit-survival model with ss.adapt."
    )


@dataclass(frozen=True)
class _Piped:
    transformers: Any
    model: Any

    @property
    def horizon(self) -> float | None:
        return getattr(self.model, "horizon", None)

    @property
    def cause(self) -> int | None:
        return getattr(self.model, "cause", None)


class _PipedRisk(_Piped):
    def predict_risk(self, X: Any, times: Any) -> np.ndarray:
        return self.model.predict_risk(self.transformers.transform(X), times)


class _PipedRanking(_Piped):
    def predict_ranking(self, X: Any) -> np.ndarray:
        return self.model.predict_ranking(self.transformers.transform(X))
