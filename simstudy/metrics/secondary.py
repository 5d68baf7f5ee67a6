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
    spread = Distribution(index, observed.shares)
    ascending = spread.ascending
    if ascending[-1] - ascending[0] < _TIED:
        return np.full(len(index), observed.risk)
    low, middle, high = map(spread.quantile, (0.1, 0.5, 0.9))
    two_values = ascending[ascending.searchsorted(ascending[0] + _TIED)] > ascending[-1] - _TIED
    columns = [index]
    if min(middle - low, high - middle) > _TIED and not two_values:
        first, second, third = (_cube_above(index, knot) for knot in (low, middle, high))
        columns.append(first - (second * (high - low) - third * (middle - low)) / (high - middle))
    basis = np.column_stack(columns)
    fit = FineGrayFit(observed.outcome, basis, observed.cause, observed.groups, _NAMES[: len(columns)])
    return fit.predict_risk(basis, [observed.horizon])[:, 0]


def log_hazard_ratio(observed: Observed, covariate: np.ndarray) -> float:
    """Fine-Gray's; without competing events Cox's with Efron's ties, as in Royston and Sauerbrei's D."""
    X = covariate[:, None]
    if observed.competing.any():
        return FineGrayFit(observed.outcome, X, observed.cause, observed.groups, _NAMES[:1]).coef[0]
    return CoxFit(observed.outcome, X, observed.cause, names=_NAMES[:1]).coef[0]


def _cube_above(values: np.ndarray, knot: float) -> np.ndarray:
    above = np.maximum(values - knot, 0)
    return above * above * above
