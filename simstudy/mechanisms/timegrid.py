"""Quadrature in time: Gauss-Legendre panels in log time, halved until they resolve the curves."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.polynomial import legendre

ORDER = 16
_NODES, _WEIGHTS = legendre.leggauss(ORDER)
_PRIMITIVES = legendre.legint(np.linalg.inv(legendre.legvander(_NODES, ORDER - 1)), lbnd=-1)
_DEPTHS = np.array([0, 1.5, 4.5, 10, 18, 30, 50, 80, 120, 200, 300])  # the first edges, below log(end)
EARLIEST = np.exp(-_DEPTHS[-1])  # the least share of its end at which a grid starts
TOLERANCE = 2e-7  # of integrals that stop inside a panel; those over whole panels are near its square


CurveFunction = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""Survival functions and their densities at given times, one row each."""


def _partial(x: np.ndarray) -> np.ndarray:
    """Weights, of shape (ORDER, len(x)), that integrate the interpolant from -1 to each x."""
    return (legendre.legvander(x, ORDER) @ _PRIMITIVES).T


_RUNNING = _partial(_NODES)


class TimeGrid:
    """`values @ weights` integrates a function with those values at `times` from 0 to the end."""

    def __init__(self, low: np.ndarray, high: np.ndarray) -> None:
        self._low, self._half = low, (high - low) / 2
        times = np.exp(low[:, None] + self._half[:, None] * (_NODES + 1))
        self._stretch = times * self._half[:, None]
        self.times = times.ravel()
        self.weights = (self._stretch * _WEIGHTS).ravel()

    def until(self, times: np.ndarray) -> np.ndarray:
        """Weights, one column for each of `times`, that integrate from 0 to there."""
        with np.errstate(divide="ignore"):
            x = (np.log(times) - self._low[:, None]) / self._half[:, None] - 1
        weights = np.stack([_partial(np.clip(panel, -1, 1)) * (panel > -1) for panel in x])
        return (weights * self._stretch[:, :, None]).reshape(len(self.times), len(times))

    def running(self, values: np.ndarray) -> np.ndarray:
        """The integral of each row from 0 to each of the grid's own times."""
        within, whole = self._by_panel(values)
        within[:, 1:] += np.cumsum(whole[:, :-1], axis=1)[:, :, None]
        return within.reshape(values.shape)

    def _by_panel(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scaled = (values * self._stretch.ravel()).reshape(-1, ORDER)
        shape = (len(values), len(self._low))
        return (scaled @ _RUNNING).reshape(*shape, ORDER), (scaled @ _WEIGHTS).reshape(shape)


def resolve(
    curves: CurveFunction, end: float, knots: Iterable[float], weights: np.ndarray | None, tolerance: float
) -> TimeGrid:
    """A grid on which each density integrates to the fall in its survival function.

    Errors are averaged with `weights`, or without them bounded for every row.
    """

    def size(errors: np.ndarray) -> np.ndarray:
        return errors.max(axis=0) if weights is None else weights @ errors

    edges = np.log(end) - _DEPTHS
    fallen = size(1 - curves(np.exp(edges))[0])
    tolerance *= np.clip(fallen[0], 1e-4, 1)
    edges = edges[: max(np.count_nonzero(fallen > tolerance * 1e-4) + 1, 2)]
    edges = np.unique([*edges, *(np.log(knot) for knot in knots if 0 < knot < end)])
    low, high = edges[:-1], edges[1:]
    for _ in range(40):
        grid = TimeGrid(low, high)
        survival, density = curves(np.concatenate([np.exp(low), grid.times]))
        within, _ = grid._by_panel(density[:, len(low) :])
        fall = survival[:, : len(low), None] - survival[:, len(low) :].reshape(within.shape)
        rough = size(np.abs(within - fall).max(axis=2)) > tolerance
        if not rough.any():
            break
        middle = (low[rough] + high[rough]) / 2
        edges = np.union1d(edges, middle)
        low, high = np.concatenate([low[rough], middle]), np.concatenate([middle, high[rough]])
    return TimeGrid(edges[:-1], edges[1:])
