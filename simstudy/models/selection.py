"""Selectors of columns that scikit-learn lacks. Each keeps the columns that its `support_` marks."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.special import chdtrc
from sklearn import clone
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.linear_model import ElasticNetCV
from sklearn.model_selection import KFold
from sklearn.preprocessing import scale
from sklearn.utils.validation import check_is_fitted, validate_data

from simstudy.core.errors import InputError, NotEstimable
from simstudy.models.settings import WorkflowSettings, columns_named
from simstudy.survival.checks import default_names
from simstudy.survival.outcome import Outcome
from simstudy.survival.pseudo import pseudo_values


class _Selector(SelectorMixin, BaseEstimator):
    def fit(self, X: Any, y: Any = None) -> Self:
        """Chooses the columns. Returns itself."""
        matrix = validate_data(self, X, dtype=np.float64)
        self.support_ = self._select(matrix, y)
        return self

    def _select(self, X: np.ndarray, y: Any) -> np.ndarray:
        raise NotImplementedError

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def _named(self, wanted: Sequence[str], strict: bool = True) -> np.ndarray:
        columns = list(getattr(self, "feature_names_in_", default_names(self.n_features_in_)))
        return np.array(columns_named(wanted, columns, strict))


class VIFFilter(_Selector):
    """Drops constant columns, then one by one the column with the largest variance inflation factor.

    Parameters
    ----------
    threshold
        It stops when no factor is above this.
    prefer
        Columns that go only when no other is above it.

    Attributes
    ----------
    vif_
        The factors of those kept.
    """

    def __init__(self, threshold: float = 4.0, prefer: Sequence[str] = ()) -> None:
        self.threshold = threshold
        self.prefer = prefer

    def _select(self, X: np.ndarray, y: Any) -> np.ndarray:
        if not self.threshold > 1:
            raise InputError(f"threshold must be above 1; found {self.threshold!r}")
        preferred, kept = self._named(self.prefer), np.ptp(X, axis=0) > 0
        # The ridge turns exact collinearity into a huge factor.
        correlation = _correlation(X) + 1e-10 * np.eye(X.shape[1])
        while True:
            columns = np.flatnonzero(kept)
            self.vif_ = np.linalg.inv(correlation[np.ix_(columns, columns)]).diagonal()
            above = self.vif_ > self.threshold
            if not above.any():
                return kept
            others = above & ~preferred[columns]
            sizes = np.where(others if others.any() else above, self.vif_, 0)
            kept[columns[sizes > sizes.max() * (1 - 1e-4)][-1]] = False  # of equals, the last


class ExpertList(_Selector):
    """Keeps the named variables.

    Parameters
    ----------
    names
        Theirs.
    strict
        A name that is not among the columns is an error.
    """

    def __init__(self, names: Sequence[str], strict: bool = True) -> None:
        self.names = names
        self.strict = strict

    def _select(self, X: np.ndarray, y: Any) -> np.ndarray:
        return self._named(self.names, self.strict)


class VarimaxSelector(_Selector):
    """Keeps the columns that load highly on a varimax-rotated principal component of the correlations.

    Parameters
    ----------
    loading
        The loading that a column must exceed.
    eigenvalue
        The eigenvalue that a component must exceed.

    Attributes
    ----------
    loadings_, kmo_, bartlett_p_
        The loadings, the Kaiser-Meyer-Olkin measure, and the p-value of Bartlett's test.
    """

    def __init__(self, loading: float = 0.4, eigenvalue: float = 1.0) -> None:
        self.loading = loading
        self.eigenvalue = eigenvalue

    def _select(self, X: np.ndarray, y: Any) -> np.ndarray:
        (n, p), correlation = X.shape, _correlation(X)
        sizes, directions = np.linalg.eigh(correlation)
        large = np.flatnonzero(sizes > self.eigenvalue)[::-1]
        self.loadings_ = _varimax(directions[:, large] * np.sqrt(sizes[large]))
        self.kmo_ = self.bartlett_p_ = np.nan
        if p > 1 and sizes[0] > 1e-12:
            inverse, pairs = directions / sizes @ directions.T, np.triu_indices(p, 1)
            partial = inverse**2 / np.outer(inverse.diagonal(), inverse.diagonal())
            shared = np.sum(correlation[pairs] ** 2)
            self.kmo_ = shared / (shared + partial[pairs].sum()) if shared else np.nan
            self.bartlett_p_ = chdtrc(p * (p - 1) / 2, -(n - 1 - (2 * p + 5) / 6) * np.log(sizes).sum())
        return (np.abs(self.loadings_) > self.loading).any(axis=1)


class ElasticNetSelector(_Selector):
    """Keeps the columns that a cross-validated elastic net of the pseudo-values at the horizon uses.

    Parameters
    ----------
    horizon
        The time by which risks are predicted, in the unit of the times.
    cause
        The event code of interest.
    l1_ratio
        The lasso's share of the penalty.
    folds
        Of the cross-validation.
    random_state
        A seed, as in scikit-learn.
    competing
        "account" gives the real-world risk. "censor" takes the other causes as censorings, and gives the net
        risk.
    """

    def __init__(
        self,
        horizon: float,
        cause: int = 1,
        l1_ratio: float = 0.5,
        folds: int = 5,
        random_state: Any = 0,
        competing: str = "account",
    ) -> None:
        self.horizon = horizon
        self.cause = cause
        self.l1_ratio = l1_ratio
        self.folds = folds
        self.random_state = random_state
        self.competing = competing

    def _select(self, X: np.ndarray, y: Any) -> np.ndarray:
        if WorkflowSettings.parse({"competing": self.competing}).competing == "censor":
            y = Outcome.of(y).censoring_others(self.cause).to_array()
        folds = KFold(self.folds, shuffle=True, random_state=self.random_state)
        self.net_ = ElasticNetCV(l1_ratio=self.l1_ratio, alphas=40, cv=folds)
        return self.net_.fit(scale(X), pseudo_values(y, self.horizon, self.cause)).coef_ != 0


class Union(_Selector):
    """Keeps, once each, the columns that any of several selectors keeps.

    Parameters
    ----------
    selectors
        Unfitted ones.

    Attributes
    ----------
    selectors_
        The fitted ones.
    """

    def __init__(self, selectors: Sequence[Any]) -> None:
        self.selectors = selectors

    def fit(self, X: Any, y: Any = None) -> Self:
        self.selectors_ = [clone(selector).fit(X, y) for selector in self.selectors]
        return super().fit(X, y)

    def _select(self, X: np.ndarray, y: Any) -> np.ndarray:
        kept = np.any([selector.get_support() for selector in self.selectors_], axis=0)
        if not kept.any():
            raise NotEstimable("no variable was selected")
        return kept


def _correlation(X: np.ndarray) -> np.ndarray:
    """A constant column has 0 throughout."""
    Z = (X - X.mean(axis=0)) / np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), np.inf)
    return Z.T @ Z / len(X)


def _varimax(loadings: np.ndarray) -> np.ndarray:
    """With Kaiser's normalisation: each row counts alike, whatever its communality."""
    if loadings.shape[1] < 2:
        return loadings
    unit = loadings / np.maximum(np.linalg.norm(loadings, axis=1, keepdims=True), 1e-12)
    rotation, best = np.eye(loadings.shape[1]), 0.0
    for _ in range(1000):
        turned = unit @ rotation
        left, sizes, right = np.linalg.svd(unit.T @ (turned**3 - turned * np.mean(turned**2, axis=0)))
        rotation = left @ right
        if sizes.sum() < best * (1 + 1e-12):
            break
        best = sizes.sum()
    return loadings @ rotation
