"""A forest from arrays. A single tree is a forest of one that sees every row."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from simstudy.survival.trees import kernels
from simstudy.survival.trees.settings import ForestSettings, TreeSettings

BLOCK = 16384  # subjects predicted at a time, so that their covariates stay in the cache


@dataclass(frozen=True)
class GrownTree:
    nodes: np.ndarray
    thresholds: np.ndarray  # by node; a subject at or below it goes left
    steps: np.ndarray

    def add_risks(self, XT: np.ndarray, rows: np.ndarray, times: np.ndarray, total: np.ndarray) -> None:
        kernels.add_risks(self.nodes, self.thresholds, self.steps, XT, rows.astype(np.uint32), times, total)


class GrownForest:
    """`X` is finite. The result depends on neither the order of the rows nor the number of threads."""

    def __init__(
        self,
        time: np.ndarray,
        event: np.ndarray,
        X: np.ndarray,
        cause: int,
        settings: TreeSettings,
        seed: int,
        threads: int = 1,
    ) -> None:
        status = np.where(event == cause, 1, 2 * (event > 0)).astype(np.uint8)
        self.order = _canonical_order(time, status, X)
        self.time, self.status = time[self.order], status[self.order]
        self.XT = np.ascontiguousarray(X[self.order].T)
        self.settings, self.seed = settings, seed
        bins, edges = _bin(self.XT, settings.max_bins)
        count = settings.n_estimators if isinstance(settings, ForestSettings) else 1
        self.trees = _map(lambda number: self._grow(number, bins, edges), range(count), threads)

    def risk(self, X: np.ndarray, times: np.ndarray, threads: int = 1) -> np.ndarray:
        """The mean over trees of the incidence in each subject's leaf, of shape (rows, times)."""
        rising, places = np.unique(times, return_inverse=True)
        total = np.zeros((len(X), len(rising)))
        size = max(1, min(BLOCK, -(-len(X) // threads)))

        def add_block(start: int) -> None:
            XT = np.array(X[start : start + size].T, order="C")
            rows = np.arange(XT.shape[1], dtype=np.uint32)
            for tree in self.trees:
                tree.add_risks(XT, rows, rising, total[start : start + size])

        _map(add_block, range(0, len(X), size), threads)
        total /= len(self.trees)
        return np.minimum(total, 1, out=total).take(places, axis=1)

    def out_of_bag_risks(self, time: float, columns: Iterable[int] = ()) -> np.ndarray:
        """Risks from the trees that did not see each subject, in `self.order`; NaN if all did.

        The first row is for the data as they are. Then comes one for each of `columns`, which is shuffled
        among the subjects that a tree did not see.
        """
        columns, times, XT = list(columns), np.array([time], np.float64), self.XT.copy()
        totals, trees = np.zeros((1 + len(columns), len(self.time), 1)), np.zeros(len(self.time))
        for number, tree in enumerate(self.trees):
            rng, seen = self._draw(number)
            unseen = np.flatnonzero(np.bincount(seen, minlength=len(self.time)) == 0)
            trees[unseen] += 1
            tree.add_risks(XT, unseen, times, totals[0])
            for column, total in zip(columns, totals[1:], strict=True):
                XT[column, unseen] = rng.permutation(XT[column, unseen])
                tree.add_risks(XT, unseen, times, total)
                XT[column] = self.XT[column]
        return totals[:, :, 0] / np.where(trees > 0, trees, np.nan)

    def _draw(self, number: int) -> tuple[np.random.Generator, np.ndarray]:
        """A tree's random stream and its rows, in time order."""
        rng, n, settings = np.random.default_rng([self.seed, number]), len(self.time), self.settings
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
        count = kernels.split_nodes(
            rows, self.time, self.status, bins, keep_competing, limits, nodes, uniform
        )
        nodes, steps = nodes[:count].copy(), np.empty((len(rows), 2))
        count = kernels.fill_leaves(rows, self.time, self.status, nodes, steps)
        return GrownTree(nodes, edges[nodes[:, kernels.FEATURE], nodes[:, kernels.CUT]], steps[:count].copy())


def _canonical_order(time: np.ndarray, status: np.ndarray, X: np.ndarray) -> np.ndarray:
    """By time, with ties broken by the rest of the row."""
    order = np.argsort(time)
    same = time[order[1:]] == time[order[:-1]]
    tied = np.append(same, False) | np.append(False, same)
    rows = order[tied]
    order[tied] = rows[np.lexsort((*X[rows].T, status[rows], time[rows]))]
    return order


def _bin(XT: np.ndarray, max_bins: int) -> tuple[np.ndarray, np.ndarray]:
    """Each value's bin, and each bin's upper edge: one bin a value if they are few, else by quantiles."""
    bins, edges = np.empty(XT.shape, np.uint8), np.full((max(len(XT), 1), max_bins), np.inf)
    for column, values in enumerate(XT):
        distinct, places, counts = np.unique(values, return_inverse=True, return_counts=True)
        group = np.arange(len(distinct))
        if len(distinct) > max_bins:
            middle_rank = np.cumsum(counts) - counts / 2
            group = (middle_rank * max_bins / len(values)).astype(np.int64)
        last = np.flatnonzero(np.diff(group))
        below, above = distinct[last], distinct[last + 1]
        middle = below / 2 + above / 2
        edges[column, : len(last)] = np.where(middle < above, middle, below)  # neighbouring floats round up
        bins[column] = np.searchsorted(edges[column], distinct)[places]
    return bins, edges


def _map(work: Callable[[int], Any], items: range, threads: int) -> list[Any]:
    if threads == 1:
        return [work(item) for item in items]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))
