"""Any classifier as a model of the risk at one time, by inverse probability of censoring weights."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn import clone, config_context
from sklearn.utils import check_random_state

from simstudy.adapters.weighted import require_probabilities, taking_weights
from simstudy.core.errors import InputError
from simstudy.models.base import HorizonModel
from simstudy.models.settings import IPCWSettings
from simstudy.survival import support
from simstudy.survival.checks import check_horizon, is_pandas
from simstudy.survival.outcome import Outcome
from simstudy.survival.risk_model import Capabilities
from simstudy.survival.weights import CoxCensoring, ipcw_weights


class IPCW(HorizonModel):
    """Any classifier as a model of the risk by one horizon, under inverse probability of censoring weights.

    Parameters
    ----------
    classifier
        An unfitted scikit-learn classifier, or a Pipeline that ends in one.
    horizon
        The time by which risks are predicted, in the unit of the times.
    cause
        The event code of interest.
    formula
        The terms of the model, as in "age + ns(egfr, df=3)"; by default every column of X.
    weighting
        "sample_weight"; "bootstrap", the mean over fits to rows drawn in proportion to their weights; or a
        naive baseline: "drop" the censored, or "ignore" censoring and call them non-cases.
    competing
        With "account", competing events are non-cases. With "censor" they are censorings, and the target is
        the net risk.
    censoring
        The model of censoring: "km", or "cox" on covariates.
    censoring_covariates
        The columns of that Cox model; by default all.
    n_resamples
        The fits under the weighting "bootstrap".
    random_state
        A seed, as in scikit-learn.

    Attributes
    ----------
    weights_
        By row.
    classifiers_
        The fitted ones. A number stands for a sample with only one class.
    """

    def __init__(
        self,
        classifier: Any,
        horizon: float,
        cause: int = 1,
        weighting: str = "sample_weight",
        *,
        formula: str | None = None,
        competing: str = "account",
        censoring: str = "km",
        censoring_covariates: Sequence[str] | None = None,
        n_resamples: int = 10,
        random_state: Any = None,
    ) -> None:
        self.classifier = classifier
        self.horizon = horizon
        self.cause = cause
        self.formula = formula
        self.weighting = weighting
        self.competing = competing
        self.censoring = censoring
        self.censoring_covariates = censoring_covariates
        self.n_resamples = n_resamples
        self.random_state = random_state

    @property
    def capabilities(self) -> Capabilities:
        return self._capabilities_with(self.classifier, net=self.competing == "censor")

    def check_options(self) -> Any:
        """Raises `InputError` for what is wrong whatever the data. Returns a classifier to fit."""
        self._options(IPCWSettings)
        if isinstance(self.classifier, type):
            raise InputError(f"classifier must be an instance, such as {self.classifier.__name__}()")
        copy = taking_weights if self.weighting == "sample_weight" else clone
        require_probabilities(self.classifier)
        return copy(self.classifier)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fits it to the covariates `X`, an array or a DataFrame, and an `outcome`. Returns itself."""
        classifier, horizon = self.check_options(), check_horizon(self.horizon)
        matrix, outcome = self._fit_inputs(X, y, sample_weight)
        support.WEIGHTED_CLASSIFIER.check(outcome.fields)
        X, cases = self._learner_inputs(classifier, X, matrix), outcome.cases(self.cause, horizon)
        if self.competing == "censor":
            outcome = outcome.censoring_others(self.cause)
        self.weights_ = weights = self._weights(outcome, horizon, matrix)
        if self.weighting == "bootstrap":
            rng, shares = check_random_state(self.random_state), weights / weights.sum()
            draws = (rng.choice(len(outcome), len(outcome), p=shares) for _ in range(self.n_resamples))
            self.classifiers_ = [_fitted(clone(classifier), X, cases, rows) for rows in draws]
        else:
            # Rows of weight 0 would still count towards leaf sizes, bins and folds.
            given = weights if self.weighting == "sample_weight" else None
            self.classifiers_ = [_fitted(classifier, X, cases, np.flatnonzero(weights), given)]
        self.horizon_ = horizon
        return self

    def _weights(self, outcome: Outcome, horizon: float, matrix: np.ndarray) -> np.ndarray:
        if covariates := self._censoring_covariates(matrix, self.censoring, self.censoring_covariates):
            return CoxCensoring(outcome, horizon, covariates).weights
        weights = ipcw_weights(outcome, horizon)
        if self.weighting == "ignore":
            return np.ones(len(weights))
        return np.sign(weights) if self.weighting == "drop" else weights

    def _risk(self, X: Any) -> np.ndarray:
        total = np.zeros(len(X))
        for fitted in self.classifiers_:
            total += fitted if isinstance(fitted, float) else fitted.predict_proba(X)[:, 1]
        return total / len(self.classifiers_)


def _fitted(
    classifier: Any, X: Any, cases: np.ndarray, rows: np.ndarray, weights: np.ndarray | None = None
) -> Any:
    """The fitted classifier or, with one class or no columns, the share of cases."""
    labels, options = (
        cases[rows].astype(np.int64),
        {} if weights is None else {"sample_weight": weights[rows]},
    )
    if labels.min() == labels.max() or not X.shape[1]:
        return float(np.average(labels, weights=options.get("sample_weight")))
    with config_context(enable_metadata_routing=False):
        classifier.fit(X.iloc[rows] if is_pandas(X) else X[rows], labels, **options)
    return classifier
