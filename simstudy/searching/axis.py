"""The levels that a factor can be given, and the scale on which they are spaced."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor, log10
from typing import Any, Self

import numpy as np

_REACH = 100  # times the first levels, or on a linear scale times their range


@dataclass(frozen=True)
class Axis:
    """Positions are the logs of the levels if the first ones are all positive, and else the levels.

    `first` is the first bracket, and `limits` the widest. `precision` is a share of the level.
    """

    first: tuple[float, float]
    limits: tuple[float, float]
    is_whole: bool
    precision: float

    @classmethod
    def of(
        cls, levels: Sequence[float], is_whole: bool, precision: float, between: Sequence[float] | None
    ) -> Self:
        low, high = between or (min(levels), max(levels))
        if low == high:
            low, high = sorted((low / 2, 2 * high)) if low else (0, 1)
        reach = _REACH * (high - low)
        limits = (
            (low, high)
            if between
            else ((low / _REACH, high * _REACH) if low > 0 else (low - reach, high + reach))
        )
        if is_whole:
            (low, high), limits = ((ceil(a), floor(b)) for a, b in ((low, high), limits))
        return cls((low, high), limits, is_whole, precision)

    @property
    def is_log(self) -> bool:
        return self.first[0] > 0

    def position(self, level: Any) -> Any:
        return np.log(level) if self.is_log else 1.0 * level

    def level(self, position: Any) -> Any:
        return np.exp(position) if self.is_log else position

    def span(self, position: float) -> float:
        """The distance that stands for the level's own size. Near 0 that would be nothing."""
        return 1.0 if self.is_log else max(abs(position), (self.first[1] - self.first[0]) / 10)

    def margin(self, position: float) -> float:
        """How far from here an interval may reach."""
        half_step = 0.5 * self.is_whole / (self.level(position) if self.is_log else 1)
        return max(self.precision * self.span(position), half_step)

    def nearest(self, position: float) -> float:
        """A level with few digits, so that no machine's last ones change which scenarios are run."""
        level = float(self.level(position))
        places = -floor(log10(self.margin(position) * (level if self.is_log else 1) / 4))
        level = int(round(level, min(places, 0))) if self.is_whole else round(level, places) + 0.0
        return min(max(level, self.limits[0]), self.limits[1])

    def reported(self, position: float) -> float:
        """Of a whole factor, the first level past this position."""
        level = float(self.level(position))
        return ceil(level - 1e-9) if self.is_whole else float(f"{level:.6g}")
