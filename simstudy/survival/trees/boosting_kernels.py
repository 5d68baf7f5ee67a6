"""Growing the trees of one cause's boosted hazard, and adding them up.

A tree is complete: node k has the children 2k and 2k + 1, from the root 1. Bins above a node's cut go right.
A leaf holds a coefficient for each of three `shapes` over the periods: a level, a trend and a bend. The
shapes are orthonormal under the events, so a node's expected events serve as the curvature of all three.
"""

from math import exp, sqrt
from typing import NamedTuple

import numpy as np

from simstudy.survival.jit import CLEARLY_MORE, kernel

SHAPES = 3
_LEVEL, _TREND, _BEND, _EVENTS = range(4)  # a subject's sums: three gradients, and its expected events
_NO_CUT = 255
_RIDGE = 10.0  # events, added to those of every leaf
# Standard errors that are taken off a trend or a bend, so that hazards tend to stay proportional.
_NOISE = 1.5
_LONGEST_STEP = 2.0


class Trees(NamedTuple):
    """By tree: the `features` and `cuts` of its forks, and its `leaves` as (leaves, shapes)."""

    features: np.ndarray
    cuts: np.ndarray
    leaves: np.ndarray

    @staticmethod
    def blank(count: int, depth: int) -> "Trees":
        size = (count, 2**depth)
        return Trees(np.zeros(size, np.uint32), np.full(size, _NO_CUT, np.uint8), np.zeros((*size, SHAPES)))


class Subjects(NamedTuple):
    """By row: its `bins`, and its `observed` events times the shapes at their time.

    The trees so far leave it `expected` events in each period, and give its `sums`.
    """

    bins: np.ndarray
    observed: np.ndarray
    expected: np.ndarray
    sums: np.ndarray


