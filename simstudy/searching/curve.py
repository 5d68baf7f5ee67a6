"""A smooth curve through the noisy points near a crossing, and the interval that it gives for that."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from simstudy.searching.axis import Axis
from simstudy.survival.normal import critical_value

Z = critical_value(0.95)
_WINDOW = 2.5  # times the distance to the farther end of the bracket
# A parabola may miss a point by a share of its distance from the target, which grows far from the crossing.
_TRUST, _CUBE = 0.05, 0.5
_SURE = 0.15  # the relative SE of a slope
_GRID = 2001


class Noisy(NamedTuple):
    """By point: its position, its value less the target, that one's MCSE, and its replicates."""

    position: np.ndarray
    excess: np.ndarray
    mcse: np.ndarray
    replicates: np.ndarray


class LocalCurve:
    """A parabola, by weighted least squares, around the crossing between two points on opposite sides.

    Most replicates lie near the crossing, and far points count for little, so its shape hardly matters.
    """

    def __init__(self, points: Noisy, left: int, right: int, room: tuple[float, float], axis: Axis) -> None:
        """`left` and `right` index the bracket. Points outside `room` belong to another crossing."""
        x, y = points.position, points.excess
        self.bracket, self._rise = (x[left], x[right]), (y[right] - y[left]) / (x[right] - x[left])
        self.has_inner_points = right - left > 1
        self.crossing = _monotone_crossing(Noisy._make(field[left : right + 1] for field in points))
        for _ in range(2):  # the second window is around the first curve's crossing
            self._centre = self.crossing
            self._width = _WINDOW * max(self._centre - x[left], x[right] - self._centre)
            near = (np.abs(x - self._centre) <= self._width) & (room[0] <= x) & (x <= room[1])
            self._near = Noisy._make(field[near] for field in points)
            self._fit(axis.span(self._centre))
            grid = np.linspace(*self.bracket, _GRID)
            # Its integral is least where it crosses in the bracket's direction, even if it turns back.
            place = (self.at(grid)[0] * self._rise).cumsum().argmin()
            self.crosses = bool(0 < place < _GRID - 1)  # if not, the other points contradict an end
            self.crossing = float(grid[place]) if self.crosses else self.crossing

    def at(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The excess over the target, and its SE."""
        terms = self._terms(positions)
        return terms @ self._coefficients, np.sqrt(((terms @ self._covariance) * terms).sum(axis=1))

    @cached_property
    def interval(self) -> tuple[float, float]:
        """Fieller's: the stretch over which the curve does not differ from the target at the 5% level.

        It is the whole bracket if no point lies inside, or if the curve does not cross there.
        """
        if not (self.has_inner_points and self.crosses):
            return self.bracket
        grid = np.linspace(*self.bracket, _GRID)
        excess, se = self.at(grid)
        ruled_out = grid[np.abs(excess) > Z * se]
        below, above = ruled_out[ruled_out < self.crossing], ruled_out[ruled_out > self.crossing]
        return float(below.max(initial=grid[0])), float(above.min(initial=grid[-1]))

    @property
    def extent(self) -> tuple[float, float]:
        """Of the points that it is fitted to."""
        return self._near.position[0], self._near.position[-1]

    @property
    def slope(self) -> float:
        """Its size at the crossing, which is taken as at least a part of that across the bracket."""
        _, linear, square = self._coefficients
        own = (linear + 2 * square * (self.crossing - self._centre) / self._width) / self._width
        return abs(self._rise) * max(own / self._rise, 0.3)

    @property
    def has_sure_slope(self) -> bool:
        return self._covariance[1, 1] ** 0.5 < _SURE * self.slope * self._width

    @property
    def noise(self) -> float:
        """The SD of the measure from one replicate."""
        near = self._near
        return float(np.sqrt(np.average(near.mcse**2 * near.replicates, weights=1 / (near.mcse**2 + 1e-150))))

    def _terms(self, positions: np.ndarray) -> np.ndarray:
        return np.vander((positions - self._centre) / self._width, 3, increasing=True)

    def _fit(self, span: float) -> None:
        """The measure is taken to bend over a `span` about as much as a square does."""
        near, rise = self._near, abs(self._rise) * self._width
        away = np.abs(near.position - self._centre)
        missed = np.maximum(np.abs(near.excess), abs(self._rise) * away) * (
            _TRUST + _CUBE * (away / span) ** 2
        )
        sd = np.sqrt(near.mcse**2 + missed**2 + (1e-5 * rise) ** 2)
        # A last row holds the bend to that size, so that two points suffice.
        rows = np.vstack([self._terms(near.position) / sd[:, None], [0, 0, span / (self._width * rise)]])
        values, inverse = np.append(near.excess / sd, 0), np.linalg.pinv(rows)
        self._coefficients = inverse @ values
        df = max(len(values) - 3, 1)
        misfit = np.sum((values - rows @ self._coefficients) ** 2) / df
        self._covariance = inverse @ inverse.T * (misfit if misfit > 1 + 4 * (2 / df) ** 0.5 else 1)


def _monotone_crossing(points: Noisy) -> float:
    """Where the best monotone curve crosses, as a start. The end points are on opposite sides."""
    x, y = points.position, points.excess * np.sign(points.excess[-1])
    before = (y * points.replicates).cumsum().argmin()
    return float(np.interp(0, y[before : before + 2], x[before : before + 2]))
