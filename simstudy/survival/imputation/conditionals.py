"""The distribution of one covariate given the others. Each `draw` is for the subjects in the columns of Z."""

from typing import NamedTuple

import numpy as np

from simstudy.survival.jit import kernel

_DONORS = 5


class Linear(NamedTuple):
    """In the variable's own unit. `coefficients` are for all of Z, with 0 for the variable itself."""

    coefficients: np.ndarray
    sd: float

    def draw(self, Z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Shape (subjects, the variable's columns)."""
        return (self.coefficients @ Z + self.sd * rng.standard_normal(Z.shape[1]))[:, None]


class MeanMatching(NamedTuple):
    """A value is that of one of the nearest donors: their means are fitted, and the recipient's is drawn."""

    coefficients: np.ndarray
    donor_means: np.ndarray  # ascending
    donor_values: np.ndarray

    def draw(self, Z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        donors = _donors(self.donor_means, self.coefficients @ Z, rng.random(Z.shape[1]))
        return self.donor_values.take(donors)[:, None]


class Multinomial(NamedTuple):
    """`coefficients` has a row for each outcome, and that of the first is 0."""

    coefficients: np.ndarray
    outcomes: np.ndarray

    def draw(
        self, Z: np.ndarray, rng: np.random.Generator, log_likelihood: np.ndarray | float = 0.0
    ) -> np.ndarray:
        """With a `log_likelihood` of the shape (outcomes, subjects), from the posterior."""
        logs = self.coefficients @ Z + log_likelihood
        logs -= logs.max(axis=0)
        chosen = _chosen(np.exp(logs, out=logs), rng.random(Z.shape[1]))
        return self.outcomes.take(chosen, axis=0)


Conditional = Linear | MeanMatching | Multinomial


@kernel
def _chosen(weights: np.ndarray, uniform: np.ndarray) -> np.ndarray:
    """For each column, a row, with a chance in proportion to its weight."""
    left, chosen = np.zeros(len(uniform)), np.zeros(len(uniform), np.int64)
    for row in weights:
        for i in range(len(left)):
            left[i] += row[i] * uniform[i]
    for row in weights[:-1]:
        for i in range(len(left)):
            left[i] -= row[i]
            chosen[i] += left[i] > 0
    return chosen


@kernel
def _donors(donors: np.ndarray, means: np.ndarray, uniform: np.ndarray) -> np.ndarray:
    """For each mean, one of the nearest `donors`, or any that ties with that one."""
    count = min(_DONORS, len(donors))
    # The nearest are the first run that starts nearer than the donor after it. All bisect in step.
    first, runs = np.zeros(len(means), np.uint64), len(donors) - count + 1
    borders = np.append((donors[:-count] + donors[count:]) / 2, np.inf)
    while runs > 1:
        half = np.uint64(runs // 2)
        for i in range(len(means)):
            first[i] += half * np.uint64(borders[first[i] + half - np.uint64(1)] < means[i])
        runs -= runs // 2
    found = np.empty(len(means), np.int64)
    for i in range(len(means)):
        rank = int(uniform[i] * count)
        found[i] = chosen = np.int64(first[i]) + rank
        mean = donors[chosen]
        if chosen and donors[chosen - 1] == mean or chosen + 1 < len(donors) and donors[chosen + 1] == mean:
            start, end = np.searchsorted(donors, mean), np.searchsorted(donors, mean, "right")
            found[i] = start + int((uniform[i] * count - rank) * (end - start))
    return found
