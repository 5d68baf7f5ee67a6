"""The regression of one covariate on the others, with parameters that are drawn from their posterior.

A weak normal prior on the coefficients keeps them finite under collinearity or separation.
"""

from dataclasses import dataclass

import numpy as np

from simstudy.core.errors import NotConverged, NotEstimable
from simstudy.survival.imputation.filling import Filling, Variable
from simstudy.survival.jit import kernel
from simstudy.survival.likelihood import cross_product

_PRECISION = 1 / 5**2  # of the prior: for each SD of a predictor, an SD of 5 in log odds or in residual SDs
_DONORS = 5
_SETTLED = 0.05  # the squared length of a last Newton step, in SEs
_LONGEST_STEP = 3.0  # in any coefficient


@dataclass(frozen=True)
class Linear:
    """In the variable's own unit. `coefficients` are for all of Z, with 0 for the variable itself."""

    coefficients: np.ndarray
    sd: float

    def draw(self, Z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """For the subjects who are the columns of Z: shape (subjects, the variable's columns)."""
        return (self.coefficients @ Z + self.sd * rng.standard_normal(Z.shape[1]))[:, None]


@dataclass(frozen=True)
class MeanMatching:
    """A value is that of one of the nearest donors: their means are fitted, and the recipient's is drawn."""

    coefficients: np.ndarray
    donor_means: np.ndarray  # ascending
    donor_values: np.ndarray

    def draw(self, Z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        means = self.coefficients @ Z
        donors = _donors(
            self.donor_means, means, self.donor_means.searchsorted(means), rng.random((2, len(means)))
        )
        return self.donor_values[donors, None]


@dataclass(frozen=True)
class Multinomial:
    """`coefficients` has a row for each outcome, and that of the first is 0."""

    coefficients: np.ndarray
    outcomes: np.ndarray

    def draw(
        self, Z: np.ndarray, rng: np.random.Generator, log_likelihood: np.ndarray | float = 0.0
    ) -> np.ndarray:
        """With a `log_likelihood` of the shape (outcomes, subjects), from the posterior."""
        logs = self.coefficients @ Z + log_likelihood
        totals = np.exp(logs - logs.max(axis=0)).cumsum(axis=0)
        return self.outcomes[(totals[:-1] < totals[-1] * rng.random(Z.shape[1])).sum(axis=0)]


Conditional = Linear | MeanMatching | Multinomial


class Regression:
    """Of one variable, on the rows that are `used` or else all. Each fit starts where the last one ended."""

    def __init__(self, variable: Variable, used: np.ndarray | None, width: int, pmm: bool = False) -> None:
        """`width` is the number of rows of Z."""
        self._variable, self._used, self._pmm = variable, used, pmm
        self._predictors = np.delete(np.arange(width), variable.columns)
        self._start: np.ndarray | None = None

    def drawn(self, filling: Filling, rng: np.random.Generator) -> Conditional:
        Z, values = filling.Z, filling.X
        if self._used is not None:
            Z = Z.take(self._used, axis=1)
        if self._variable.outcomes is None:
            return self._linear(Z, filling, rng)
        codes = self._variable.codes(values)
        return self._multinomial(
            Z, codes if self._used is None else codes[self._used], self._variable.outcomes, rng
        )

    def _linear(self, Z: np.ndarray, filling: Filling, rng: np.random.Generator) -> Linear | MeanMatching:
        own, predictors = self._variable.columns.start, self._predictors
        if (df := Z.shape[1] - len(predictors)) < 1:
            raise NotEstimable(
                f"{Z.shape[1]} observed values of {self._variable.name} are too few for an "
                f"imputation model of {len(predictors)} coefficients"
            )
        squares = cross_product(Z, Z[-1])
        root = np.linalg.inv(
            np.linalg.cholesky(
                squares[predictors[:, None], predictors] + _PRECISION * np.eye(len(predictors))
            )
        )
        rotated = root @ squares[predictors, own]
        sd = np.sqrt(max(squares[own, own] - rotated @ rotated, 0) / rng.chisquare(df))
        fitted, drawn = np.zeros((2, len(Z)))
        fitted[predictors], drawn[predictors] = (
            rotated @ root,
            (rotated + sd * rng.standard_normal(len(rotated))) @ root,
        )
        if self._pmm:
            order = (means := (fitted @ Z).round(10)).argsort()
            values = filling.X[order if self._used is None else self._used[order], own]
            return MeanMatching(drawn, means[order], values)
        drawn *= (scale := filling.layout.scale[own])
        drawn[-1] += filling.layout.centre[own]
        return Linear(drawn, sd * scale)

    def _multinomial(
        self, Z: np.ndarray, codes: np.ndarray, outcomes: np.ndarray, rng: np.random.Generator
    ) -> Multinomial:
        coefficients, count = np.zeros((len(outcomes), len(Z))), len(outcomes) - 1
        if not count:
            return Multinomial(coefficients, outcomes)
        Z, happened = Z[self._predictors], codes == np.arange(1, count + 1)[:, None]
        beta = np.zeros((count, len(Z))) if self._start is None else self._start
        for _ in range(200):
            odds = np.exp(np.minimum(beta @ Z, 300))
            chances = odds / (1 + odds.sum(axis=0))
            root = np.linalg.inv(np.linalg.cholesky(_information(Z, chances)))
            rotated = root @ ((happened - chances) @ Z.T - _PRECISION * beta).ravel()
            step = (rotated @ root).reshape(beta.shape)
            beta = beta + step * min(1, _LONGEST_STEP / max(np.abs(step).max(), 1e-300))
            if rotated @ rotated < _SETTLED:
                break
        else:
            raise NotConverged(f"the imputation model of {self._variable.name} did not converge")
        self._start = beta
        coefficients[1:, self._predictors] = beta + (rng.standard_normal(beta.size) @ root).reshape(
            beta.shape
        )
        return Multinomial(coefficients, outcomes)


def _information(Z: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """With the prior's. Only its lower triangle is filled in."""
    count, width = len(chances), len(Z)
    blocks = (_PRECISION * np.eye(count * width)).reshape(count, width, count, width)
    for a in range(count):
        for b in range(a + 1):
            blocks[a, :, b] += cross_product(Z, chances[a] * ((a == b) - chances[b]))
    return blocks.reshape(count * width, -1)


@kernel
def _donors(donors: np.ndarray, means: np.ndarray, places: np.ndarray, uniform: np.ndarray) -> np.ndarray:
    """For each mean, one of the nearest `donors`, or any that ties with it. The means sort at `places`."""
    found = np.empty(len(means), np.int64)
    for i in range(len(means)):
        below, above, chosen = places[i] - 1, places[i], 0
        for _ in range(1 + int(uniform[0, i] * min(_DONORS, len(donors)))):
            if above == len(donors) or below >= 0 and means[i] - donors[below] < donors[above] - means[i]:
                chosen, below = below, below - 1
            else:
                chosen, above = above, above + 1
        if (
            donors[max(chosen - 1, 0)] == donors[chosen]
            or donors[min(chosen + 1, len(donors) - 1)] == donors[chosen]
        ):
            first, end = (
                np.searchsorted(donors, donors[chosen]),
                np.searchsorted(donors, donors[chosen], "right"),
            )
            chosen = first + int(uniform[1, i] * (end - first))
        found[i] = chosen
    return found