@kernel
def grow(
    trees: Trees,
    subjects: Subjects,
    shapes: np.ndarray,
    seen: np.ndarray,
    rate: float,
    least: float,
    max_bins: int,
) -> np.ndarray:
    """Fills the blank `trees`, and updates `subjects`. Each tree learns from the rows that `seen` marks.

    `seen` is (trees, the first rows). The later rows are held out, and each tree's change to their
    log-likelihood is returned.
    """
    (n, columns), size, training = subjects.bins.shape, trees.cuts.shape[1], seen.shape[1]
    gains, nodes = np.empty(len(seen)), np.empty(n, np.uint32)
    histogram, totals = np.empty((size // 2, columns, max_bins, 4)), np.empty((2 * size, 4))
    for t in range(len(seen)):
        nodes[:], first = 1, 1
        while first < size:
            _tally(histogram[:first], subjects, seen[t], nodes)
            for node in range(first, 2 * first):
                children = totals[2 * node : 2 * node + 2]
                trees.features[t, node], trees.cuts[t, node] = _split(
                    histogram[node - first], least, children
                )
            _descend(nodes, subjects.bins, trees.features[t], trees.cuts[t])
            first *= 2
        for leaf in range(size):
            events = totals[size + leaf, _EVENTS] + _RIDGE
            for shape in range(SHAPES):
                gradient, noise = totals[size + leaf, shape], (shape != _LEVEL) * _NOISE * sqrt(events)
                step = (gradient - min(max(gradient, -noise), noise)) / events
                trees.leaves[t, leaf, shape] = rate * min(max(step, -_LONGEST_STEP), _LONGEST_STEP)
        gains[t] = add_tree(subjects, shapes, nodes, trees.leaves[t], training)
    return gains


@kernel
def _tally(histogram: np.ndarray, subjects: Subjects, seen: np.ndarray, nodes: np.ndarray) -> None:
    """Totals the sums by (node of this depth, column, bin)."""
    histogram[:] = 0.0
    sums, bins, first = subjects.sums, subjects.bins, np.uint32(len(histogram))
    for i in range(len(seen)):
        if seen[i]:
            node = np.uint32(nodes[i] - first)
            level, trend, bend, events = sums[i, _LEVEL], sums[i, _TREND], sums[i, _BEND], sums[i, _EVENTS]
            for column in range(bins.shape[1]):
                b = bins[i, column]
                histogram[node, column, b, _LEVEL] += level
                histogram[node, column, b, _TREND] += trend
                histogram[node, column, b, _BEND] += bend
                histogram[node, column, b, _EVENTS] += events


@kernel
def _plus(sums: tuple, others: np.ndarray) -> tuple:
    return sums[0] + others[0], sums[1] + others[1], sums[2] + others[2], sums[3] + others[3]


@kernel
def _minus(sums: tuple, others: tuple) -> tuple:
    return sums[0] - others[0], sums[1] - others[1], sums[2] - others[2], sums[3] - others[3]


@kernel
def _chi_square(sums: tuple) -> float:
    """Of a leaf's three score tests, less what noise explains."""
    level, trend, bend, events = sums
    inverse = 1 / (events + _RIDGE)
    over_time = max(trend**2 * inverse - _NOISE**2, 0.0) + max(bend**2 * inverse - _NOISE**2, 0.0)
    return level**2 * inverse + over_time


@kernel
def _split(histogram: np.ndarray, least: float, children: np.ndarray) -> tuple[int, int]:
    """A node's best column and cut. It writes the sums of the two `children`."""
    total = (0.0, 0.0, 0.0, 0.0)
    for b in range(histogram.shape[1]):
        total = _plus(total, histogram[0, b])
    best, feature, cut, best_left = _chi_square(total) + 1e-9, 0, _NO_CUT, total
    for column in range(len(histogram)):
        left = (0.0, 0.0, 0.0, 0.0)
        for b in range(histogram.shape[1] - 1):
            left = _plus(left, histogram[column, b])
            right = _minus(total, left)
            if min(left[_EVENTS], right[_EVENTS]) * CLEARLY_MORE >= least:
                worth = _chi_square(left) + _chi_square(right)
                if worth > best * CLEARLY_MORE:
                    best, feature, cut, best_left = worth, column, b, left
    for k in range(4):
        children[0, k], children[1, k] = best_left[k], total[k] - best_left[k]
    return feature, cut


@kernel
def _descend(nodes: np.ndarray, bins: np.ndarray, features: np.ndarray, cuts: np.ndarray) -> None:
    """Moves every row down one level."""
    for i in range(len(nodes)):
        node = nodes[i]
        nodes[i] = 2 * node + (bins[i, features[node]] > cuts[node])


@kernel
def add_tree(
    subjects: Subjects, shapes: np.ndarray, nodes: np.ndarray, leaves: np.ndarray, training: int
) -> float:
    """Updates the subjects, who end at these `nodes`. Returns the gain of the rows from `training` on."""
    factors, trends, bends = np.empty((len(leaves), shapes.shape[1])), shapes[_TREND], shapes[_BEND]
    for k, (level, trend, bend) in enumerate(leaves):
        for j in range(len(trends)):
            factors[k, j] = exp(level + trend * trends[j] + bend * bends[j])
    gain, sums, observed, expected = 0.0, subjects.sums, subjects.observed, subjects.expected
    for i in range(len(nodes)):
        leaf, events, trend, bend = np.uint32(nodes[i] - len(leaves)), 0.0, 0.0, 0.0
        for j in range(len(trends)):
            expected[i, j] = value = expected[i, j] * factors[leaf, j]
            events, trend, bend = events + value, trend + value * trends[j], bend + value * bends[j]
        if i >= training:
            gain += sums[i, _EVENTS] - events
            for shape in range(SHAPES):
                gain += observed[i, shape] * leaves[leaf, shape]
        sums[i, _LEVEL], sums[i, _TREND] = observed[i, _LEVEL] - events, observed[i, _TREND] - trend
        sums[i, _BEND], sums[i, _EVENTS] = observed[i, _BEND] - bend, events
    return gain


@kernel
def add_up(trees: Trees, bins: np.ndarray) -> np.ndarray:
    """Shape (rows, shapes): the sum of each row's leaves."""
    size = trees.cuts.shape[1]
    total, nodes = np.zeros((len(bins), SHAPES)), np.empty(len(bins), np.uint32)
    for t in range(len(trees.cuts)):
        nodes[:], first = 1, 1
        while first < size:
            _descend(nodes, bins, trees.features[t], trees.cuts[t])
            first *= 2
        for i in range(len(nodes)):
            leaf = np.uint32(nodes[i] - size)
            for shape in range(SHAPES):
                total[i, shape] += trees.leaves[t, leaf, shape]
    return total
