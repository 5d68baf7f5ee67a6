"""Means and quantiles under sampling weights, where None stands for equal ones."""

import numpy as np


def least_weight(weights: np.ndarray) -> float:
    """What counts as one subject, so that whole weights act as repeated rows and their scale is free."""
    return max(weights[weights > 0].min(), 1e-4 * weights.mean())


def weighted_mean(values: np.ndarray, weights: np.ndarray | None) -> float:
    return values.mean() if weights is None else values @ weights / weights.sum()


class Distribution:
    """Values in `ascending` order, without those of no weight."""

    def __init__(self, values: np.ndarray, weights: np.ndarray | None = None) -> None:
        if weights is None:
            self.ascending, self.weights = np.sort(values), None
        else:
            order = values.argsort()
            order = order[weights[order] > 0]
            self.ascending, self.weights = values[order], weights[order]

    def quantile(self, share: float) -> float:
        """numpy's default quantile, of rows that are repeated by their weights."""
        if self.weights is None:
            low, part = divmod(share * (len(self.ascending) - 1), 1)
            below, above = self.ascending[int(low)], self.ascending[int(low) + (part > 0)]
            return below + part * (above - below)
        counts = self.weights / least_weight(self.weights)
        last = counts.cumsum() - 1
        places = np.column_stack([last - np.maximum(counts - 1, 0), last]).ravel()
        return float(np.interp(share * last[-1], places, self.ascending.repeat(2)))
