"""Loess as R's default: local quadratics at the vertices of a k-d tree, joined by cubics."""

import numpy as np

SPAN = 0.75
_CELL = 0.2  # the most points between two vertices, as a share of those in a local fit
_FEW = 20  # with no more distinct values than this, each is a vertex


def loess(x: np.ndarray, y: np.ndarray, span: float = SPAN) -> np.ndarray:
    """The smoothed `y` at each `x`."""
    vertices = np.unique(x)
    if len(vertices) == 1:
        return np.full(len(x), y.mean())
    if len(vertices) > _FEW:
        margin = 0.005 * (vertices[-1] - vertices[0])
        cuts = _cuts(np.sort(x), int(len(x) * span * _CELL))
        vertices = np.unique([vertices[0] - margin, *cuts, vertices[-1] + margin])
    value, slope = np.array([_local_fit(x - vertex, y, span) for vertex in vertices]).T
    left = np.minimum(np.searchsorted(vertices, x, "right") - 1, len(vertices) - 2)
    width = np.diff(vertices)[left]
    u = (x - vertices[left]) / width
    from_left = (1 - u) ** 2 * ((1 + 2 * u) * value[left] + u * width * slope[left])
    return from_left + u**2 * ((3 - 2 * u) * value[left + 1] - (1 - u) * width * slope[left + 1])


def _cuts(ascending: np.ndarray, most: int) -> list[float]:
    """Halves the points until no cell has more than `most`, never between equal values."""
    if len(ascending) <= most or ascending[0] == ascending[-1]:
        return []
    gaps = np.flatnonzero(np.diff(ascending)) + 1
    middle = (len(ascending) + 1) // 2 + 0.25  # of two gaps that are equally near, the upper
    split = gaps[np.argmin(np.abs(gaps - middle))]
    low, high = ascending[:split], ascending[split:]
    return [*_cuts(low, most), low[-1], *_cuts(high, most)]


def _local_fit(offset: np.ndarray, y: np.ndarray, span: float) -> tuple[float, float]:
    """The value and slope at offset 0 of a quadratic with tricube weights."""
    distance = np.abs(offset)
    last = max(int(len(y) * span + 1e-5), 1) - 1
    radius = np.partition(distance, last)[last]
    if not (distance < radius).any():  # the whole neighbourhood is one tied value
        return y[distance == radius].mean(), 0.0
    near = distance < radius
    u = offset[near] / radius
    tricube = 1 - np.abs(u * u * u)
    powers = np.array([np.ones(len(u)), u, u * u])
    weighted = powers * (tricube * tricube * tricube)
    degree = 1 + int(u.min() < u.max()) + int(((u > u.min()) & (u < u.max())).any())
    normal = weighted[:degree] @ powers[:degree].T
    fit = np.linalg.lstsq(normal, weighted[:degree] @ y[near], rcond=1e-14)[0]
    return fit[0], fit[1] / radius if degree > 1 else 0.0
