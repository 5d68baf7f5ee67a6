"""Intervals for an arm's effect that hold at several times together."""

from collections.abc import Sequence
from functools import cache
from math import erf, sqrt

import numpy as np

from simstudy.survival.questions import Comparison
from simstudy.survival.treatment.arms import Arms

_POINTS = 2**14  # the band's level is then right to about 0.001


def pointwise_level(by_time: Sequence[Arms], comparison: Comparison, level: float) -> float:
    """The level at which all the Wald intervals cover together, with the chance `level`.

    Its z is the quantile of the largest absolute value of normal variables that are correlated as the
    estimates' influences are.
    """
    influences = []
    for arms in by_time:
        assert arms.by_cluster is not None
        arms.compared(comparison, level)  # raises if there is no such ratio
        control, treated = arms.by_cluster
        if comparison != "difference":
            control, treated = control / arms.values[0], treated / arms.values[1]
        if (influence := treated - control).any():
            influences.append(influence / np.linalg.norm(influence))
    if len(influences) < 2 or np.isnan(influences).any():
        return level
    values, vectors = np.linalg.eigh(np.inner(influences, influences))
    root = vectors * np.sqrt(np.maximum(values, 0)) @ vectors.T  # the symmetric one is the same on every CPU
    largest = np.abs(root @ _normal_points(len(influences))).max(axis=0)
    return max(erf(np.quantile(largest, level) / sqrt(2)), level)


@cache
def _normal_points(dimensions: int) -> np.ndarray:
    from scipy.stats import qmc

    return qmc.MultivariateNormalQMC(np.zeros(dimensions), rng=0).random(_POINTS).T.copy()
