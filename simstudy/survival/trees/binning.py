"""The columns of forests and boosting, as small whole numbers."""

import numpy as np

from simstudy.survival.jit import kernel
from simstudy.survival.risk_sets import kernel_array


def bin_columns(X: np.ndarray, max_bins: int) -> tuple[np.ndarray, np.ndarray]:
    """Each value's bin, and each bin's upper edge: one bin a value if they are few, else by quantiles."""
    edges = np.full((max(X.shape[1], 1), 256), np.inf)
    for column, values in enumerate(X.T):
        distinct, counts = np.unique(values, return_counts=True)
        group = np.arange(len(distinct))
        if len(distinct) > max_bins:
            middle_rank = np.cumsum(counts) - counts / 2
            group = (middle_rank * max_bins / len(values)).astype(np.int64)
        last = np.flatnonzero(np.diff(group))
        below, above = distinct[last], distinct[last + 1]
        middle = below / 2 + above / 2
        edges[column, : len(last)] = np.where(middle < above, middle, below)  # neighbouring floats round up
    return bins_of(X, edges), edges


def bins_of(X: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """For new rows, from the edges of `bin_columns`."""
    bins = np.empty(X.T.shape, np.uint8)
    for column, values in enumerate(map(kernel_array, X.T)):
        _find_bins(values, edges[column], bins[column])
    return bins


@kernel
def _find_bins(values: np.ndarray, edges: np.ndarray, bins: np.ndarray) -> None:
    """Counts the 256 rising `edges` that are below each value. The last is infinite."""
    for i in range(len(values)):
        below = 0
        for step in (128, 64, 32, 16, 8, 4, 2, 1):
            below += step * (edges[np.uint64(below + step - 1)] < values[i])
        bins[i] = below
