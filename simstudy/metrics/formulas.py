"""What metrics on censored data share with their counterparts on true risks."""

from typing import Any

import numpy as np

from simstudy.core.errors import InputError, NotEstimable
from simstudy.survival.averages import weighted_mean
from simstudy.survival.checks import require_same_index

_RISK_LIMIT = 1e-4
_ROUNDING = 1e-9  # a sum of jumps may pass 0 or 1 by this much


def check_predictions(predictions: Any, ranking: bool = False) -> np.ndarray:
    """Risks from 0 to 1 as float64, or with `ranking` any finite scores."""
    try:
        values = np.asarray(predictions, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"predictions must be numbers, none missing: {error}") from None
    if not values.size or not values.ndim:
        raise InputError(f"predictions need a row for each subject; found the shape {values.shape}")
    low, high = values.min(), values.max()
    if low >= 0 and high <= 1 or ranking and -np.inf < low <= high < np.inf:
        return values
    bad = ~np.isfinite(values) if ranking else ~((values >= -_ROUNDING) & (values <= 1 + _ROUNDING))
    if not bad.any():
        return values.clip(0, 1)
    allowed = "finite" if ranking else "risks from 0 to 1 (other scores suit only metrics that rank)"
    raise InputError(
        f"predictions must be {allowed}; found {values[bad][0]} in row {np.argwhere(bad)[0, 0]} "
        f"({bad.sum()} of {bad.size} values)"
    )


def curve_times(horizon: float) -> np.ndarray:
    """Where scorers and studies ask a model for its risk curve."""
    return np.linspace(0, horizon, 21)


def cloglog(risk: np.ndarray) -> np.ndarray:
    return np.log(-np.log1p(-np.clip(risk, _RISK_LIMIT, 1 - _RISK_LIMIT)))


def mean_prediction(risk: np.ndarray, weights: np.ndarray | None = None) -> float:
    if not (mean := weighted_mean(risk, weights)):
        raise NotEstimable("every predicted risk is 0")
    return mean


def outcome_variance(risk: float) -> float:
    """The Brier score of predicting the overall risk for everyone."""
    if not 0 < risk < 1:
        raise NotEstimable(f"the overall risk is {risk:g}, so there is nothing to predict")
    return risk * (1 - risk)


def benefit(risk: Any, threshold: float) -> Any:
    """Of acting on one subject with this risk, in true positives."""
    return risk - (1 - risk) * threshold / (1 - threshold)


def p20(risk: Any, reference: Any) -> float:
    """The share of predicted risks that lie within 20% of another model's for the same subjects.

    Parameters
    ----------
    risk
        One model's predicted risks.
    reference
        The other's.

    Returns
    -------
    float
    """
    require_same_index(risk=risk, reference=reference)
    risk, reference = check_predictions(risk).squeeze(), check_predictions(reference).squeeze()
    if risk.shape != reference.shape or risk.ndim > 1:
        raise InputError(f"P20 needs two vectors of one length; found {risk.shape} and {reference.shape}")
    return float(np.mean(np.abs(risk - reference) <= (0.2 + 1e-12) * reference))
