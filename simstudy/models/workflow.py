"""The modelling workflow of a registry study as a Pipeline: code, impute, scale, filter, select, tune."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import clone
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted, validate_data

from simstudy.adapters.adapting import adapt
from simstudy.adapters.estimators import capabilities_of, check_parameters
from simstudy.core.errors import InputError
from simstudy.metrics.catalog import MetricChoice, find_metric
from simstudy.models.scorers import scorer
from simstudy.models.selection import ElasticNetSelector, ExpertList, Union, VarimaxSelector, VIFFilter
from simstudy.models.settings import UNIONS, WorkflowSettings, in_order
from simstudy.models.tuning import CaseFolds, Search, best_candidate
from simstudy.survival.categories import indicator_names, indicators, levels_of, select
from simstudy.survival.checks import default_names

__all__ = [
    "UNIONS",
    "DummyCoder",
    "ElasticNetSelector",
    "ExpertList",
    "Union",
    "VIFFilter",
    "VarimaxSelector",
    "build",
    "selected",
]


class DummyCoder(TransformerMixin, BaseEstimator):
    """Codes categories as our models do, `name[level]` against the first level, and keeps numbers.

    A missing category becomes the most frequent one. A missing number stays missing.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learns the levels, and the most frequent of each. Returns itself."""
        table = self._table(X, is_new=True)
        self.columns_, self.levels_ = list(table.columns), levels_of(table)
        self.modes_ = {name: table[name].mode().iloc[0] for name, found in self.levels_.items() if found}
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The coded matrix."""
        check_is_fitted(self)
        table = select(self._table(X, is_new=False), self.columns_)
        for name, mode in self.modes_.items():
            table = table.assign(**{name: table[name].astype(object).where(table[name].notna(), mode)})
        return indicators(table, self.levels_)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of its columns."""
        return np.array(indicator_names(self.columns_, self.levels_), object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _table(self, X: Any, is_new: bool) -> pd.DataFrame:
        if isinstance(X, pd.DataFrame):
            if is_new:
                self.n_features_in_ = X.shape[1]
            return X
        X = validate_data(self, X, reset=is_new, dtype=np.float64, ensure_all_finite="allow-nan")
        return pd.DataFrame(X, columns=default_names(X.shape[1]) if is_new else self.columns_)


def build(
    model: Any,
    horizon: float,
    cause: int | None = None,
    *,
    select: str | Sequence[str] = (),
    expert: Sequence[str] = (),
    vif: float | bool = 4.0,
    imputer: Any = "median",
    tune: Mapping[str, Sequence[Any]] | None = None,
    metric: MetricChoice = "harrell_c",
    folds: int = 5,
    competing: str = "account",
) -> Pipeline:
    """A model after imputation, filtering, selection and tuning.

    Parameters
    ----------
    model
        Anything that `adapt` takes.
    horizon
        The time by which risks are predicted, in the unit of the times.
    cause
        The event code of interest; by default the model's own, else 1.
    select
        "expert", "pca", "elastic_net", or a union such as "expert+pca".
    expert
        The variables of the expert's list. The filter drops them last.
    vif
        The variance inflation factor above which columns are dropped, or false for no filter.
    imputer
        "median", "mean" or a scikit-learn imputer.
    tune
        A grid of the model's parameters to search.
    metric
        The metric of the search, at the horizon.
    folds
        The folds of the search.
    competing
        With "censor", the elastic net and the search aim at the net risk, as a Cox model does.

    Returns
    -------
    sklearn.pipeline.Pipeline
        Unfitted.
    """
    steps = WorkflowSettings(
        select=select, expert=expert, vif=vif, metric=metric, folds=folds, competing=competing
    )  # type: ignore[arg-type]
    model = adapt(model, cause)
    capabilities = capabilities_of(model)
    cause = cause or capabilities.cause or 1
    if tune:
        check_parameters(model, tune)
        if not capabilities.risks and find_metric(steps.metric).needs != "ranking":
            raise InputError(f"{metric} needs risks, but this model only ranks; tune it by harrell_c or auc")
        splits = CaseFolds(folds, horizon, cause)
        scoring = scorer(steps.metric, horizon, competing=steps.competing)
        model = Search(
            model, in_order(tune), scoring=scoring, cv=splits, refit=best_candidate, error_score="raise"
        )
    selectors = {
        "expert": ExpertList(steps.expert, strict=not vif),  # else the filter has checked the names
        "pca": VarimaxSelector(),
        "elastic_net": ElasticNetSelector(horizon, cause, folds=folds, competing=competing),
    }
    transformers = [
        ("code", DummyCoder()),
        (
            "impute",
            SimpleImputer(strategy=imputer, keep_empty_features=True)
            if isinstance(imputer, str)
            else imputer,
        ),
        ("scale", StandardScaler()),
    ]
    if vif:
        transformers.append(("filter", VIFFilter(vif, prefer=steps.expert)))
    if steps.select:
        transformers.append(("select", Union([selectors[name] for name in steps.select])))
    named = [(name, clone(step).set_output(transform="pandas")) for name, step in transformers]
    return Pipeline([*named, ("model", model)])


def selected(fitted: Pipeline) -> list[str]:
    """The columns that reach the model of a fitted workflow.

    Parameters
    ----------
    fitted
        A Pipeline from `build`, after `fit`.

    Returns
    -------
    list of str
    """
    return fitted[-2].get_feature_names_out().tolist()
