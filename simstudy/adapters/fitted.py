"""Any fitted estimator as a `RiskModel`. Pipelines and searches do not pass our methods on themselves."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simstudy.adapters.estimators import library_of, predicts, seen_capabilities, stated_capabilities
from simstudy.core.errors import InputError, NotEstimable
from simstudy.survival.risk_model import Capabilities, Predictor, RiskModel
from simstudy.survival.sample import Sample
from simstudy.survival.strata import StratifiedModel


@dataclass(frozen=True)
class FittedEstimator(RiskModel):
    """`estimator` predicts from what the `transformers`, the first parts of Pipelines, make of X in turn."""

    estimator: Any
    transformers: tuple[Any, ...] = ()

    @cached_property
    def capabilities(self) -> Capabilities:
        own = stated_capabilities(self.estimator) or seen_capabilities(self.estimator)
        return replace(own, hazards=False)  # only predictions are passed on

    def predict_risk(self, X: Any, times: ArrayLike, **strata: Any) -> np.ndarray:
        return self.estimator.predict_risk(self._transformed(X), times, **strata)

    def predict_ranking(self, X: Any) -> np.ndarray:
        return self.estimator.predict_ranking(self._transformed(X))

    def _transformed(self, X: Any) -> Any:
        for transformer in self.transformers:
            X = transformer.transform(X)
        return X


def as_risk_model(fitted: Any) -> RiskModel:
    """From a fitted model, Pipeline or search such as `GridSearchCV`, nested in any order."""
    if isinstance(fitted, RiskModel):
        return fitted
    transformers = []
    while not predicts(fitted):
        if hasattr(fitted, "best_estimator_"):
            if np.isnan(getattr(fitted, "best_score_", 0)):  # it then takes whichever comes first in its grid
                raise NotEstimable(
                    "the search scored no candidate, as a fold has too few cases or too short follow-up"
                )
            fitted = fitted.best_estimator_
        elif hasattr(fitted, "steps"):
            if len(fitted) > 1:
                transformers.append(fitted[:-1])
            fitted = fitted[-1]
        else:
            raise InputError(
                f"found a {type(fitted).__name__}, which has neither predict_risk(X, times) nor "
                "predict_ranking(X); allowed: a fitted model with one of them, or a fitted Pipeline or "
                "refitted search that ends in one. Wrap a classifier in ss.IPCW, and a lifelines or "
                "scikit-survival model with ss.adapt."
            )
    return FittedEstimator(fitted, tuple(transformers))


def unwrapped(model: RiskModel) -> Any:
    """The estimator itself, with its own attributes, where it predicts without a transformer."""
    if isinstance(model, StratifiedModel):
        return model.fit
    return model.estimator if isinstance(model, FittedEstimator) and not model.transformers else model


def as_predictor(fitted: Any, sample: Sample, cause: int) -> Predictor:
    """From whatever the user has fitted to `sample`. It gets a DataFrame if it was fitted to one."""
    if isinstance(fitted, Predictor):
        return fitted
    libraries = set() if predicts(fitted) else library_of(fitted) & {"lifelines", "sksurv", "hazardous"}
    names = getattr(fitted, "feature_names_in_", None)
    inputs = _as_array if names is None and "lifelines" not in libraries else _as_table(names)
    if libraries:
        from simstudy.adapters.adapting import adapt

        fitted = adapt(fitted, cause).adopt(fitted, sample.outcome)
    return Predictor(as_risk_model(fitted), inputs)


def _as_array(subjects: Sample) -> np.ndarray:
    return subjects.X.copy()


def _as_table(names: np.ndarray | None) -> Callable[[Sample], Any]:
    def table(subjects: Sample) -> Any:
        # It may have been fitted to the covariates or to their indicators.
        indicators = dict(zip(subjects.names, subjects.X.T, strict=True))
        frame = subjects.columns.frame(subjects.X).assign(**indicators)
        return frame if names is None else frame[list(names)]

    return table
