"""Gradient boosting of every cause's hazard, from arrays.

A log hazard is its period's baseline plus three sums of trees in the covariates: a level, and the weights of
a trend and of a bend over the periods. The loss is the likelihood, which needs no model of censoring.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from simstudy.survival import support
from simstudy.survival.checks import check_times, require_finite
from simstudy.survival.outcome import Outcome
from simstudy.survival.proportional import require_cases
from simstudy.survival.risk_model import Capabilities, RiskModel
from simstudy.survival.risk_sets import ratio
from simstudy.survival.splits import canonical_order, first_best, k_folds
from simstudy.survival.trees import boosting_kernels as kernels
from simstudy.survival.trees.binning import bin_columns, bins_of
from simstudy.survival.trees.periods import Periods
from simstudy.survival.trees.settings import BoostingSettings

_BATCH = 10  # trees grown in one call
_PATIENCE = 1.5  # the search ends so many whole Newton steps after the best: 15 trees at a rate of 0.1
_BLOCK = 2048  # subjects predicted at a time, so that their hazards stay in the cache


@dataclass(frozen=True)
class BoostedHazard:
    """Of one cause. `shapes` is (shapes, periods), and `baseline` is by period."""

    trees: kernels.Trees
    shapes: np.ndarray
    baseline: np.ndarray

    def rates(self, bins: np.ndarray) -> np.ndarray:
        """Shape (periods, rows)."""
        return self.baseline[:, None] * np.exp(self.shapes.T @ kernels.add_up(self.trees, bins).T)


class BoostedFit(RiskModel):
    """`X` is finite. `hazards` has one for each cause that occurs. The order of the rows changes nothing."""

    def __init__(
        self, outcome: Outcome, X: np.ndarray, cause: int, settings: BoostingSettings, seed: int
    ) -> None:
        support.BOOSTING.check(outcome.fields)
        self.cause, self.is_net = cause, settings.competing == "censor"
        outcome = outcome.censoring_others(cause) if self.is_net else outcome
        order = canonical_order(outcome, X)
        outcome = outcome.take(order)
        sets = outcome.sets
        require_cases(cause in sets.causes, cause)
        self._follow_up, self._periods = sets.follow_up(), (periods := Periods(sets))
        bins, self._edges = bin_columns(_with_a_column(X.take(order, axis=0)), settings.max_bins)
        bins, weights = np.ascontiguousarray(bins.T), outcome.relative_weights
        exposure = sets.unsorted(periods.exposure(sets)) * weights[:, None]
        own_period = sets.unsorted(periods.of_slots(sets.slot))
        self.hazards: dict[int, BoostedHazard] = {}
        for code, share in zip(periods.causes, periods.shares, strict=True):
            cases, rng = (outcome.event == code) * weights, np.random.default_rng([seed, code])
            shapes = _shapes(np.bincount(own_period, cases, len(periods)))
            lesson = _Lesson(
                bins, cases[:, None] * shapes.T[own_period], exposure * share, shapes, settings, rng
            )
            count = lesson.best_count(outcome) if settings.early_stopping else settings.n_estimators
            trees, expected = lesson.learn(count)
            # Each period again expects as many events as it does without covariates.
            baseline = share * ratio(lesson.expected.sum(axis=0), expected.sum(axis=0))
            self.hazards[code] = BoostedHazard(trees, shapes, baseline)

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities(net=self.is_net)

    def predict_risk(self, X: np.ndarray, times: Any) -> np.ndarray:
        return self.predict_risks(X, times)[:, list(self.hazards).index(self.cause)]

    def predict_risks(self, X: np.ndarray, times: Any) -> np.ndarray:
        """Shape (rows, causes, times)."""
        times = check_times(times)
        self._follow_up.require(times.max(initial=0))
        require_finite(X)
        risks = np.empty((len(X), len(self.hazards), len(times)))
        for start in range(0, len(X), _BLOCK):
            rows = slice(start, start + _BLOCK)
            bins = np.ascontiguousarray(bins_of(_with_a_column(X[rows]), self._edges).T)
            rates = np.array([hazard.rates(bins) for hazard in self.hazards.values()])
            risks[rows] = self._periods.risks(rates, times)
        return risks


@dataclass(frozen=True)
class _Lesson:
    """What the trees of one cause learn from: the fields of `kernels.Subjects` before any tree."""

    bins: np.ndarray
    observed: np.ndarray
    expected: np.ndarray
    shapes: np.ndarray
    settings: BoostingSettings
    rng: np.random.Generator

    def best_count(self, outcome: Outcome) -> int:
        """The number of trees with the highest cross-validated likelihood. The folds advance together."""
        settings, gains = self.settings, np.zeros(1)
        splits = k_folds(outcome, settings.folds, self.rng, evenly=self.observed[:, 0] > 0)
        folds = [(self._subjects(np.concatenate(split)), len(split.train)) for split in splits]
        patience, best = max(_PATIENCE / settings.learning_rate, _BATCH), 0
        while (grown := len(gains) - 1) < min(best + patience, settings.n_estimators):
            count = min(_BATCH, settings.n_estimators - grown)
            gains = np.append(gains, np.sum([self._grow(*fold, count)[1] for fold in folds], axis=0))
            best = first_best(gains.cumsum())
        return best

    def learn(self, count: int) -> tuple[kernels.Trees, np.ndarray]:
        """So many trees from all rows, and the events that they expect."""
        subjects = self._subjects(np.arange(len(self.bins)))
        sizes = [_BATCH] * (count // _BATCH) + [count % _BATCH]
        batches = [self._grow(subjects, len(self.bins), size)[0] for size in sizes]
        return kernels.Trees._make(map(np.concatenate, zip(*batches, strict=True))), subjects.expected

    def _subjects(self, rows: np.ndarray) -> kernels.Subjects:
        bins, observed, expected = (
            each.take(rows, axis=0) for each in (self.bins, self.observed, self.expected)
        )
        subjects = kernels.Subjects(bins, observed, expected, np.zeros((len(rows), kernels.SHAPES + 1)))
        root, no_change = np.ones(len(rows), np.uint32), np.zeros((1, kernels.SHAPES))
        kernels.add_tree(subjects, self.shapes, root, no_change, len(rows))  # which fills in the sums
        return subjects

    def _grow(
        self, subjects: kernels.Subjects, training: int, count: int
    ) -> tuple[kernels.Trees, np.ndarray]:
        settings, size = self.settings, (count, training)
        seen = np.ones(size, bool) if settings.subsample == 1 else self.rng.random(size) < settings.subsample
        trees = kernels.Trees.blank(count, settings.max_depth)
        limits = float(settings.learning_rate), float(settings.min_events_leaf), settings.max_bins
        return trees, kernels.grow(trees, subjects, self.shapes, seen, *limits)


def _shapes(events: np.ndarray) -> np.ndarray:
    """Polynomials in the period, orthonormal under its `events`, and 0 where those leave no room."""
    shapes, share = np.zeros((kernels.SHAPES, len(events))), events / events.sum()
    for degree in range(kernels.SHAPES)[: np.count_nonzero(events)]:
        power = np.linspace(-1, 1, len(events)) ** degree
        rest = (power - (shapes * share) @ power @ shapes) * (events > 0)
        shapes[degree] = rest / np.sqrt(share @ rest**2)
    return shapes


def _with_a_column(X: np.ndarray) -> np.ndarray:
    """Every fork names a column, even one that does not split."""
    return X if X.shape[1] else np.zeros((len(X), 1))
