"""What the adapters of other libraries' models share."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import clone
from sklearn.base import BaseEstimator

from simstudy.models.nested import parameter_names, parameters
from simstudy.survival.outcome import check_cause, check_outcome
from simstudy.survival.proportional import require_cases
from simstudy.survival.risk_sets import RiskSets

_BLOCK = 1024  # subjects at a time, since the libraries build a curve over all times for each


class Adapter(BaseEstimator):
    """The other library's fitted model is `model_`."""

    def __init__(self, model: Any, cause: int = 1, fit_params: Mapping[str, Any] | None = None) -> None:
        self.model = model
        self.cause = cause
        self.fit_params = fit_params

    def set_params(self, **params: Any) -> Self:
        """Also takes the model's parameters by their own names, so that a search's grid stays as written."""
        super().set_params(**{name: params.pop(name) for name in parameters(self) if name in params})
        self._set_on_model({name.removeprefix("model__"): value for name, value in params.items()})
        return self

    def parameter_names(self) -> list[str]:
        return parameter_names(self.model)

    def fit(self, X: Any, y: Any) -> Self:
        time, event = check_outcome(y)
        self.adopt(clone(self.model, safe=False), time, event)._fit(X, time, event)
        return self

    def adopt(self, model: Any, time: np.ndarray, event: np.ndarray) -> Self:
        """Takes the library's model that is, or is about to be, fitted to this outcome."""
        self.model_, self.follow_up_ = model, RiskSets(time, event).follow_up(self.cause)
        return self

    def _set_on_model(self, params: dict[str, Any]) -> None:
        self.model.set_params(**params)

    def _fit(self, X: Any, time: np.ndarray, event: np.ndarray) -> None:
        raise NotImplementedError

    def _cases(self, event: np.ndarray) -> np.ndarray:
        cases = event == check_cause(self.cause)
        require_cases(cases.sum(), self.cause)
        return cases


def blocks(X: Any) -> list[Any]:
    rows = X.iloc if isinstance(X, pd.DataFrame) else X
    return [rows[start : start + _BLOCK] for start in range(0, len(X), _BLOCK)]


def risks_at(times: np.ndarray, known: np.ndarray, survival: np.ndarray) -> np.ndarray:
    """From survival by (known time, subject) to risks by (subject, time), as steps that start at 0."""
    place = known.searchsorted(times, "right") - 1
    return np.clip(1 - survival[place].T, 0, 1) * (place >= 0)
