"""The order of predictions, and weighted sums over the pairs that it ranks correctly."""

import numpy as np

from simstudy.survival.jit import kernel
from simstudy.survival.risk_sets import kernel_array


class Ranks:
    """`rank` numbers the distinct scores from 0, lowest first; `distinct` lists them."""

    def __init__(self, score: np.ndarray) -> None:
        score, self.rank = kernel_array(score), np.empty(len(score), np.int64)
        self.distinct = _number(score, score.argsort(), self.rank)

    def below(self, weight: np.ndarray) -> np.ndarray:
        """For each subject, the weight of those with a lower score, and half that of the tied, itself too."""
        return _below(self.rank, kernel_array(weight), np.zeros(len(self.distinct)), np.empty(len(weight)))

    def averaged(self, by_position: np.ndarray) -> np.ndarray:
        """For each subject, the mean of `by_position` over the sorted positions that share its score."""
        counts = np.bincount(self.rank)
        return (np.add.reduceat(by_position, np.cumsum(counts) - counts) / counts)[self.rank]


@kernel
def _number(score: np.ndarray, order: np.ndarray, rank: np.ndarray) -> np.ndarray:
    """Fills `rank`, and returns the distinct scores."""
    distinct, last = np.empty(len(score)), np.uint64(0)
    for i in range(len(order)):  # a loop of its own, so that cache misses overlap
        distinct[i] = score[np.uint64(order[i])]
    previous = distinct[0] if len(order) else 0.0
    for i in range(len(order)):
        value = distinct[i]
        last += np.uint64(value != previous)
        distinct[last], rank[np.uint64(order[i])], previous = value, last, value
    return distinct[: np.int64(last) + 1]


@kernel
def _below(rank: np.ndarray, weight: np.ndarray, by_rank: np.ndarray, result: np.ndarray) -> np.ndarray:
    for i in range(len(rank)):
        by_rank[np.uint64(rank[i])] += weight[i]
    total = 0.0
    for k in range(len(by_rank)):
        by_rank[k], total = total + by_rank[k] / 2, total + by_rank[k]
    for i in range(len(rank)):
        result[i] = by_rank[np.uint64(rank[i])]
    return result
