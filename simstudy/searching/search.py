"""Which levels to try next, and with how many replicates. That depends on the results so far alone."""

from collections.abc import Iterator
from itertools import compress, pairwise
from math import ceil, isfinite, log, nan
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from simstudy.searching.axis import Axis
from simstudy.searching.curve import LocalCurve, Noisy

Status = Literal["found", "imprecise", "one of several", "never met", "unclear", "not estimable"]
Wanted = dict[float, int]  # replicates in all, by level

FEWEST = 100  # replicates at a level
_SCANNED = 5  # levels in the first bracket
_FEWEST_USED = 20  # replicates that did not fail
_MOST_TO_TELL = 3200  # replicates, on which side of the target a level lies
_CLEAR, _CERTAIN = 3.3, 5  # MCSEs from the target
_NARROW = 4  # of a bracket, in margins
_FLANK = 0.06  # replicates on each side, for the slope, as a share of those at the crossing
_FLANK_MCSES = 5  # by which those are meant to differ from the target
_FARTHEST = 0.4  # that they lie from it, in spans of the axis
_MOST_ROUNDS = 60


class Point(NamedTuple):
    """A measure at one level."""

    value: float
    mcse: float
    n_used: int
    replicates: int
    note: str = ""

    @property
    def is_usable(self) -> bool:
        return isfinite(self.value + self.mcse) and self.n_used >= _FEWEST_USED


class Answer(NamedTuple):
    status: Status
    level: float = nan
    lower: float = nan
    upper: float = nan


