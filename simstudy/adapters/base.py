"""What the adapters of other libraries' models share."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import clone
from sklearn.base import BaseEstimator

from simstudy.adapters.estimators import parameter_names, parameters, takes_missing
from simstudy.survival import support
from simstudy.survival.checks import check_cause
from simstudy.survival.outcome import Outcome
from simstudy.survival.proportional import require_cases
from simstudy.survival.risk_model import Capabilities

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

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities(net=True, takes_missing=takes_missing(self.model), cause=self.cause)

    def fit(self, X: Any, y: Any) -> Self:
        outcome = self._checked(y)
        self.adopt(clone(self.model, safe=False), outcome)._fit(X, outcome)
        return self

    def adopt(self, model: Any, outcome: Outcome) -> Self:
        """Takes the library's model that is, or is about to be, fitted to this outcome."""
        only = self.cause if self.capabilities.net else None
        self.model_, self.follow_up_ = model, outcome.sets.follow_up(only)
        return self

    def _checked(self, y: Any) -> Outcome:
        outcome = Outcome.of(y)
        support.OTHER_LIBRARIES.check(outcome.fields)
        return outcome

    def _set_on_model(self, params: dict[str, Any]) -> None:
        self.model.set_params(**params)

    def _fit(self, X: Any, outcome: Outcome) -> None:
        raise NotImplementedError

    def _cases(self, outcome: Outcome) -> np.ndarray:
        cases = outcome.event == check_cause(self.cause)
        require_cases(cases.sum(), self.cause)
        return cases


def blocks(X: Any) -> list[Any]:
    rows = X.iloc if isinstance(X, pd.DataFrame) else X
    return [rows[start : start + _BLOCK] for start in range(0, len(X), _BLOCK)]


def risks_at(times: np.ndarray, known: np.ndarray, survival: np.ndarray) -> np.ndarray:
    """From survival by (known time, subject) to risks by (subject, time), as steps that start at 0."""
    place = known.searchsorted(times, "right") - 1
    return np.clip(1 - survival[place].T, 0, 1) * (place >= 0)
