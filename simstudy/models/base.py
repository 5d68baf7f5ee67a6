"""The scikit-learn base classes of our models."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_random_state

from simstudy.adapters.estimators import has_pipeline, takes_missing
from simstudy.core.arguments import as_list
from simstudy.core.errors import InputError
from simstudy.core.spec import Spec
from simstudy.models.settings import CensoringSettings, columns_named
from simstudy.survival.checks import (
    as_matrix,
    check_cause,
    default_names,
    is_pandas,
    only_at,
    require_finite,
    require_same_index,
)
from simstudy.survival.outcome import Outcome
from simstudy.survival.risk_model import Capabilities
from simstudy.survival.weights import CensoringCovariates


def seed_from(random_state: Any) -> int:
    """From any of scikit-learn's forms."""
    return int(check_random_state(random_state).randint(2**31 - 1))


def _named_table(X: Any) -> Any:
    """An array's columns are x0, x1 and so on."""
    import pandas as pd

    if isinstance(X, pd.DataFrame):
        return X.rename(columns=str)
    return pd.DataFrame(matrix := as_matrix(X), columns=default_names(matrix.shape[1]))


class SurvivalModel(BaseEstimator):
    """A model of one `cause`. `fit` starts with `_fit_inputs`, and `predict_risk` with `_inputs`.

    X is an array or a DataFrame. A text or categorical column becomes an indicator `name[level]` for each
    level but its first. New DataFrames are read by column name and coded as at the fit. A `formula`
    makes the columns from its terms instead. `names_` label the
    coded columns, and `levels_` holds the levels. The checks are our own, as scikit-learn's take longer
    than a fit.
    """

    cause: int
    formula: str | None = None
    _design: Any = None  # of the formula
    _passes_missing: ClassVar[bool] = False  # if so, NaN passes through the checks

    @property
    def capabilities(self) -> Capabilities:
        """What it can do, fitted or not."""
        return Capabilities(net=False, cause=self.cause)

    def predict_risk(self, X: Any, times: Any) -> np.ndarray:
        """The risk of the cause by each time: shape (rows, times)."""
        raise NotImplementedError

    def predict(self, X: Any) -> np.ndarray:
        """A score, higher for higher risk: the risk by the model's `horizon`, or by the median event time."""
        self._require_fit()
        horizon = self.capabilities.horizon
        if horizon is None:
            time, event = self._outcome.time, self._outcome.event
            horizon = np.median(time[event == self.cause]) if self.cause in event else 0.0
        return self.predict_risk(X, [horizon])[:, 0]

    def score(self, X: Any, y: Any) -> float:
        """Harrell's C of `predict`, up to the model's `horizon` if it has one. See also `ss.scorer`."""
        from simstudy.metrics.scoring import score

        horizon = min(self.capabilities.horizon or np.inf, Outcome.of(y).time.max())
        return float(score(self.predict(X), y, horizon, self.cause, ["harrell_c"])["value"].iloc[0])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = self._passes_missing
        return tags

    def _fit_inputs(self, X: Any, y: Any, sample_weight: Any = None) -> tuple[np.ndarray, Outcome]:
        """Forgets any earlier fit, learns the columns, and returns the float matrix and the outcome."""
        for name in list(vars(self)):
            if name[-1] == "_":
                delattr(self, name)
        check_cause(self.cause)
        outcome = Outcome.of(y)
        if sample_weight is not None:
            require_same_index(X=X, sample_weight=sample_weight)
            outcome = outcome.with_sample_weight(sample_weight)
        self._outcome = Outcome(outcome.time, outcome.event)  # without the sort and labels, for its pickle
        self._columns: list[Any] | None = None
        self.levels_: dict[Any, list[Any]] = {}
        self._design = None
        if is_pandas(X) and X.ndim == 2:
            self._columns = X.columns.tolist()
            if all(isinstance(name, str) for name in self._columns):
                self.feature_names_in_ = np.array(self._columns, object)
        if self.formula is not None:
            from simstudy.survival.formula import Design

            self._design = Design(self.formula, table := _named_table(X))
            self.names_, self.levels_ = self._design.names, self._design.levels
            self.n_features_in_ = table.shape[1]
            return as_matrix(self._design.matrix, rows=len(outcome)), outcome
        if self._columns is not None:
            from simstudy.survival import categories

            self.levels_ = categories.levels_of(X)
            self.names_ = categories.indicator_names(self._columns, self.levels_)
            matrix = as_matrix(categories.indicators(X, self.levels_), rows=len(outcome))
        else:
            matrix = as_matrix(X, rows=len(outcome))
            self.names_ = default_names(matrix.shape[1])
        self.n_features_in_ = len(self._columns or self.names_)
        return self._complete(matrix), outcome

    def _inputs(self, X: Any) -> np.ndarray:
        """New rows as a float matrix with the columns `names_`."""
        self._require_fit()
        if self._design is not None:
            if self._columns is not None and not is_pandas(X):
                raise InputError("X must be a DataFrame, as at the fit, for the formula to read its columns")
            return self._design(_named_table(X))
        if self._columns is not None and is_pandas(X) and X.ndim == 2:
            from simstudy.survival import categories

            X = categories.indicators(categories.select(X, self._columns), self.levels_)
        elif self.levels_:
            raise InputError(f"X must be a DataFrame, as at the fit, to code {list(self.levels_)}")
        return self._complete(as_matrix(X, columns=len(self.names_)))

    def _censoring_covariates(
        self, matrix: np.ndarray, censoring: Any, wanted: Any
    ) -> CensoringCovariates | None:
        """From the options of those names. None for Kaplan-Meier."""
        if censoring == "km" and wanted is None:
            return None
        CensoringSettings(
            censoring=censoring, censoring_covariates=None if wanted is None else as_list(wanted)
        )  # type: ignore[arg-type]
        kept = np.flatnonzero(columns_named(self.names_ if wanted is None else wanted, self.names_))
        found = CensoringCovariates(matrix[:, kept], [self.names_[j] for j in kept])
        require_finite(*found)
        return found

    def _options[Settings: Spec](self, settings: type[Settings]) -> Settings:
        """Its parameters of these names, checked as a study's are."""
        return settings(**{name: getattr(self, name) for name in settings.model_fields})

    def _terms(self) -> dict[Any, Sequence[int]]:
        """For each column of X, or each term of the formula, its coded columns."""
        if self._design is not None:
            return self._design.terms
        terms, start = dict[Any, Sequence[int]](), 0
        for name in self._columns or self.names_:
            width = len(self.levels_[name]) - 1 if name in self.levels_ else 1
            terms[name], start = range(start, start + width), start + width
        return terms

    def _complete(self, matrix: np.ndarray) -> np.ndarray:
        if not self._passes_missing:
            require_finite(matrix, self.names_)
        return matrix

    def _require_fit(self, attribute: str = "names_") -> None:
        if attribute not in vars(self):
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit(X, y) first")


