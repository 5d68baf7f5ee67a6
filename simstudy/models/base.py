"""The scikit-learn base class of our models."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from simstudy.core.errors import InputError
from simstudy.survival.covariates import as_matrix, default_names, require_finite
from simstudy.survival.outcome import check_cause, check_outcome


class SurvivalModel(BaseEstimator):
    """A model of one `cause`. `fit` starts with `_fit_inputs`, and `predict_risk` with `_inputs`.

    X is an array or a DataFrame. A text or categorical column becomes an indicator `name[level]` for each
    level but its first. New DataFrames are read by column name and coded as at the fit. `names_` label the
    coded columns, and `levels_` holds the levels. The checks are our own, as scikit-learn's take longer
    than a fit.
    """

    cause: int
    _takes_missing: ClassVar[bool] = False  # if so, NaN passes through the checks

    def predict_risk(self, X: Any, times: Any) -> np.ndarray:
        """The risk of the cause by each time: shape (rows, times)."""
        raise NotImplementedError

    def predict(self, X: Any) -> np.ndarray:
        """A score, higher for higher risk: the risk by the model's `horizon`, or by the median event time."""
        self._require_fit()
        horizon = getattr(self, "horizon", None)
        if horizon is None:
            time, event = self._outcomes
            horizon = np.median(time[event == self.cause]) if self.cause in event else 0.0
        return self.predict_risk(X, [horizon])[:, 0]

    def score(self, X: Any, y: Any) -> float:
        """Harrell's C of `predict`, up to the model's `horizon` if it has one. See also `ss.scorer`."""
        from simstudy.metrics.scoring import score

        horizon = min(getattr(self, "horizon", None) or np.inf, check_outcome(y)[0].max())
        return float(score(self.predict(X), y, horizon, self.cause, ["harrell_c"])["value"].iloc[0])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = self._takes_missing
        return tags

    def _fit_inputs(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Forgets any earlier fit, learns the columns, and returns the float matrix, `time` and `event`."""
        for name in list(vars(self)):
            if name[-1] == "_":
                delattr(self, name)
        check_cause(self.cause)
        self._outcomes = time, event = check_outcome(y)
        self._columns: list[Any] | None = None
        self.levels_: dict[Any, list[Any]] = {}
        if hasattr(X, "iloc") and X.ndim == 2:
            from simstudy.survival import categories

            self._columns, self.levels_ = X.columns.tolist(), categories.levels_of(X)
            if all(isinstance(name, str) for name in self._columns):
                self.feature_names_in_ = np.array(self._columns, object)
            self.names_ = categories.indicator_names(self._columns, self.levels_)
            matrix = as_matrix(categories.indicators(X, self.levels_), rows=len(time))
        else:
            matrix = as_matrix(X, rows=len(time))
            self.names_ = default_names(matrix.shape[1])
        self.n_features_in_ = len(self._columns or self.names_)
        return self._complete(matrix), time, event

    def _inputs(self, X: Any) -> np.ndarray:
        """New rows as a float matrix with the columns `names_`."""
        self._require_fit()
        if self._columns is not None and hasattr(X, "iloc") and X.ndim == 2:
            from simstudy.survival import categories

            X = categories.indicators(categories.select(X, self._columns), self.levels_)
        elif self.levels_:
            raise InputError(f"X must be a DataFrame, as at the fit, to code {list(self.levels_)}")
        return self._complete(as_matrix(X, columns=len(self.names_)))

    def _terms(self) -> dict[Any, range]:
        """For each column of X, its coded columns."""
        terms, start = {}, 0
        for name in self._columns or self.names_:
            width = len(self.levels_[name]) - 1 if name in self.levels_ else 1
            terms[name], start = range(start, start + width), start + width
        return terms

    def _complete(self, matrix: np.ndarray) -> np.ndarray:
        if not self._takes_missing:
            require_finite(matrix, self.names_)
        return matrix

    def _require_fit(self, attribute: str = "names_") -> None:
        if attribute not in vars(self):
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit(X, y) first")
