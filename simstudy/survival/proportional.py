"""What every proportional hazards fit shares: the call to the solver, its failures, and predictions."""

from collections.abc import Sequence
from functools import cached_property
from math import isfinite
from typing import TYPE_CHECKING, Any

import numpy as np

from simstudy.core.errors import NotConverged, NotEstimable
from simstudy.core.estimate import Estimate
from simstudy.survival.checks import as_matrix, check_times, default_names, require_finite
from simstudy.survival.incidence import risk_interval
from simstudy.survival.likelihood import CONVERGED, SINGULAR, Comparisons, newton, standardise
from simstudy.survival.normal import ChiSquared, chi_squared, critical_value, wald_p_value
from simstudy.survival.risk_model import RiskModel
from simstudy.survival.risk_sets import kernel_array
from simstudy.survival.withheld import HoldsPatients, Withheld

if TYPE_CHECKING:
    import pandas as pd

ColumnNames = Sequence[str] | None

MAX_INDEX = 600.0  # of a linear predictor, so that sums of hazards stay finite
_GAP = 50.0  # in log hazard; across it, the lower subject's share of a risk set is below rounding error


class Solution(HoldsPatients):
    """The optimum of a partial likelihood. `Z`, `beta`, `means` and `inverse` are in standardised units.

    `offset` is by position. With `weibull`, the last column of X is log time. If `narrowed`, outliers'
    hazards overflowed, and `risk` and `jumps` are right only within each risk set.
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
        weibull: bool = False,
    ) -> None:
        self.sets = sets
        Z, self.centre, self.scale = standardise(kernel_array(X), sets.rows)
        if not isfinite(sum(self.centre.tolist())):
            require_finite(X, names)
        offset = np.zeros(len(X)) if offset is None else offset
        status, self.beta, step, information, *optimum = newton(
            Z, sets, offset, self.scale[-1] if weibull else 0.0
        )
        if status == SINGULAR:
            involved = collinear(information, len(sets.cases), names)
            raise NotEstimable(f"constant or collinear among the subjects at risk: {involved}")
        self.narrowed = status != CONVERGED
        if self.narrowed and not weibull and (found := _past_overflow(Z, sets, self.beta, offset)):
            self.beta, optimum = found
        elif self.narrowed:
            raise NotConverged(
                "monotone likelihood (separation, or an extreme outlier): "
                f"found no finite coefficient for {_names_of(step, names, 1e-3)}"
            )
        self.Z = Z[:-1]
        self.inverse, self.risk, self.jumps, self.means = optimum

    @cached_property
    def has_hazards(self) -> bool:
        return not self.narrowed and self.risk.max() <= np.exp(MAX_INDEX)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"has_hazards": self.has_hazards}


class ProportionalFit(RiskModel):
    """A model whose risk is 1 - exp(-H(t) exp(coef . x)). The variance is computed when first asked for."""

    names: Sequence[str]
    coef: np.ndarray
    centre: np.ndarray  # the covariates of `_hazard`, where no exponential overflows
    solution: Solution

    @property
    def covariance(self) -> np.ndarray:
        p = len(self.coef)
        return (self._covariance / np.outer(self._scale, self._scale))[:p, :p]

    @property
    def se(self) -> np.ndarray:
        return (np.sqrt(self._covariance.diagonal()) / self._scale)[: len(self.coef)]

    def coefficient(self, column: int) -> Estimate:
        """With its SE and Wald p-value."""
        value, se = float(self.coef[column]), float(self.se[column])
        return Estimate(value, se, p_value=wald_p_value(value, se))

    def wald_test(self, columns: Sequence[int]) -> ChiSquared:
        """That these coefficients are all 0."""
        se = self.se[list(columns)]
        z, correlation = self.coef[list(columns)] / se, self.covariance[np.ix_(columns, columns)]
        return chi_squared(z @ np.linalg.solve(correlation / (se[:, None] * se), z), len(columns))

    def summary(self, level: float = 0.95) -> "pd.DataFrame":
        """By term: `coef`, `se`, the `ratio` with its `lower` and `upper` limits, and `p_value`."""
        import pandas as pd

        margin = critical_value(level) * self.se
        with np.errstate(over="ignore"):  # a covariate in tiny units
            ratio, lower, upper = np.exp([self.coef, self.coef - margin, self.coef + margin])
        p_values = [self.coefficient(j).p_value for j in range(len(self.coef))]
        table = {"coef": self.coef, "se": self.se, "ratio": ratio, "lower": lower, "upper": upper}
        return pd.DataFrame(table | {"p_value": p_values}, pd.Index(self.names, name="term"))

    def linear_predictor(self, X: Any) -> np.ndarray:
        """coef . (x - centre), where `centre` is the mean of the rows fitted."""
        X = as_matrix(X, columns=len(self.coef))
        require_finite(X, self.names)
        return (X - self.centre) @ self.coef

    def relative_hazard(self, X: Any) -> np.ndarray:
        """Against `centre`. It stays finite, so that a baseline of 0 gives a hazard of 0."""
        self._require_hazards()
        return np.exp(np.minimum(self.linear_predictor(X), MAX_INDEX))

    def cumulative_hazard(self, X: Any, times: Any) -> np.ndarray:
        """Shape (rows, times)."""
        return self.relative_hazard(X)[:, None] * self._hazard(check_times(times))

    def hazard_by(self, X: Any, own_times: np.ndarray) -> np.ndarray:
        return self.relative_hazard(X) * self.cumulative_hazard([self.centre], own_times)[0]

    def baseline(self, times: Any) -> np.ndarray:
        """The cumulative hazard where every column of X is 0."""
        self._require_hazards()
        return self._hazard(check_times(times)) * np.exp(-self.centre @ self.coef)

    def predict_risk(self, X: Any, times: Any) -> np.ndarray:
        """Shape (rows, times)."""
        return -np.expm1(-self.cumulative_hazard(X, times))

    def risk_at(self, x: Any, time: float, level: float = 0.95) -> Estimate:
        """One subject's risk, with a delta-method SE and an interval on the scale log(-log(1 - F))."""
        hazard = self.cumulative_hazard([x], time)[0, 0]
        spread = hazard * np.exp(-hazard)
        variance = spread**2 * self._log_hazard_variance(np.asarray(x, np.float64), time) if hazard else 0.0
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

    def _hazard(self, times: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _log_hazard_variance(self, x: np.ndarray, time: float) -> float:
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
        status, moved, _, _, *optimum = newton(Z, sets, narrow[places] - narrow[-1] / 2, 0.0)
        if not moved.any():
            return (beta, optimum) if status == CONVERGED else None
        beta = beta + moved
    return None


def design(X: Any, rows: int, names: ColumnNames) -> tuple[np.ndarray, Sequence[str]]:
    X = as_matrix(X, rows)
    return X, default_names(X.shape[1]) if names is None else names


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
