"""A survival tree and a random survival forest for competing risks, as scikit-learn estimators."""

from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from joblib import effective_n_jobs

from simstudy.models.base import SurvivalModel, seed_from
from simstudy.survival.checks import check_horizon
from simstudy.survival.risk_model import Capabilities
from simstudy.survival.trees.forest import GrownForest
from simstudy.survival.trees.settings import ForestSettings, TreeSettings

if TYPE_CHECKING:
    import pandas as pd


class _Trees(SurvivalModel):
    """`fit_` is the array-level fit."""

    _settings: ClassVar[type[TreeSettings]]
    competing: str
    random_state: Any
    n_jobs: int | None = None

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities(net=self.competing == "censor", cause=self.cause)

    def check_options(self) -> TreeSettings:
        """Raises `InputError` for what is wrong whatever the data."""
        return self._options(self._settings)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fits it to the covariates `X`, an array or a DataFrame, and an `outcome`. Returns itself."""
        settings = self.check_options()
        X, outcome = self._fit_inputs(X, y, sample_weight)
        seed = seed_from(self.random_state)
        self.fit_ = GrownForest(outcome, X, self.cause, settings, seed, effective_n_jobs(self.n_jobs))
        return self

    def predict_risk(self, X: Any, times: Any) -> np.ndarray:
        self._require_fit("fit_")
        return self.fit_.predict_risk(self._inputs(X), times, effective_n_jobs(self.n_jobs))


class Tree(_Trees):
    """A survival tree for competing risks, with log-rank splits and Aalen-Johansen leaves.

    Parameters
    ----------
    cause
        The event code of interest.
    formula
        The terms of the model, as in "age + ns(egfr, df=3)"; by default every column of X.
    competing
        "account" gives the cumulative incidence. "censor" gives the net risk.
    criterion
        The log-rank test that chooses splits: of the "subdistribution" hazard, which sees whatever moves the
        incidence, or of the "cause_specific" hazard.
    max_depth
        The most splits from root to leaf.
    max_leaf_nodes
        The most leaves. The largest statistic then splits first.
    min_samples_split
        The fewest rows in a node that is split.
    min_samples_leaf
        The fewest rows in a leaf.
    max_features
        The columns tried at a node: "all", "sqrt", "log2", a count or a share.
    max_bins
        The most quantile bins of a column.
    max_cuts
        The cuts tried in a column, evenly spaced from a random start. None, or `max_bins`, tries all.
    random_state
        A seed, as in scikit-learn.
    """

    _settings = TreeSettings

    def __init__(
        self,
        cause: int = 1,
        *,
        formula: str | None = None,
        competing: str = "account",
        criterion: str = "subdistribution",
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_split: int = 2,
        min_samples_leaf: int = 15,
        max_features: str | float | None = None,
        max_bins: int = 256,
        max_cuts: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.cause = cause
        self.formula = formula
        self.competing = competing
        self.criterion = criterion
        self.max_depth = max_depth
        self.max_leaf_nodes = max_leaf_nodes
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.max_features = max_features
        self.max_bins = max_bins
        self.max_cuts = max_cuts
        self.random_state = random_state


class Forest(_Trees):
    """A random survival forest for competing risks: the mean incidence over trees grown on subsamples.

    Parameters
    ----------
    cause
        The event code of interest.
    formula
        The terms of the model, as in "age + ns(egfr, df=3)"; by default every column of X.
    n_estimators
        The number of trees.
    competing
        "account" gives the cumulative incidence. "censor" gives the net risk.
    criterion
        The log-rank test that chooses splits: of the "subdistribution" hazard, which sees whatever moves the
        incidence, or of the "cause_specific" hazard.
    max_depth
        The most splits from root to leaf.
    max_leaf_nodes
        The most leaves. The largest statistic then splits first.
    min_samples_split
        The fewest rows in a node that is split.
    min_samples_leaf
        The fewest rows in a leaf.
    max_features
        The columns tried at a node: "all", "sqrt", "log2", a count or a share.
    max_bins
        The most quantile bins of a column.
    max_cuts
        The cuts tried in a column, evenly spaced from a random start. None, or `max_bins`, tries all.
    bootstrap
        Draw each tree's rows with replacement.
    max_samples
        The rows for a tree: by default 63.2% of them or, with `bootstrap`, all.
    n_jobs
        Threads. They change no result.
    random_state
        A seed, as in scikit-learn.
    """

    _settings = ForestSettings

    def __init__(
        self,
        cause: int = 1,
        *,
        formula: str | None = None,
        n_estimators: int = 100,
        competing: str = "account",
        criterion: str = "subdistribution",
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_split: int = 2,
        min_samples_leaf: int = 15,
        max_features: str | float | None = "sqrt",
        max_bins: int = 256,
        max_cuts: int | None = 8,
        bootstrap: bool = False,
        max_samples: float | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.cause = cause
        self.formula = formula
        self.n_estimators = n_estimators
        self.competing = competing
        self.criterion = criterion
        self.max_depth = max_depth
        self.max_leaf_nodes = max_leaf_nodes
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.max_features = max_features
        self.max_bins = max_bins
        self.max_cuts = max_cuts
        self.bootstrap = bootstrap
        self.max_samples = max_samples
        self.n_jobs = n_jobs
        self.random_state = random_state

    def out_of_bag_risk(self, time: float) -> np.ndarray:
        """Each training row's risk from the trees that did not see it, or NaN if all did."""
        self._require_fit("fit_")
        return self.fit_.out_of_bag_risk(check_horizon(time))

    def permutation_importance(self, horizon: float) -> "pd.Series":
        """By column: the rise in a tree's out-of-bag Brier score at `horizon` when it is shuffled."""
        import pandas as pd

        self._require_fit("fit_")
        terms = self._terms()
        return pd.Series(
            self.fit_.importance(check_horizon(horizon), [*terms.values()]), [*terms], name="importance"
        )
