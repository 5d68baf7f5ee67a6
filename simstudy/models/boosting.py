"""Gradient boosting for competing risks, as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np

from simstudy.models.base import SurvivalModel, seed_from
from simstudy.survival.risk_model import Capabilities
from simstudy.survival.trees.boosting import BoostedFit
from simstudy.survival.trees.settings import BoostingSettings


class Boosting(SurvivalModel):
    """Gradient boosting of the hazards of all causes. Its risks rise with time, and sum to at most 1.

    Parameters
    ----------
    cause
        The event code of interest.
    formula
        The terms of the model, as in "age + ns(egfr, df=3)"; by default every column of X.
    competing
        "account" gives the cumulative incidence. "censor" gives the net risk.
    n_estimators
        The most trees for each cause.
    early_stopping
        Choose each cause's number of trees by cross-validation. If false, each has `n_estimators`.
    folds
        Of that cross-validation.
    learning_rate
        The share of a Newton step that each tree takes.
    max_depth
        The most splits from root to leaf, and so the most covariates that interact in a tree.
    min_events_leaf
        The fewest events that the model expects in a leaf.
    subsample
        The share of the rows that each tree sees.
    max_bins
        The most quantile bins of a column.
    random_state
        A seed, as in scikit-learn, for the folds and the subsamples.

    Attributes
    ----------
    n_estimators_
        The number of trees for each cause that occurs, by its ascending event code.
    """

    def __init__(
        self,
        cause: int = 1,
        *,
        formula: str | None = None,
        competing: str = "account",
        n_estimators: int = 1000,
        early_stopping: bool = True,
        folds: int = 3,
        learning_rate: float = 0.1,
        max_depth: int = 2,
        min_events_leaf: float = 5.0,
        subsample: float = 1.0,
        max_bins: int = 32,
        random_state: Any = 0,
    ) -> None:
        self.cause = cause
        self.formula = formula
        self.competing = competing
        self.n_estimators = n_estimators
        self.early_stopping = early_stopping
        self.folds = folds
        self.learning_rate = learning_rate
        self.max_depth = max_depth
        self.min_events_leaf = min_events_leaf
        self.subsample = subsample
        self.max_bins = max_bins
        self.random_state = random_state

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities(net=self.competing == "censor", cause=self.cause)

    def check_options(self) -> BoostingSettings:
        """Raises `InputError` for what is wrong whatever the data."""
        return self._options(BoostingSettings)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fits it to the covariates `X`, an array or a DataFrame, and an `outcome`. Returns itself."""
        settings = self.check_options()
        X, outcome = self._fit_inputs(X, y, sample_weight)
        self.fit_ = BoostedFit(outcome, X, self.cause, settings, seed_from(self.random_state))
        self.n_estimators_ = {code: len(hazard.trees.cuts) for code, hazard in self.fit_.hazards.items()}
        return self

    def predict_risk(self, X: Any, times: Any) -> np.ndarray:
        self._require_fit("fit_")
        return self.fit_.predict_risk(self._inputs(X), times)

    def predict_risks(self, X: Any, times: Any) -> np.ndarray:
        """Every cause's risk by each time: shape (rows, causes, times), in the order of `n_estimators_`."""
        self._require_fit("fit_")
        return self.fit_.predict_risks(self._inputs(X), times)
