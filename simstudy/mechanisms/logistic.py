"""The intercept that gives a logistic model a stated share."""

import numpy as np

from simstudy.core.errors import InputError
from simstudy.survival.links import expit


def intercept_for(share: float, slopes: np.ndarray, weights: np.ndarray) -> float:
    """By Newton's method, which bisects where a step would leave the bracket."""
    low, high = np.log(share / (1 - share)) - np.array([slopes.max(), slopes.min()])
    intercept = float(np.log(share / (1 - share)) - weights @ slopes)
    for _ in range(200):
        chances = expit(intercept + slopes)
        if abs(excess := weights @ chances - share) < 1e-12:
            return intercept
        low, high = (low, intercept) if excess > 0 else (intercept, high)
        stepped = intercept - excess / max(weights @ (chances * (1 - chances)), 1e-300)
        intercept = float(stepped if low < stepped < high else (low + high) / 2)
    raise InputError(
        f"no intercept gives the share {share:g}. Check that each effect suits its covariate's units."
    )
