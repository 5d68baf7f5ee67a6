"""Regressions of the observed outcome on a prediction, over all follow-up."""

import numpy as np

from simstudy.metrics.observed import Observed
from simstudy.survival.averages import Distribution
from simstudy.survival.cox import CoxFit
from simstudy.survival.fine_gray import FineGrayFit

_TIED = 1e-10
_NAMES = ("the predictions", "their spline term")


def spline_risk(observed: Observed, index: np.ndarray) -> np.ndarray:
    """The risk by the horizon from a Fine-Gray fit on a restricted cubic spline of `index` (Austin 2022)."""
    if (found := _spline_fit(observed, index)) is None:
        return np.full(len(index), observed.risk)
    fit, basis = found
    return fit.predict_risk(basis, [observed.horizon])[:, 0]


def spline_band(observed: Observed, index: np.ndarray, points: int = 25) -> np.ndarray:
    """Rows of an index, and the lower and upper limit of a pointwise 95% interval of `spline_risk` there."""
    if (found := _spline_fit(observed, index)) is None:
        overall = observed.risk_estimate()
        return np.array([[index[0], overall.lower, overall.upper]])
    (fit, basis), order = found, index.argsort()
    # Spread both by rank and by value, as the tails have few subjects but much of the axis.
    wanted = np.append(
        np.quantile(index, np.linspace(0, 1, points)), np.linspace(index.min(), index.max(), points)
    )
    rows = order[np.unique(index[order].searchsorted(wanted).clip(max=len(index) - 1))]
    limits = [fit.risk_at(basis[row], observed.horizon) for row in rows]
    return np.array([(index[row], one.lower, one.upper) for row, one in zip(rows, limits, strict=True)])


def _spline_fit(observed: Observed, index: np.ndarray) -> tuple[FineGrayFit, np.ndarray] | None:
    """With its basis by subject. None if all have one index."""
    spread = Distribution(index, observed.shares)
    ascending = spread.ascending
    if ascending[-1] - ascending[0] < _TIED:
        return None
    low, middle, high = map(spread.quantile, (0.1, 0.5, 0.9))
    two_values = ascending[ascending.searchsorted(ascending[0] + _TIED)] > ascending[-1] - _TIED
    columns = [index]
    if min(middle - low, high - middle) > _TIED and not two_values:
        first, second, third = (_cube_above(index, knot) for knot in (low, middle, high))
        columns.append(first - (second * (high - low) - third * (middle - low)) / (high - middle))
    basis = np.column_stack(columns)
    return FineGrayFit(
        observed.outcome, basis, observed.cause, observed.groups, _NAMES[: len(columns)]
    ), basis


def log_hazard_ratio(observed: Observed, covariate: np.ndarray) -> float:
    """Fine-Gray's; without competing events Cox's with Efron's ties, as in Royston and Sauerbrei's D."""
    X = covariate[:, None]
    if observed.competing.any():
        return FineGrayFit(observed.outcome, X, observed.cause, observed.groups, _NAMES[:1]).coef[0]
    return CoxFit(observed.outcome, X, observed.cause, names=_NAMES[:1]).coef[0]


def _cube_above(values: np.ndarray, knot: float) -> np.ndarray:
    above = np.maximum(values - knot, 0)
    return above * above * above