class HorizonModel(SurvivalModel):
    """A learner with a Pipeline in it gets a DataFrame as it is. Any other gets the coded matrix."""

    horizon: float
    horizon_: float  # as it was at the fit
    _passes_missing = True  # that is for the learner to say

    def _capabilities_with(self, learner: Any, net: bool) -> Capabilities:
        missing = learner is not None and takes_missing(learner)
        return Capabilities(horizon=self.horizon, net=net, takes_missing=missing, cause=self.cause)

    def predict_risk(self, X: Any, times: Any = None) -> np.ndarray:
        """Shape (rows, times). Every time must be the horizon, which is the default."""
        self._require_fit("horizon_")
        times = only_at(self.horizon_, self.horizon_ if times is None else times)
        if self._as_table and is_pandas(X):
            from simstudy.survival.categories import select

            X = select(X, self._columns or [])
        else:
            X = self._inputs(X)
        return np.repeat(np.asarray(self._risk(X), np.float64)[:, None], len(times), axis=1)

    def _learner_inputs(self, learner: Any, X: Any, matrix: np.ndarray) -> Any:
        self._as_table = self._columns is not None and self.formula is None and has_pipeline(learner)
        return X if self._as_table else matrix

    def _risk(self, X: Any) -> np.ndarray:
        raise NotImplementedError