class Search:
    """Ask for `wanted`, then fill in `points` or `refused`, until nothing more is wanted.

    To tell its side, a share's MCSE is taken at the target, as its own is 0 until the first rejection.
    """

    def __init__(self, axis: Axis, target: float, is_share: bool, most: int) -> None:
        self.axis, self.target, self._is_share, self._most = axis, target, is_share, most
        self.points: dict[float, Point] = {}
        self.refused: dict[float, str] = {}  # levels that the study cannot have, with the reason
        self._rounds = 0

    @property
    def replicates(self) -> int:
        return sum(point.replicates for point in self.points.values())

    @property
    def levels(self) -> list[float]:
        """Those of the usable points, in order."""
        return sorted(level for level, point in self.points.items() if point.is_usable)

    def wanted(self) -> Wanted:
        self._rounds += 1
        if self._rounds == 1:
            low, high = self.axis.first
            scan = np.linspace(self.axis.position(low), self.axis.position(high), _SCANNED)
            return dict.fromkeys([low, *map(self.axis.nearest, scan[1:-1]), high], FEWEST)
        left = self._most - self.replicates
        if left < FEWEST or self._rounds > _MOST_ROUNDS or not self.levels:
            return {}
        curves = self.curves()
        more = self._clarifying(curves) | ({} if curves else dict.fromkeys(self._widening(), FEWEST))
        for curve in curves:
            more |= self._refining(curve)
        share = min(1, left / max(sum(more.values()), 1))
        return {
            level: ceil(share * count) + (self.points[level].replicates if level in self.points else 0)
            for level, count in more.items()
        }

    def answers(self) -> list[Answer]:
        """One for each crossing, or else one that says why there is none."""
        if not self.levels:
            return [Answer("not estimable")]
        if not (curves := self.curves()):
            return [Answer("never met" if self._sides().all() else "unclear")]
        return [
            Answer(
                "one of several" if curves[1:] else "found" if self._is_precise(curve) else "imprecise",
                *map(self.axis.reported, (curve.crossing, *curve.interval)),
            )
            for curve in curves
        ]

    def curves(self) -> list[LocalCurve]:
        """One wherever a point that is clearly on one side of the target follows one on the other."""
        points, sides = self._noisy(for_curves=True), self._sides()
        brackets = [(a, b) for a, b in pairwise(np.flatnonzero(sides).tolist()) if sides[a] != sides[b]]
        x = points.position
        borders = [-np.inf, *((x[one[1]] + x[other[0]]) / 2 for one, other in pairwise(brackets)), np.inf]
        return [
            LocalCurve(points, a, b, room, self.axis)
            for (a, b), room in zip(brackets, pairwise(borders), strict=False)
        ]

    def value_of(self, excess: np.ndarray) -> np.ndarray:
        """The measure where a curve has this excess over the target."""
        return ndtr(ndtri(self.target) + excess) if self._is_share else self.target + excess

    def _noisy(self, for_curves: bool = False) -> Noisy:
        """Curves of a share are on the probit scale, where power is nearly straight."""
        levels = self.levels
        value, mcse, n_used, replicates = (
            np.array([self.points[level][:4] for level in levels]).reshape(-1, 4).T
        )
        excess = value - self.target
        if self._is_share and for_curves:
            probit = ndtri(share := (value * n_used + 0.375) / (n_used + 0.75))
            excess = probit - ndtri(self.target)
            mcse = np.sqrt(2 * np.pi * share * (1 - share) / n_used) * np.exp(probit**2 / 2)
        elif self._is_share:
            mcse = np.sqrt(self.target * (1 - self.target) / n_used)
        return Noisy(self.axis.position(np.array(levels)), excess, mcse, replicates)

    def _sides(self) -> np.ndarray:
        """1 or -1 for each point that is clearly above or below the target, and else 0."""
        points = self._noisy()
        return np.sign(points.excess) * (np.abs(points.excess) > _CLEAR * points.mcse)

    def _clarifying(self, curves: list[LocalCurve]) -> Wanted:
        """Twice the replicates for unclear points away from any crossing, as they may hide one."""
        return {
            level: self.points[level].replicates
            for level, side in zip(self.levels, self._sides(), strict=True)
            if not side
            and self.points[level].replicates < _MOST_TO_TELL
            and not any(curve.extent[0] <= self.axis.position(level) <= curve.extent[1] for curve in curves)
        }

    def _widening(self) -> Iterator[float]:
        """A level past each end, unless the measure clearly moves away from the target there."""
        axis, points, levels = self.axis, self._noisy(), self.levels
        distance, nearest = np.abs(points.excess), int(np.abs(points.excess).argmin())
        walls = [*self.refused, *(level for level in self.points if level not in levels)]
        first = axis.position(np.array(axis.first))
        for end, direction in ((0, -1), (-1, 1)):
            if distance[end] - distance[nearest] > _CLEAR * np.hypot(*points.mcse[[end, nearest]]):
                continue
            here = points.position[end]
            step = (log(2) if axis.is_log else np.ptp(first) / 2) + abs(here - first[end]) / 2
            gaps = [abs(axis.position(wall) - here) for wall in walls if (wall - levels[end]) * direction > 0]
            step = min([step, *(gap / 2 for gap in gaps)])
            level = axis.nearest(here + direction * max(step, axis.margin(here) * 1.2))
            if step > axis.margin(here) / 2 and level not in (*self.points, *self.refused):
                yield level

    def _confirming(self, curve: LocalCurve) -> Wanted:
        """Twice the replicates for the ends of a narrow or contradicted bracket, until neither is a fluke."""
        if curve.crosses and np.ptp(curve.bracket) > _NARROW * self.axis.margin(curve.crossing):
            return {}
        points = self._noisy()
        is_doubtful = np.isin(points.position, curve.bracket) & (
            np.abs(points.excess) < _CERTAIN * points.mcse
        )
        return {level: self.points[level].replicates for level in compress(self.levels, is_doubtful)}

    def _is_precise(self, curve: LocalCurve) -> bool:
        if self._confirming(curve):
            return False
        lower, upper = curve.interval
        is_known = self.axis.is_whole and self.axis.level(upper) - self.axis.level(lower) < 1.001
        return is_known or (upper - lower) / 2 <= 1.03 * self.axis.margin(curve.crossing)

    def _refining(self, curve: LocalCurve) -> Wanted:
        """Most new replicates go to the crossing. Their number at most quadruples what is known of it."""
        if (confirming := self._confirming(curve)) or self._is_precise(curve):
            return confirming
        centre, noise, margin = curve.crossing, curve.noise, self.axis.margin(curve.crossing)
        if not (curve.has_inner_points and curve.crosses):
            return dict.fromkeys(self._narrowing(curve), FEWEST)
        known = (noise / curve.at(np.array([centre]))[1][0]) ** 2  # as a number of replicates there
        lacking = known * ((np.ptp(curve.interval) / 2 / margin) ** 2 - 1)
        count = max(min(lacking * (0.7 if lacking > known else 1), 3 * known + 2 * FEWEST), FEWEST)
        more = {self.axis.nearest(centre): round(count)}
        if lacking < known and curve.has_sure_slope:
            return more
        # Each side lies where it should be clear, but not so far that the curve could not be trusted.
        flank, needed = max(_FLANK * count, FEWEST), _FLANK_MCSES * noise / curve.slope
        reach = max(min(needed / flank**0.5, _FARTHEST * self.axis.span(centre)), 1.2 * margin)
        flank = max(flank, min((needed / reach) ** 2, count / 3))
        for side, end in zip((-1, 1), curve.bracket, strict=True):
            if reach < abs(end - centre) or count > 4 * FEWEST and self._is_inside(centre + side * reach):
                more.setdefault(self.axis.nearest(centre + side * reach), round(flank))
        return {level: count for level, count in more.items() if level not in self.refused}

    def _narrowing(self, curve: LocalCurve) -> Iterator[float]:
        """Either side of the crossing, and the bracket's middle in case the curve misleads."""
        step = 0.8 * self.axis.margin(curve.crossing)
        for position in (curve.crossing - step, curve.crossing + step, sum(curve.bracket) / 2):
            level = self.axis.nearest(position)
            if curve.bracket[0] < self.axis.position(level) < curve.bracket[1] and level not in self.refused:
                yield level

    def _is_inside(self, position: float) -> bool:
        return self.levels[0] < self.axis.level(position) < self.levels[-1]
