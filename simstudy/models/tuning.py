"""A grid search whose choice depends on the data and the grid's values, never on their order."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np
from sklearn.model_selection import BaseCrossValidator, GridSearchCV

from simstudy.core.errors import NotEstimable
from simstudy.survival.outcome import Outcome
from simstudy.survival.splits import k_folds


class CaseFolds(BaseCrossValidator):
    """Random folds that share out evenly those who have the `cause` by the `horizon`."""

    def __init__(self, folds: int, horizon: float, cause: int, random_state: int = 0) -> None:
        self.folds, self.horizon, self.cause, self.random_state = folds, horizon, cause, random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.folds

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        outcome, rng = Outcome.of(y), np.random.default_rng(self.random_state)
        yield from k_folds(outcome, self.folds, rng, evenly=outcome.cases(self.cause, self.horizon))


class Search(GridSearchCV):
    """For `refit=best_candidate`, with which scikit-learn's own class keeps no `best_score_`."""

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        super().fit(X, y, **params)
        self.best_score_ = _mean_scores(self.cv_results_)[self.best_index_]
        return self


def best_candidate(results: Mapping[str, Any]) -> int:
    """Of equals, the first of a grid that is `in_order`."""
    scores = np.asarray(_mean_scores(results))
    # Of those that differ by rounding alone, the first wins on every processor.
    return int(np.argmax(np.isclose(scores, np.nanmax(scores), rtol=1e-9, atol=1e-12)))


def _mean_scores(results: Mapping[str, Any]) -> np.ndarray:
    """Over the folds that can score any candidate. One that lacks a score in such a fold has none."""
    scores = np.array(
        [results[key] for key in results if key.startswith("split") and key.endswith("_test_score")]
    )
    scores = scores[~np.isnan(scores).all(axis=1)]
    if not len(scores) or np.isnan(scores).any(axis=0).all():
        raise NotEstimable(
            "the tuning folds have too few cases, or too short follow-up, to score a candidate"
        )
    return scores.mean(axis=0)
