"""What every proportional hazards fit shares: the call to the solver, its failures, and predictions."""

from collections.abc import Sequence
from functools import cached_property
from math import isfinite
from typing import Any

import numpy as np

from simstudy.core.errors import NotConverged, NotEstimable
from simstudy.core.estimate import Estimate
from simstudy.survival.checks import as_matrix, check_times, default_names, require_finite
from simstudy.survival.incidence import risk_interval
from simstudy.survival.likelihood import (
    CONVERGED,
    NO_SHAPES,
    NOBODY,
    SINGULAR,
    Comparisons,
    cross_product,
    invert,
    newton,
    risk_sums,
    standardise,
)
from simstudy.survival.linear_fit import LinearFit
from simstudy.survival.normal import critical_value
from simstudy.survival.risk_sets import kernel_array
from simstudy.survival.strata import ONE_STRATUM, Strata
from simstudy.survival.withheld import HoldsPatients, Withheld

ColumnNames = Sequence[str] | None

MAX_INDEX = 600.0  # of a linear predictor, so that sums of hazards stay finite
_MOST_CANCELLED = 1e11
_GAP = 50.0  # in log hazard; across it, the lower subject's share of a risk set is below rounding error


class Solution(HoldsPatients):
    """The optimum of a partial likelihood. `Z`, `beta`, `means` and `inverse` are in standardised units.

    `offset` is by position, and `risk` holds it. The last columns of X are log times, if `shape_cases` has
    the weight of each one's cases. If `narrowed`, outliers' hazards overflowed, and `risk` and `jumps` are
    right only within each risk set.
    """

    # The mean of a late risk set may be a single patient's covariates.
    Z: Any = Withheld()
    risk: Any = Withheld()
    means: Any = Withheld()

    def __init__(
        self,
        X: np.ndarray,
        sets: Comparisons,
        names: Sequence[str],
        offset: np.ndarray | None = None,
        shape_cases: np.ndarray | None = None,
    ) -> None:
        self.sets = sets
        Z, self.centre, self.scale = standardise(kernel_array(X), sets.rows)
        if not isfinite(sum(self.centre.tolist())):
            require_finite(X, names)
        offset = np.zeros(len(X)) if offset is None else offset
        shapes = NO_SHAPES
        if shape_cases is not None:
            shapes = np.column_stack([self.scale[-len(shape_cases) :], shape_cases])
        status, self.beta, step, information, *optimum = newton(Z, sets, offset, shapes)
        if status == SINGULAR:
            involved = collinear(information, len(sets.cases), names)
            raise NotEstimable(f"constant or collinear among the subjects at risk: {involved}")
        self.narrowed = status != CONVERGED
        if self.narrowed and shape_cases is None and (found := _past_overflow(Z, sets, self.beta, offset)):
            self.beta, optimum = found
        elif self.narrowed:
            raise NotConverged(
                "monotone likelihood (separation, or an extreme outlier): "
                f"found no finite coefficient for {_names_of(step, names, 1e-3)}"
            )
        self.Z = Z[:-1]
        self.inverse, self.risk, self.jumps, self.means = optimum

    def require_digits(self) -> None:
        """With delayed entry a risk set is a difference of two sums, which must not be far the larger."""
        ones, sets = np.ones((1, len(self.risk))), self.sets
        with_absent = risk_sums(ones, self.risk, sets._replace(carried=NOBODY))[0]
        if not (with_absent * self.jumps < _MOST_CANCELLED * sets.mass).all():
            raise NotConverged(
                "those who enter late have hazards too far above those of the early risk sets to compute "
                "with; transform the covariate or correct the outlier"
            )

    @cached_property
    def has_hazards(self) -> bool:
        return not self.narrowed and self.risk.max() <= np.exp(MAX_INDEX)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"has_hazards": self.has_hazards}


