"""Normal and chi-squared tails, without the cost of importing scipy."""

from dataclasses import asdict, dataclass
from functools import lru_cache
from math import erfc, exp, lgamma, log, nan, sqrt
from statistics import NormalDist
from typing import TYPE_CHECKING

from simstudy.core.errors import InputError
from simstudy.core.framed import Framed

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, slots=True)
class ChiSquared(Framed):
    """The result of a test."""

    statistic: float
    df: int
    p_value: float

    def to_frame(self) -> "pd.DataFrame":
        """Its three numbers, as one row."""
        import pandas as pd

        return pd.DataFrame([asdict(self)])

    def _shown(self) -> "tuple[str, pd.DataFrame]":
        return "Chi-squared test", self.to_frame()


@lru_cache
def critical_value(level: float) -> float:
    """The z of a two-sided interval."""
    if not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.95; found {level!r}")
    return NormalDist().inv_cdf((1 + level) / 2)


def wald_p_value(value: float, se: float) -> float:
    """Two-sided, against 0. NaN without a positive SE."""
    return erfc(abs(value) / se / sqrt(2)) if se > 0 else nan


def chi_squared(statistic: float, df: int) -> ChiSquared:
    """For whole degrees of freedom the upper tail is a finite sum."""
    half = float(statistic) / 2
    if half <= 0:
        return ChiSquared(0.0, df, 1.0)
    powers = (df / 2 - k for k in range(1, df // 2 + 1))
    tail = sum(exp(power * log(half) - half - lgamma(power + 1)) for power in powers)
    return ChiSquared(2 * half, df, min(tail + (erfc(sqrt(half)) if df % 2 else 0.0), 1.0))
