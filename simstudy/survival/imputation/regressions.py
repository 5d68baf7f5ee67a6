"""The regression of one covariate on the others, with parameters that are drawn from their posterior.

A weak normal prior on the coefficients keeps them finite under collinearity or separation.
"""

from math import sqrt

import numpy as np

from simstudy.core.errors import NotConverged, NotEstimable
from simstudy.survival.imputation.conditionals import Linear, MeanMatching, Multinomial
from simstudy.survival.imputation.filling import Filling, Part, Variable
from simstudy.survival.jit import kernel
from simstudy.survival.likelihood import cross_product

_PRECISION = 1 / 5**2  # of the prior: for each SD of a predictor, an SD of 5 in log odds or in residual SDs
_SETTLED = 0.05  # the error that a last Newton step may leave, in SEs
_LONGEST_STEP = 3.0


class LinearRegression:
    """Of a variable on the other rows of a filling's Z, among the subjects `rows`, who must have a value."""

    def __init__(self, variable: Variable, filling: Filling, rows: np.ndarray, pmm: bool) -> None:
        self._own, self._filling, self._pmm = variable.columns.start, filling, pmm
        self._subjects, self._predictors = Part(filling, rows), _others(variable, filling)
        self._df = len(rows) - len(self._predictors)
        if self._df < 1:
            raise NotEstimable(
                f"{len(rows)} observed values of {variable.name} are too few for an imputation model of "
                f"{len(self._predictors)} coefficients"
            )
        Z = self._subjects.current()
        self._squares, self._values = cross_product(Z, Z[-1]), filling.X[rows, self._own]

    def drawn(self, rng: np.random.Generator) -> Linear | MeanMatching:
        Z, own, layout = self._subjects.current(), self._own, self._filling.layout
        _update_squares(self._squares, Z, self._filling.changing)
        normal, chi_squared = rng.standard_normal(len(self._predictors)), rng.chisquare(self._df)
        fitted, drawn, sd = _least_squares(self._squares, self._predictors, own, normal, chi_squared)
        if self._pmm:
            order = (means := (fitted @ Z).round(10)).argsort(kind="stable")  # others differ by processor
            return MeanMatching(drawn, means.take(order), self._values.take(order))
        drawn *= layout.scale[own]
        drawn[-1] += layout.centre[own]
        return Linear(drawn, sd * layout.scale[own])


class MultinomialRegression:
    """Likewise for a discrete variable. Each fit starts where the last one ended."""

    def __init__(self, variable: Variable, filling: Filling, rows: np.ndarray) -> None:
        assert variable.outcomes is not None
        self._variable, self._outcomes, self._filling = variable, variable.outcomes, filling
        self._subjects, count, width = Part(filling, rows), len(variable.outcomes) - 1, len(filling.Z)
        self._beta = np.zeros((count, width))
        self._free = (width * np.arange(count)[:, None] + _others(variable, filling)).ravel()
        # The response changes only if the subjects include those with gaps.
        self._codes = None if len(rows) == len(filling.X) else variable.codes(filling.X.take(rows, axis=0))

    def drawn(self, rng: np.random.Generator) -> Multinomial:
        Z, beta = self._subjects.current(), self._beta
        codes = self._variable.codes(self._filling.X) if self._codes is None else self._codes
        coefficients, normal = np.zeros((len(beta) + 1, len(Z))), rng.standard_normal(len(self._free))
        if not len(beta):  # one value was seen
            return Multinomial(coefficients, self._outcomes)
        for _ in range(200):
            chances, residuals = _chances(np.exp(np.minimum(beta @ Z, 300)), codes)
            score = (residuals @ Z.T - _PRECISION * beta).ravel()
            step, noise, length = _posterior(_information(Z, chances), score, self._free, normal)
            size = sqrt(step @ step)  # about the change in a typical subject's log odds
            beta += step.reshape(beta.shape) * _LONGEST_STEP / max(size, _LONGEST_STEP)
            # Newton's error is about the step's length times the relative change of the information.
            if length * size / 2 < _SETTLED:
                coefficients[1:] = beta + noise.reshape(beta.shape)
                return Multinomial(coefficients, self._outcomes)
        raise NotConverged(f"the imputation model of {self._variable.name} did not converge")


def regression_of(
    variable: Variable, filling: Filling, rows: np.ndarray, pmm: bool = False
) -> LinearRegression | MultinomialRegression:
    if variable.outcomes is None:
        return LinearRegression(variable, filling, rows, pmm)
    return MultinomialRegression(variable, filling, rows)


def _others(variable: Variable, filling: Filling) -> np.ndarray:
    return np.array([*range(variable.columns.start), *range(variable.columns.stop, len(filling.Z))])


def _information(Z: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """Only its lower triangle is filled in."""
    count, width = len(chances), len(Z)
    blocks = np.zeros((count, width, count, width))
    for a in range(count):
        for b in range(a + 1):
            blocks[a, :, b] = cross_product(Z, chances[a] * ((a == b) - chances[b]))
    return blocks.reshape(count * width, -1)


@kernel
def _chances(odds: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of each outcome but the first, and whether it happened less that."""
    total, residuals = np.ones(len(codes)), np.empty(odds.shape)
    for row in odds:
        total += row
    for k in range(len(odds)):
        for i in range(len(codes)):
            odds[k, i] /= total[i]
            residuals[k, i] = (codes[i] == k + 1) - odds[k, i]
    return odds, residuals


@kernel
def _update_squares(squares: np.ndarray, Z: np.ndarray, changing: np.ndarray) -> None:
    for a in changing:
        for b in range(len(Z)):
            one, other, total = Z[a], Z[b], 0.0
            for i in range(len(one)):
                total += one[i] * other[i]
            squares[a, b] = squares[b, a] = total


@kernel
def _least_squares(
    squares: np.ndarray, predictors: np.ndarray, own: int, normal: np.ndarray, chi_squared: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """The fitted coefficients, and a draw of them and of the residual SD."""
    fitted, noise, length = _posterior(squares, squares[own], predictors, normal)
    sd = sqrt(max(squares[own, own] - length**2, 0.0) / chi_squared)
    return fitted, fitted + sd * noise, sd


@kernel
def _posterior(
    information: np.ndarray, score: np.ndarray, free: np.ndarray, normal: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """For the `free` coefficients under the prior: Newton's step, a draw of its error, and its length in SEs.

    By Cholesky's method, for which numpy's overhead would be most of the time.
    """
    size = len(free)
    root, rotated = np.zeros((size, size)), np.empty(size)
    for a in range(size):
        for b in range(a + 1):
            rest = information[free[a], free[b]] + _PRECISION * (a == b)
            for k in range(b):
                rest -= root[a, k] * root[b, k]
            root[a, b] = sqrt(rest) if a == b else rest / root[b, b]
        rest = score[free[a]]
        for k in range(a):
            rest -= root[a, k] * rotated[k]
        rotated[a] = rest / root[a, a]
    step, noise = np.zeros(len(score)), np.zeros(len(score))
    for a in range(size - 1, -1, -1):
        of_step, of_noise = rotated[a], normal[a]
        for k in range(a + 1, size):
            of_step -= root[k, a] * step[free[k]]
            of_noise -= root[k, a] * noise[free[k]]
        step[free[a]], noise[free[a]] = of_step / root[a, a], of_noise / root[a, a]
    return step, noise, sqrt((rotated * rotated).sum())