class ProportionalFit(LinearFit):
    """A model whose risk is 1 - exp(-H(t) exp(coef . x)). The variance is computed when first asked for."""

    # `_hazard` is that at `centre`, where no exponential overflows.
    solution: Solution
    strata: Strata = ONE_STRATUM

    def relative_hazard(self, X: Any) -> np.ndarray:
        """Against `centre`. It stays finite, so that a baseline of 0 gives a hazard of 0."""
        self._require_hazards()
        return np.exp(np.minimum(self.linear_predictor(X), MAX_INDEX))

    def cumulative_hazard(self, X: Any, times: Any, strata: Any = None) -> np.ndarray:
        """Shape (rows, times). A stratified model needs a label for each row, or one for all."""
        relative, times = self.relative_hazard(X)[:, None], check_times(times)
        return self.strata.each(
            strata, len(relative), lambda code, rows: relative[rows] * self._hazard(times, code)
        )

    def hazard_by(self, X: Any, own_times: np.ndarray, strata: Any = None) -> np.ndarray:
        relative, times = self.relative_hazard(X), check_times(own_times)
        return relative * self.strata.each(
            strata, len(times), lambda code, rows: self._hazard(times[rows], code)
        )

    def baseline(self, times: Any, stratum: Any = None) -> np.ndarray:
        """The cumulative hazard where every column of X is 0."""
        self._require_hazards()
        return self._hazard(check_times(times), self.strata.code(stratum)) * np.exp(-self.centre @ self.coef)

    def predict_risk(self, X: Any, times: Any, strata: Any = None) -> np.ndarray:
        """Shape (rows, times)."""
        return -np.expm1(-self.cumulative_hazard(X, times, strata))

    def risk_at(self, x: Any, time: float, level: float = 0.95, stratum: Any = None) -> Estimate:
        """One subject's risk, with a delta-method SE and an interval on the scale log(-log(1 - F))."""
        hazard, variance = self.cumulative_hazard([x], time, stratum)[0, 0], 0.0
        if self.is_penalised:
            return Estimate(-np.expm1(-hazard))
        if hazard:
            of_log = self._log_hazard_variance(np.asarray(x, np.float64), time, self.strata.code(stratum))
            variance = (hazard * np.exp(-hazard)) ** 2 * of_log
        return Estimate(*risk_interval(-np.expm1(-hazard), variance, critical_value(level)))

    @property
    def _covariance(self) -> np.ndarray:
        """Of the standardised coefficients, and of any parameter that follows them."""
        return self.solution.inverse

    @property
    def _scale(self) -> np.ndarray:
        return self.solution.scale

    def _require_hazards(self) -> None:
        """Raises if they are out of the range of floating point."""

    def _hazard(self, times: np.ndarray, stratum: int) -> np.ndarray:
        raise NotImplementedError

    def _log_hazard_variance(self, x: np.ndarray, time: float, stratum: int) -> float:
        raise NotImplementedError


def _past_overflow(
    Z: np.ndarray, sets: Comparisons, beta: np.ndarray, offset: np.ndarray
) -> tuple[np.ndarray, list] | None:
    """From `beta`, where the search stalled, to the coefficients and `newton`'s results at an optimum.

    Narrowing the wide gaps between linear predictors to `_GAP` changes neither score nor information.
    """
    for _ in range(100):
        index = offset + beta @ Z[:-1]
        levels, places = np.unique(index, return_inverse=True)
        narrow = np.append(0, np.minimum(np.diff(levels), _GAP).cumsum())
        if not narrow[-1] < min(1200, levels[-1] - levels[0] - _GAP):
            return None
        status, moved, _, _, *optimum = newton(Z, sets, narrow[places] - narrow[-1] / 2, NO_SHAPES)
        if not moved.any():
            return (beta, optimum) if status == CONVERGED else None
        beta = beta + moved
    return None


def design(X: Any, rows: int, names: ColumnNames) -> tuple[np.ndarray, Sequence[str]]:
    X = as_matrix(X, rows)
    return X, default_names(X.shape[1]) if names is None else names


def full_rank_design(
    X: np.ndarray, names: Sequence[str], weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `standardise`, for a model with an intercept. Columns must vary among the rows of some weight."""
    require_finite(X, names)
    Z, centre, scale = standardise(kernel_array(X), np.arange(len(X), dtype=np.uint64))
    squares = cross_product(Z, Z[-1] if weights is None else weights)
    centred = squares[:-1, :-1] - np.outer(squares[-1, :-1], squares[-1, :-1]) / squares[-1, -1]
    if not invert(centred, squares)[1]:
        raise NotEstimable(f"constant or collinear: {collinear(centred, len(X), names)}")
    return Z, centre, scale


def require_cases(count: int, cause: int) -> None:
    if not count:
        raise NotEstimable(f"no events of cause {cause}")


def collinear(information: np.ndarray, count: int, names: Sequence[str]) -> str:
    """Names the columns that make an information matrix singular. It sums `count` standardised terms."""
    sizes, directions = np.linalg.eigh(np.nan_to_num(information))
    null = directions[:, sizes <= max(1e-10 * count, sizes[0])]
    return _names_of(np.linalg.norm(null, axis=1), names, 1e-4)


def estimable(X: np.ndarray, columns: list[int]) -> list[int]:
    """Those of `columns` that vary in these rows in a way that earlier ones do not.

    Among the cases, this drops a category that has none, whose coefficient would be infinite. With no more
    rows than columns that cannot be told, and all stay.
    """
    if len(X) <= len(columns):
        return columns
    centred, kept, basis = X - X[0], [], np.empty((len(X), 0))
    for j in columns:
        rest = centred[:, j] - basis @ (basis.T @ centred[:, j])
        if (size := np.linalg.norm(rest)) > 1e-7 * np.linalg.norm(centred[:, j]):
            kept.append(j)
            basis = np.column_stack([basis, rest / size])
    return kept


def _names_of(direction: np.ndarray, names: Sequence[str], tolerance: float) -> str:
    sizes = np.abs(direction)
    return ", ".join(names[j] for j in np.flatnonzero(~(sizes < tolerance * sizes.max())).tolist())
