"""A forest from arrays. A single tree is a forest of one that sees every row."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simstudy.core.errors import NotEstimable
from simstudy.survival import support
from simstudy.survival.checks import check_times, require_finite
from simstudy.survival.outcome import Outcome
from simstudy.survival.risk_model import Capabilities, RiskModel
from simstudy.survival.risk_sets import kernel_array
from simstudy.survival.splits import canonical_order
from simstudy.survival.trees import kernels
from simstudy.survival.trees.binning import bin_columns
from simstudy.survival.trees.settings import ForestSettings, TreeSettings
from simstudy.survival.weights import ipcw_weights
from simstudy.survival.withheld import HoldsPatients, Withheld

BLOCK = 16384  # subjects predicted at a time, so that their covariates stay in the cache


@dataclass(frozen=True)
class GrownTree:
    forks: np.ndarray
    spans: np.ndarray  # by node, where a leaf's steps start and stop
    steps: np.ndarray

    def add_risks(self, X: np.ndarray, times: np.ndarray, total: np.ndarray) -> None:
        kernels.add_risks(kernels.find_leaves(self.forks, X), self.spans, self.steps, times, total)


class GrownForest(RiskModel, HoldsPatients):
    """`X` is finite. The result depends on neither the order of the rows nor the number of threads."""

    X: Any = Withheld()

    def __init__(
        self,
        outcome: Outcome,
        X: np.ndarray,
        cause: int,
        settings: TreeSettings,
        seed: int,
        threads: int = 1,
    ) -> None:
        support.TREES.check(outcome.fields)
        competing = (outcome.event > 0) & (settings.competing == "account")
        status = np.where(outcome.event == cause, 1, 2 * competing)
        outcome = replace(outcome, event=status)  # 1 is the cause, and 2 any other
        self.order = canonical_order(outcome, X)
        self.outcome = outcome.take(self.order)
        self.sets = self.outcome.sets
        self.X, self.settings, self.seed = kernel_array(X.take(self.order, axis=0)), settings, seed
        self._packed = (4 * self.sets.slot + self.outcome.event).astype(np.uint32)
        bins, edges = bin_columns(self.X, settings.max_bins)
        count = settings.n_estimators if isinstance(settings, ForestSettings) else 1
        self.trees = _map(lambda number: self._grow(number, bins, edges), range(count), threads)

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities(net=self.settings.competing == "censor")

    def predict_risk(self, X: np.ndarray, times: Any, threads: int = 1) -> np.ndarray:
        """The mean over trees of the incidence in each subject's leaf, of shape (rows, times)."""
        rising, places = np.unique(check_times(times), return_inverse=True)
        self.sets.follow_up().require(rising.max(initial=0))
        require_finite(X)
        total = np.zeros((len(X), len(rising)))
        # Each block visits every node, so blocks grow with the trees.
        size = max(1, min(max(BLOCK, 8 * len(self.trees[0].forks)), -(-len(X) // threads)))

        def add_block(start: int) -> None:
            block = kernel_array(X[start : start + size])
            for tree in self.trees:
                tree.add_risks(block, rising, total[start : start + size])

        _map(add_block, range(0, len(X), size), threads)
        total /= len(self.trees)
        return np.minimum(total, 1, out=total).take(places, axis=1)

    def out_of_bag_risk(self, time: float) -> np.ndarray:
        """In the order of the input: the risk from the trees that did not see a subject; NaN if all did."""
        self.sets.follow_up().require(time)
        total, trees = np.zeros((len(self.outcome), 1)), np.zeros(len(self.outcome))
        for tree, unseen, _ in self._out_of_bag():
            risk = np.zeros((len(unseen), 1))
            tree.add_risks(self.X[unseen], np.array([time]), risk)
            total[unseen] += risk
            trees[unseen] += 1
        return (total[:, 0] / np.where(trees > 0, trees, np.nan))[self.order.argsort()]

    def importance(self, horizon: float, groups: Sequence[Sequence[int]]) -> np.ndarray:
        """The mean rise in a tree's out-of-bag Brier score when each group of columns is shuffled.

        Trees are scored one by one, as Breiman did. Scored as a forest, shuffling would average out the
        splits on a noise column, whose importance would then be negative rather than 0.
        """
        weights, cases = ipcw_weights(self.outcome, horizon), self.outcome.cases(1, horizon)
        rises = []
        for tree, unseen, rng in self._out_of_bag():
            X = self.X[unseen]
            risks = np.zeros((1 + len(groups), len(unseen), 1))
            for columns, risk in zip([[], *map(list, groups)], risks, strict=True):
                original = X[:, columns]
                X[:, columns] = rng.permutation(original)
                tree.add_risks(X, np.array([horizon]), risk)
                X[:, columns] = original
            brier = (cases[unseen] - risks[:, :, 0]) ** 2 @ weights[unseen] / len(unseen)
            rises.append(brier[1:] - brier[0])
        if not rises:
            raise NotEstimable("every tree saw every row, so none is out of bag; lower max_samples")
        return np.mean(rises, axis=0)

    def _out_of_bag(self) -> Iterator[tuple[GrownTree, np.ndarray, np.random.Generator]]:
        for number, tree in enumerate(self.trees):
            rng, seen = self._draw(number)
            unseen = np.flatnonzero(np.bincount(seen, minlength=len(self.outcome)) == 0)
            if len(unseen):
                yield tree, unseen, rng

    def _draw(self, number: int) -> tuple[np.random.Generator, np.ndarray]:
        """A tree's random stream and its rows, in time order."""
        rng, n, settings = np.random.default_rng([self.seed, number]), len(self.outcome), self.settings
        if not isinstance(settings, ForestSettings):
            return rng, np.arange(n, dtype=np.uint32)
        rows = rng.choice(n, settings.rows_drawn(n), replace=settings.bootstrap, shuffle=False)
        return rng, np.sort(rows.astype(np.uint32))

    def _grow(self, number: int, bins: np.ndarray, edges: np.ndarray) -> GrownTree:
        settings = self.settings
        rng, rows = self._draw(number)
        limits = (
            settings.max_depth or len(rows),
            settings.max_leaf_nodes or 0,
            settings.min_samples_split,
            settings.min_samples_leaf,
            settings.features_tried(len(bins)),
            settings.max_cuts or settings.max_bins,
        )
        nodes = np.zeros((2 * (len(rows) // settings.min_samples_leaf) + 1, 6), np.int32)
        keep_competing = settings.criterion == "subdistribution"
        uniform = rng.random(len(nodes))
        count = kernels.split_nodes(rows, self._packed, bins, keep_competing, limits, nodes, uniform)
        nodes, steps, forks = nodes[:count], np.empty((len(rows), 2)), np.empty(count, kernels.FORK)
        count = kernels.fill_leaves(rows, self._packed, self.sets.times, nodes, steps)
        forks["left"], forks["feature"] = nodes[:, kernels.LEFT], nodes[:, kernels.FEATURE]
        forks["threshold"] = edges[nodes[:, kernels.FEATURE], nodes[:, kernels.CUT]]
        return GrownTree(forks, nodes.take([kernels.START, kernels.STOP], axis=1), steps[:count].copy())


def _map(work: Callable[[int], Any], items: range, threads: int) -> list[Any]:
    if threads == 1:
        return [work(item) for item in items]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))
