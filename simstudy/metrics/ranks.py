"""The order of predictions, and weighted sums over the pairs that it ranks correctly."""

import numpy as np


class Ranks:
    """`rank` numbers the distinct scores from 0, lowest first; `distinct` lists them."""

    def __init__(self, score: np.ndarray) -> None:
        order = np.argsort(score)
        ascending = score[order]
        first = np.ones(len(score), bool)
        np.not_equal(ascending[1:], ascending[:-1], out=first[1:])
        self.distinct = ascending[first]
        self.rank = np.empty(len(score), np.int64)
        self.rank[order] = np.cumsum(first) - 1

    def below(self, weight: np.ndarray) -> np.ndarray:
        """For each subject, the weight of those with a lower score, and half that of the tied, itself too."""
        tied = np.bincount(self.rank, weight)
        return (np.cumsum(tied) - 0.5 * tied)[self.rank]

    def averaged(self, by_position: np.ndarray) -> np.ndarray:
        """For each subject, the mean of `by_position` over the sorted positions that share its score."""
        counts = np.bincount(self.rank)
        return (np.add.reduceat(by_position, np.cumsum(counts) - counts) / counts)[self.rank]
