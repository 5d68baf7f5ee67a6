"""The standard normal distribution function, and its cuts."""

import math
from collections.abc import Sequence
from functools import cache
from statistics import NormalDist

import numpy as np

_REACH, _PER_UNIT = 10, 256  # of the table behind `normal_cdf`
_BLOCK = 8192  # values at a time, which stay in the processor's cache


@cache
def _cdf_series() -> list[np.ndarray]:
    """Taylor coefficients at each point of the table, per step of it, the highest power first."""
    z = np.arange(-_REACH * _PER_UNIT, _REACH * _PER_UNIT + 1) / _PER_UNIT
    density = np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)
    series = [np.array([math.erfc(-x / math.sqrt(2)) / 2 for x in z.tolist()])]
    series += [density * factor for factor in (1, -z / 2, (z**2 - 1) / 6, (3 * z - z**3) / 24)]
    return [coefficients / _PER_UNIT**power for power, coefficients in enumerate(series)][::-1]


def normal_cdf(z: np.ndarray) -> np.ndarray:
    """To within 1e-15. It spares every worker the import of scipy."""
    if z.size > 2 * _BLOCK:
        return np.concatenate([*map(normal_cdf, np.array_split(z.ravel(), z.size // _BLOCK))]).reshape(
            z.shape
        )
    offset = np.minimum(np.maximum(z, -_REACH), _REACH) * _PER_UNIT
    nearest = np.rint(offset)
    offset -= nearest
    index = nearest.astype(np.intp) + _REACH * _PER_UNIT
    highest, *others = _cdf_series()
    value = highest[index]
    for coefficients in others:
        value *= offset
        value += coefficients[index]
    return value


def normal_cuts(shares: Sequence[float]) -> np.ndarray:
    """The points that divide a standard normal variable in these proportions."""
    total = np.cumsum(shares)
    return np.array(list(map(NormalDist().inv_cdf, total[:-1] / total[-1])))
